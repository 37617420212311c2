"""Tables of text: XYZ, PTS and CSV."""

import csv
import re
from collections import Counter

import numpy as np

from gauge3d.cloud import PointCloud
from gauge3d.errors import InputError
from gauge3d.formats.columns import KNOWN_NAMES, NAMES, by_name, by_position, find
from gauge3d.formats.file import FORMATS, File
from gauge3d.formats.limits import check_held, check_points, malformed, unsupported
from gauge3d.formats.text import Lines, split_lines
from gauge3d.formats.tokeniser import EMPTY

_NUMBER = re.compile(r"(?i)[-+]?((\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)")
_UNIT = re.compile(r"\s*(\([^)]*\)|\[[^]]*\])")
_ERROR_CELL = re.compile(rb"#(?<![^\r\n]#)(N/A|DIV/0!|REF!|VALUE!|NUM!|NAME\?|NULL!)")
_HINTS = {".xyzn": "normals", ".xyzrgb": "colors"}


def parse(file: File) -> PointCloud:
    if (file.content == ord("#")).any() and (cell := _ERROR_CELL.search(file.content.data)):  # It is no comment.
        raise malformed(f"a row begins with the spreadsheet error {cell[0].decode()}")
    head = [line.decode(errors="replace") for line in file.head().splitlines()]
    start, delimiter = _first_row(head)
    origin = sum(map(len, file.head().splitlines(keepends=True)[:start]))
    commas = delimiter != "," and any(re.search(r"\d,\d", line) for line in head[start:] if "#" not in line)
    lines = split_lines(file.content, origin, delimiter.encode(), b"," if commas else b".", bool(delimiter))
    lines = _without_gaps(lines)
    preamble = [line.strip().strip(delimiter) for line in head[:start]]
    counts = [int(line) for line in preamble if re.fullmatch(r"[0-9]{1,18}", line)][-1:]
    if counts:
        lines = _check_counts(lines, counts[0])
    check_points(len(lines))
    cells = _cells(head[start], delimiter)
    width = len(cells) - (cells[-1] == "")  # A delimiter at the end of a line starts no token.
    if lines.widths[0] != width:
        raise lines.refusal(0, f"has a {delimiter!r} within quotes; write numbers with a decimal point and no commas")
    names = _header(head[:start], delimiter, width)
    if names is None:
        attributes = by_position(lines.table(width), bool(counts) or file.suffix == ".pts", _HINTS.get(file.suffix, ""))
        return PointCloud(**attributes)
    used = {name: column for column, name in enumerate(names) if name in KNOWN_NAMES}
    if lines.only_numbers and len(names) == width:
        table = lines.table(width)
        return PointCloud(**by_name({name: table[:, column] for name, column in used.items()}))
    lines.require(lines.widths <= len(names), f"has more values than the header's {len(names)} names")
    lines.require_end(lines.first + max(used.values()) + 1)
    blank = lines.kinds == EMPTY  # This is how spreadsheets and pandas write NaN.
    missing = np.all([blank[lines.first + used[name]] for name in find(used, NAMES["points"])], axis=0)
    columns = {name: np.full(len(lines), np.nan) for name in used}
    for name, column in used.items():
        columns[name][~missing] = lines.numbers(lines.first[~missing] + column)
    return PointCloud(**by_name(columns))


def _cells(line: str, delimiter: str) -> list[str]:
    if not delimiter:
        return line.partition("#")[0].replace('"', " ").split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _first_row(head: list[str]) -> tuple[int, str]:
    """The first line with three numbers and mostly numbers, and its delimiter, which is empty for blanks."""
    named = False
    for number, line in enumerate(head):
        words = set(re.split(r"[^a-z0-9:]+", line.lower()))
        if not line.lstrip().startswith(("#", "//")):
            # Tabs part whole fields only where a cell is empty or holds text with a space.
            tabs = (
                ["\t"] if named and re.search(r"^\t|[^\W\d] +\w", "\n".join(head[number : number + 200]), re.M) else []
            )
            for delimiter in (";", "|", *tabs, "", ","):
                cells = [cell for cell in _cells(line, delimiter) if cell]
                numeric = [_NUMBER.fullmatch(cell) is not None for cell in cells]
                if sum(numeric) >= 3 and (named or all(numeric[:3])):
                    if _are_column_numbers(cells) and "." in "".join(head[number + 1 : number + 2]):
                        break
                    return number, delimiter
        named = named or bool(find(words, NAMES["points"]))
        if not named and re.fullmatch(r"\s*[-+.\d]+[\s,;]+[-+.\d]+[\s,;]*", line):
            raise malformed(f"line {number + 1}, {line[:80]!r}, has two values, but a point needs x, y and z")
    if named or all(re.fullmatch(r"\s*(0|#.*)?\s*", line) for line in head):
        check_points(0)
    raise unsupported(f"no rows of x, y and z were found, and it is in no other format that is read ({FORMATS})")


def _are_column_numbers(cells: list[str]) -> bool:
    """Whether this is the header that pandas gives an array."""
    return cells == [str(column) for column in range(len(cells))]


def _header(preamble: list[str], delimiter: str, width: int) -> list[str] | None:
    """The names of the columns, from the last line above the rows that has x, y and z."""
    for line in reversed(preamble):
        text = _UNIT.sub("", line.lower()).lstrip("#/% ").removeprefix("columns:")
        spellings = [_cells(text, each) for each in (delimiter, "\t", ",", ";")]
        candidates = [names for names in spellings if find(names, NAMES["points"])]
        for names in candidates:
            if len(names) == width or (delimiter and len(names) > width):
                if twice := [name for name, count in Counter(names).items() if count > 1 and name in KNOWN_NAMES]:
                    raise InputError(f"two columns are named {twice[0]!r}", "ambiguous_columns")
                return names
        cells = [cell for cell in _cells(line, delimiter) if cell]
        if _are_column_numbers(cells) and len(cells) >= 3:
            return None
        if not line.lstrip().startswith(("#", "//")) and 2 * sum(map(bool, map(_NUMBER.fullmatch, cells))) > width:
            raise malformed(f"the row {line[:80]!r} has a value that is missing or is not a number")
        if candidates and not line.lstrip().startswith("#"):
            cause = f"its header names {len(candidates[0])} columns but its first row has {width}"
            raise InputError(cause, "ambiguous_columns")
    for line in preamble[-1:]:
        names = _cells(line, delimiter)
        # Other names are taken in order if they are plainly the axes.
        axes = [re.sub(r"pos(ition)?|coord(inate)?|[\W_]", "", name.lower()) for name in names[:3]]
        if len(names) == width and not line.lstrip().startswith("#") and axes != ["x", "y", "z"]:
            cause = f"its header, {line[:80]!r}, does not say which columns are x, y and z; name them so"
            raise InputError(cause, "ambiguous_columns")
    return None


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
