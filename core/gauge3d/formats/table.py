"""Tables of text: XYZ, PTS and CSV."""

import csv
import re
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.columns import Attributes, by_name
from gauge3d.formats.file import FORMATS, File
from gauge3d.formats.limits import MAX_PREAMBLE, check_held, check_limit, check_points, malformed, unsupported
from gauge3d.formats.names import KNOWN_NAMES, NAMES, find
from gauge3d.formats.sheet import SUMMARY
from gauge3d.formats.text import Lines, split_lines
from gauge3d.formats.tokeniser import EMPTY
from gauge3d.formats.unnamed import by_position, check_width
from gauge3d.geometry.cloud import PointCloud

_NUMBER = re.compile(r"(?i)[-+]?((\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)")
# A number as it may also be typeset, or kept in accounts: 1'234.5, (1.5), 1.5-.
_FIGURE = re.compile(_NUMBER.pattern + r"|[-+\u2212\u2013(]?\d[\d.,'\s]*[-)]?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
_UNIT = re.compile(r"\([^()]*\)|\[[^][]*\]")
_AXIS = re.compile(r"[\W_]*(?:(?:pos|position|coord|coordinate)[\W_]*)*([xyz])(?:pos|position|coord|coordinate|[\W_])*")
_ERRORS = r"(N/A|DIV/0!|REF!|VALUE!|NUM!|NAME\?|NULL!)"
_ERROR_ROW = re.compile(rb"#(?<![^\r\n]#)" + _ERRORS.encode())
_HINTS = {".xyzn": "normals", ".xyzrgb": "colors"}
_SAMPLE_ROWS = 200


def parse(file: File) -> PointCloud:
    # A row that begins with an error such as #N/A would otherwise be skipped as a comment.
    if (file.content == ord("#")).any() and (cell := _ERROR_ROW.search(file.content.data)):
        raise malformed(f"a row begins with the spreadsheet error {cell[0].decode()}")
    encoded = file.head(2 * MAX_PREAMBLE).splitlines(keepends=True)
    if len(file.content) > 2 * MAX_PREAMBLE and len(encoded) > 1:
        encoded.pop()  # It may be cut.
    head = [line.rstrip(b"\r\n").decode(errors="replace") for line in encoded]
    given = file.reading.column_names
    start, delimiter = _first_row(head, given)
    origin = sum(map(len, encoded[:start]))
    check_limit(origin, MAX_PREAMBLE, "bytes or more above the first row")
    if start == len(head):
        check_points(0)
    _check_thousands(head[start:], delimiter)
    point = b"," if _has_decimal_commas(head[start:], delimiter) else b"."
    content = _mask_quoted(file.content, origin, delimiter.encode())
    lines = split_lines(content, origin, delimiter.encode(), point, bool(delimiter), most_points=len(content))
    lines = _without_gaps(replace(lines, content=file.content))
    preamble = [line.strip().strip(delimiter) for line in head[:start]]
    counts = [int(line) for line in preamble if re.fullmatch(r"[0-9]{1,18}", line)][-1:]
    if counts:
        lines = _check_counts(lines, counts[0])
    check_points(len(lines))
    if any(map(SUMMARY.fullmatch, _cells(lines.text(-1).decode(errors="replace"), delimiter))):
        raise lines.refusal(len(lines) - 1, "looks like a summary, not a point; remove it")
    cells = _cells(head[start], delimiter)
    if delimiter == "," and any("," in cell and _NUMBER.fullmatch(cell) for cell in cells):
        raise lines.refusal(0, "has a ',' within quotes; write numbers with a decimal point and no commas")
    if given:
        names = _settled_names(given, head[:start], delimiter, cells, int(lines.widths[0]))
    else:
        names = _header(head[:start], delimiter, int(lines.widths[0])) or []
    if names:
        return PointCloud(**_read_named(lines, names, None if delimiter else cells))
    if delimiter and cells == _column_numbers(len(cells)) and not (start and _is_numbered(head[start - 1], delimiter)):
        cause = "could be a point, or the numbers that pandas writes above columns: delete it, or give --columns"
        raise InputError(f"{lines.describe(0)} {cause}", "ambiguous_columns")
    table = _read_unnamed(lines, cells)
    if start and _filled(head[start - 1], delimiter) == _column_numbers(table.shape[1] - 1):
        table = table[:, 1:]  # The first column is pandas' index.
    return PointCloud(**by_position(table, bool(counts) or file.suffix == ".pts", _HINTS.get(file.suffix, "")))


def _settled_names(given: list[str], preamble: list[str], delimiter: str, cells: list[str], width: int) -> list[str]:
    """The names that the user gave, unless the file's own header names x, y and z and says otherwise."""
    try:
        own = _header(preamble, delimiter, width)
    except InputError as error:
        if error.code != "ambiguous_columns":
            raise
        own = None
    if own and (len(own) != len(given) or any(a != b and a in KNOWN_NAMES for a, b in zip(own, given, strict=True))):
        return own
    if len(given) > width or any(cells[len(given) :]):
        check_width(given, width)
    return given + [""] * (width - len(given))


def _read_named(lines: Lines, names: list[str], unparted: list[str] | None) -> Attributes:
    """`unparted` is the first row, if only blanks part the columns."""
    used = {name: column for column, name in enumerate(names) if name in KNOWN_NAMES}
    if lines.only_numbers and len(names) == lines.widths[0]:
        table = lines.table(len(names))
        return by_name({name: table[:, column] for name, column in used.items()})
    lines.require(lines.widths <= len(names), f"has more values than the header's {len(names)} names")
    # Between blanks, a missing number would move the later ones into the wrong columns.
    numeric = [column for column, cell in enumerate(unparted or ()) if _NUMBER.fullmatch(cell)]
    lines.require_end(lines.first + max(*used.values(), *numeric) + 1)
    blank = lines.kinds == EMPTY  # This is how spreadsheets and pandas write NaN.
    missing = np.all([blank[lines.first + used[name]] for name in find(used, NAMES["points"])], axis=0)
    columns = {name: np.full(len(lines), np.nan) for name in used}
    for name, column in used.items():
        columns[name][~missing] = lines.numbers(lines.first[~missing] + column)
    return by_name(columns)


def _read_unnamed(lines: Lines, cells: list[str]) -> NDArray[np.float64]:
    """All the columns, less the empty ones that a spreadsheet leaves on the right."""
    width = max(column for column, cell in enumerate(cells) if cell) + 1
    if width >= lines.widths[0]:
        return lines.table(int(lines.widths[0]))
    table, filled = lines.columns(0, width), np.cumsum(lines.kinds != EMPTY)
    lines.require(filled[lines.end - 1] - filled[lines.first] < width, f"has more than the first row's {width} values")
    return table


def _cells(line: str, delimiter: str) -> list[str]:
    if not delimiter:
        return line.partition("#")[0].replace('"', " ").split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _filled(line: str, delimiter: str) -> list[str]:
    return [cell for cell in _cells(line, delimiter) if cell]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//"))


def _first_row(head: list[str], given: list[str]) -> tuple[int, str]:
    """The first line with three numbers, and its delimiter, which is empty for blanks.

    Where there are only comments or a header, it is the line after the last. `given` are the user's names for the
    columns, which stand for a header.
    """
    header, stray = "\t".join(given), ""
    for number, line in enumerate(head):
        if not _is_comment(line) and re.search(r"(?i)\d|nan|inf", line):
            tabs = (
                ["\t"] if header and "\t" in line and _tabs_part(header, head[number : number + _SAMPLE_ROWS]) else []
            )
            fitting = [each for each in (";", "|", *tabs, "", ",") if _is_row(line, each, bool(header))]
            # A label may hold numbers and other delimiters, but then its row is not as wide as the header.
            alike = [each for each in fitting if len(_cells(line, each)) == (len(given) or len(_names(header, each)))]
            for delimiter in (alike or fitting)[:1]:
                below = _filled("".join(head[number + 1 : number + 2]), delimiter)
                if not _is_pandas_header(_filled(line, delimiter), below, delimiter):
                    return number, delimiter
            if header and not stray and re.search(r"\d\D+\d", line):
                stray = f"line {number + 1}, {line[:80]!r},"
        if find(re.split(r"[^a-z0-9:]+", line.lower()), NAMES["points"]):
            header = line
        if not header and re.fullmatch(r"\s*[-+.\d]+[\s,;]+[-+.\d]+[\s,;]*", line):
            raise malformed(f"line {number + 1}, {line[:80]!r}, has two values, but a point needs x, y and z")
    if stray:
        raise malformed(f"{stray} does not have three plain numbers, and nor does any row near it")
    if header or all(re.fullmatch(r"\s*(0|#.*)?\s*", line) for line in head):
        return len(head), ""
    raise unsupported(f"no rows of x, y and z were found, and it is in no other format that is read ({FORMATS})")


def _is_row(line: str, delimiter: str, has_header: bool) -> bool:
    cells = _filled(line, delimiter)
    numeric = [_NUMBER.fullmatch(cell) is not None for cell in cells]
    return sum(numeric) >= 3 and (has_header or all(numeric[:3])) and bool(delimiter or "," not in cells)


def _tabs_part(header: str, sample: list[str]) -> bool:
    """Whether each tab ends a cell, which may be empty or hold spaces. Otherwise tabs are blanks, perhaps in runs."""
    rows = [row for row in sample if row.strip() and not _is_comment(row)]
    text = "\n".join(rows)
    if re.search(r"^\t|[^\W\d] +\w", text, re.MULTILINE):
        return True
    alike = {row.count("\t") for row in rows} == {header.count("\t")} and not re.search(r"\d +[-+.\d#]", text)
    return alike and bool(find(_names(header, "\t"), NAMES["points"]))


def _has_decimal_commas(rows: list[str], delimiter: str) -> bool:
    if delimiter == ",":
        return False
    cells = (cell for row in rows if "," in row and not _is_comment(row) for cell in _cells(row, delimiter))
    return any("," in cell and _NUMBER.fullmatch(cell) for cell in cells)


def _check_thousands(rows: list[str], delimiter: str) -> None:
    """A program that writes three decimals writes them all down a column, but only large numbers have thousands."""
    rows = [row for row in rows if not _is_comment(row)]
    text = "\n".join(rows)
    from_spreadsheet = delimiter == ";" or "\t" in text
    for mark in "" if delimiter == "," else ",." if from_spreadsheet else ",":
        if mark not in text or re.search(rf"\d\{mark}(?!\d{{3}}\b)\d", text):
            continue
        table = [cells for row in rows if len(cells := _cells(row, delimiter)) >= 3]
        marked = [cell for cells in table for cell in cells if mark in cell and _NUMBER.fullmatch(cell)]
        if all(map(_THOUSANDS.fullmatch, marked)):
            for column in zip(*table, strict=False):
                numbers = list(filter(_NUMBER.fullmatch, column))
                if 0 < len(doubtful := [cell for cell in numbers if mark in cell]) < len(numbers):
                    fix = "save the table without thousands, or with decimals in every row"
                    raise malformed(f"the {mark!r} in {doubtful[0]!r} could mark decimals or thousands: {fix}")


def _mask_quoted(content: NDArray[np.uint8], origin: int, delimiter: bytes) -> NDArray[np.uint8]:
    """The text with a letter for each delimiter and line end in a quoted cell, since the tokeniser knows no quotes."""
    if not delimiter or not (content[origin:] == ord('"')).any():
        return content
    ends = delimiter + b"\r\n"
    opening = rb'"(?:(?<![^%b]")|(?<=[%b] "))' % (ends, delimiter)
    cell = re.compile(opening + rb'(?:[^"%b]++|"")*+[%b](?:[^"]++|"")*+"(?![^%b ])' % (ends, ends, ends))
    letters = bytes.maketrans(ends, b"___")
    rows = cell.sub(lambda match: match[0].translate(letters), content[origin:].data)
    return np.frombuffer(content[:origin].tobytes() + rows, np.uint8)


def _column_numbers(count: int) -> list[str]:
    return [str(column) for column in range(count)]


def _is_numbered(line: str, delimiter: str) -> bool:
    cells = _filled(line, delimiter)
    return len(cells) >= 3 and cells == _column_numbers(len(cells))


def _is_pandas_header(cells: list[str], below: list[str], delimiter: str) -> bool:
    """Whether these are the numbers that pandas gives an array's columns, which in a few cases could be a point."""
    unlike_below = len(below) == len(cells) + 1 or any("." in cell or "," in cell for cell in below)
    return cells == _column_numbers(len(cells)) and (unlike_below or (len(cells) >= 6 and delimiter != ""))


def _header(preamble: list[str], delimiter: str, width: int) -> list[str] | None:
    """The names of the columns, from the last line above the rows that has x, y and z."""
    for number, line in reversed(list(enumerate(preamble))):
        spellings = [_names(line, each) for each in (delimiter, "\t", ",", ";")]
        candidates = [names for names in spellings if find(names, NAMES["points"])]
        for names in candidates:
            if len(names) == width or (delimiter and len(names) > width):
                _check_header(names, preamble[number + 1 :], delimiter)
                return names
        if _is_numbered(line, delimiter):
            return None
        cells = _filled(line, delimiter)
        figures = sum(_FIGURE.fullmatch(cell) is not None for cell in cells)
        if not _is_comment(line) and (2 * figures > width or (figures and re.search("#" + _ERRORS, line))):
            raise _damaged(line)
        if candidates and not line.lstrip().startswith("#"):
            cause = f"its header names {len(candidates[0])} columns but its first row has {width}"
            raise InputError(cause, "ambiguous_columns")
    return _other_header(preamble[-1], delimiter, width) if preamble else None


def _other_header(line: str, delimiter: str, width: int) -> list[str] | None:
    """The names in a line that has no plain x, y and z. None if the columns are to be told by their values."""
    names = [axis[1] if (axis := _AXIS.fullmatch(name)) else name for name in _names(line, delimiter)]
    if len(names) == width and find(names, ["x y z"]):
        if names[:3] == ["x", "y", "z"] and not KNOWN_NAMES.issuperset(names):
            return None
        _check_header(names, [], delimiter)
        return names
    is_title = len(_cells(line, delimiter)) != width or len(_filled(line, delimiter)) < 3
    if is_title or line.lstrip().startswith("#"):
        return None
    cause = f"its header, {line[:80]!r}, does not say which columns are x, y and z; name them so, or give --columns"
    raise InputError(cause, "ambiguous_columns")


def _names(line: str, delimiter: str) -> list[str]:
    return _cells(_UNIT.sub("", line.lower()).lstrip("#/% ").removeprefix("columns:"), delimiter)


def _check_header(names: list[str], passed_over: list[str], delimiter: str) -> None:
    """`passed_over` are the lines between it and the first whole row. They may hold units, but no coordinates."""
    if twice := [name for name, count in Counter(names).items() if count > 1 and name in KNOWN_NAMES]:
        raise InputError(f"two columns are named {twice[0]!r}", "ambiguous_columns")
    axes = [names.index(name) for name in find(names, NAMES["points"])]
    for line in passed_over:
        cells = [] if _is_comment(line) else _cells(line, delimiter)
        is_count = cells[:1] == _filled(line, delimiter) and "".join(cells).isdecimal()
        if not is_count and any(_FIGURE.fullmatch(cell) for axis in axes for cell in cells[axis : axis + 1]):
            raise _damaged(line)


def _damaged(row: str) -> InputError:
    return malformed(f"the row {row[:80]!r} has a value that is missing or is not a number")


def _without_gaps(lines: Lines) -> Lines:
    """Less the empty rows of a spreadsheet, and comments."""
    if lines.only_numbers:
        return lines
    filled = np.logical_or.reduceat(lines.kinds != EMPTY, lines.first)
    return lines[filled & (lines.content[lines.origin + lines.offsets] != ord("#"))]


def _check_counts(lines: Lines, promised: int) -> Lines:
    """The rows of PTS, where each of one or more scans has its number of points above it."""
    later = lines.widths == 1
    later[-1:] = False
    if later.any():
        promised += int(lines.integers(lines.first[later]).sum())
        lines = lines[~later]
    check_held(promised, len(lines))
    if len(lines) > promised:
        raise malformed(f"its count line says {promised:,} points but it has {len(lines):,} rows")
    return lines
