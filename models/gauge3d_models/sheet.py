"""CSV tables of ratings, as scripts and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gauge3d_models.catalog import ModelError
from gauge3d_models.features import Floats

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Sheet:
    """The cells under a header, as text. `lines` holds each row's line in the file."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str

    def __contains__(self, column: str) -> bool:
        return _key(column) in self.header

    def error(self, row: int, message: str) -> ModelError:
        return ModelError(f"{self.path}, line {self.lines[row]}: {message}")

    def text(self, column: str, default: str | None = None) -> list[str]:
        """A column's cells. With a default, the column may be missing or have empty cells."""
        count = self.header.count(_key(column))
        if count == 0 and default is not None:
            return [default] * len(self.rows)
        if count != 1:
            raise ModelError(f"{self.path} has {'more than one' if count else 'no'} column named {column!r}")
        index = self.header.index(_key(column))
        cells = [row[index] or default or "" for row in self.rows]
        if "" in cells:
            raise self.error(cells.index(""), f"{column} is empty")
        return cells

    def numbers(self, column: str, allow_infinite: bool = False) -> Floats:
        """A column's numbers. A comma is a decimal mark wherever it cannot be a thousands separator."""
        cells = self.text(column)
        decimal_comma = not any("." in cell for cell in cells) and (
            self.delimiter == ";" or any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)
        )
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            plain = cell.replace(",", ".") if decimal_comma else cell
            if not _NUMBER.fullmatch(plain) or not (allow_infinite or np.isfinite(float(plain))):
                raise self.error(row, f"{column} is {cell!r}; write a plain number such as 1234.5")
            values[row] = float(plain)
        return values


def read_sheet(path: Path) -> Sheet:
    """Read a table. Its header is the first row with a cell named `mos`, which also tells the delimiter."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            records = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            for start, (_, cells) in enumerate(records):
                if "mos" in (header := [_key(cell) for cell in cells]):
                    return _tabulate(path, header, records[start + 1 :], delimiter)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise ModelError(f"{path} is not a CSV file in UTF-8; save it as one ({error})") from error
    raise ModelError(f"{path} has no header with a column named 'mos' (separated by commas, semicolons or tabs)")


def _tabulate(path: Path, header: list[str], records: list[tuple[int, list[str]]], delimiter: str) -> Sheet:
    records = [(line, cells) for line, cells in records if any(cells)]
    if not records:
        raise ModelError(f"{path} has no rows under its header")
    for line, cells in records:
        if any(cells[len(header) :]):
            raise ModelError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}")
    if _SUMMARY.fullmatch(label := records[-1][1][0]):
        raise ModelError(f"{path}, line {records[-1][0]}: {label!r} looks like a summary, not a stimulus; remove it")
    rows = [cells + [""] * (len(header) - len(cells)) for _, cells in records]
    return Sheet(path, header, rows, [line for line, _ in records], delimiter)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())
