"""CSV tables, as scripts and spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.folders import is_input

NO_FILE = Path()  # Stands for a cell that is empty or names no file.

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_GROUPED = r"[1-9]\d{0,2}([%s\s'\u2019]\d{3})+"
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Sheet:
    """The cells under a header, as text. `lines` holds each row's line in the file.

    A fault in a row raises `InputError`, unless `faults` is a list: that collects them all, each with its line.
    """

    path: Path
    header: list[str]
    delimiter: str
    faults: list[tuple[int, str]] | None = None
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def __contains__(self, column: str) -> bool:
        return _key(column) in self.header

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {message}")

    def complain(self, row: int, message: str) -> None:
        if self.faults is None:
            raise self.error(row, message)
        self.faults.append((self.lines[row], message))

    def text(self, column: str, default: str | None = None) -> list[str]:
        """A column's cells, in one Unicode form. With a default, the column may be missing or have empty cells."""
        return [unicodedata.normalize("NFC", cell) for cell in self._cells(column, default)]

    def _cells(self, column: str, default: str | None) -> list[str]:
        count = self.header.count(_key(column))
        if count == 0 and default is not None:
            return [default] * len(self.rows)
        if count != 1:
            raise InputError(f"{self.path} has {'more than one' if count else 'no'} column named {column!r}")
        index = self.header.index(_key(column))
        cells = [row[index] or default or "" for row in self.rows]
        for row, cell in enumerate(cells):
            if not cell and default is None:
                self.complain(row, f"{column} is empty")
        return cells

    def files(self, column: str, optional: bool = False, folders: bool = False) -> list[Path]:
        """A column's files, relative to the table. Windows' backslashes separate folders everywhere.

        With `folders`, a cell may also name the folder of a SOG scene or of COLMAP's cameras.
        """
        files = []
        for row, cell in enumerate(self._cells(column, "" if optional else None)):
            spellings = (self.path.parent / text for text in (cell, cell.replace("\\", "/")))
            files.append(next(filter(is_input if folders and cell else os.path.isfile, spellings), NO_FILE))
            if cell and files[-1] == NO_FILE:
                self.complain(row, f"there is no file {self.path.parent / cell} (column {column})")
        return files

    def numbers(self, column: str, allow_infinite: bool = False, optional: bool = False) -> NDArray[np.float64]:
        """A column's numbers, or NaN. A comma is a decimal mark wherever it cannot be a thousands separator."""
        cells = self.text(column, "" if optional else None)
        decimal_comma = not any("." in cell for cell in cells) and (
            self.delimiter == ";" or any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)
        )
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            plain = cell.replace(",", ".") if decimal_comma else cell
            if _NUMBER.fullmatch(plain) and (allow_infinite or np.isfinite(float(plain))):
                values[row] = float(plain)
            elif cell:
                self.complain(row, f"{column} is {cell!r}; write a plain number such as 1234.5")
        return values

    def counts(self, column: str) -> list[int | None]:
        """An optional column's whole numbers. Digits may be grouped by any mark but the file's decimal one."""
        grouped = _GROUPED % ("." if self.delimiter == ";" else ",")
        values: list[int | None] = [None] * len(self.rows)
        for row, cell in enumerate(self.text(column, "")):
            if re.fullmatch(grouped, cell):
                values[row] = int(re.sub(r"\D", "", cell))
            elif whole := re.fullmatch(r"(\d{1,18})([.,]00?)?", cell):
                values[row] = int(whole[1])
            elif cell:
                self.complain(row, f"{column} is {cell!r}; write a whole number in full, such as 12345")
        return values


def read_sheet(path: Path, columns: Sequence[str], faults: list[tuple[int, str]] | None = None) -> Sheet:
    """Read a table. Its header, which tells the delimiter, is the first row with all of `columns`.

    Failing that, it is the first with the first of them, so that the caller can say what is missing.
    """
    try:
        lines = list(io.StringIO(path.read_text(encoding="utf-8-sig")))
        for needed, delimiter in product((columns, columns[:1]), ",;\t"):
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            records = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            for start, (_, cells) in enumerate(records):
                if set(header := [_key(cell) for cell in cells]).issuperset(needed):
                    sheet = Sheet(path, header, delimiter, faults)
                    _check_quotes(sheet, lines, [line for line, _ in records[start:]])
                    return _fill(sheet, records[start + 1 :])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV file in UTF-8; save it as one ({error})") from error
    raise InputError(
        f"{path} has no header with a column named {columns[0]!r} (separated by commas, semicolons or tabs)"
    )


def _check_quotes(sheet: Sheet, lines: list[str], ends: list[int]) -> None:
    """A stray quote would make one cell of the rows after it, so a record of several lines must be strict CSV."""
    for before, end in pairwise(ends):
        if end - before > 1:
            try:
                list(csv.reader(lines[before:end], delimiter=sheet.delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                raise InputError(f'{sheet.path}, line {before + 1}: a cell opens with " but is not closed') from None


def _fill(sheet: Sheet, records: list[tuple[int, list[str]]]) -> Sheet:
    width = len(sheet.header)
    for row, (line, cells) in enumerate(record for record in records if any(record[1])):
        sheet.rows.append(cells + [""] * (width - len(cells)))
        sheet.lines.append(line)
        if any(cells[width:]):
            sheet.complain(row, f"{len(cells)} cells, but the header has {width}")
    if not sheet.rows:
        raise InputError(f"{sheet.path} has no rows under its header")
    if SUMMARY.fullmatch(label := sheet.rows[-1][0]):
        sheet.complain(-1, f"{label!r} looks like a summary, not a stimulus; remove it")
    return sheet


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())
