"""Read a sweep's rows from a CSV file."""

import math
import os
import re
from difflib import get_close_matches
from pathlib import Path

from gauge3d.errors import InputError
from gauge3d.formats.sheet import NO_FILE, Sheet, read_sheet
from gauge3d.sweep.plan import RATES, Row, find_faults

_REQUIRED = ("content", "codec", "rate", "reference", "distorted")
_COLUMNS = (*_REQUIRED, *RATES.values(), "bitstream", "frame", "peak")


def read_manifest(path: str | os.PathLike[str]) -> list[Row[Path]]:
    """The rows of a manifest, whose paths are relative to it. One `InputError` lists all its faults, by line."""
    faults: list[tuple[int, str]] = []
    try:
        sheet = read_sheet(Path(path), ("codec", "content"), faults)
        _check_header(sheet)
        rows = _read_rows(sheet)
    except InputError as error:
        raise InputError(str(error), "invalid_manifest") from None
    for number, message in find_faults(rows):
        sheet.complain(number, message)
    if faults:
        lines = (f"{path}, line {line}: {message}" for line, message in sorted(faults, key=lambda fault: fault[0]))
        raise InputError("\n".join(lines), "invalid_manifest")
    return rows


def _check_header(sheet: Sheet) -> None:
    """Other columns are the user's own, unless one looks like a misspelling that would silently drop a value."""
    absent = [column for column in _COLUMNS if column not in sheet]
    faults = [f"has no column named {column!r}" for column in _REQUIRED if column in absent]
    if "bytes" in absent and "bitstream" in absent:
        faults.append("needs a column named 'bytes' or 'bitstream'")
    for name in sheet.header:
        if name not in _COLUMNS and (meant := get_close_matches(name, absent, 1, 0.75)):
            faults.append(f"has a column {name!r}; name it {meant[0]!r}, or something unlike that to leave it unread")
    if faults:
        raise InputError("\n".join(f"{sheet.path} {fault}" for fault in faults))


def _read_rows(sheet: Sheet) -> list[Row[Path]]:
    """Every row, with stand-ins for faulty cells so that the other checks still see it."""
    columns = (
        *(sheet.text(column) for column in ("content", "codec", "rate")),
        *(sheet.files(column) for column in ("reference", "distorted")),
        _total_bytes(sheet),
        *(sheet.counts(column) for column in ("geometry_bytes", "attribute_bytes", "frame")),
        _peaks(sheet),
    )
    return [Row(*cells) for cells in zip(*columns, strict=True)]


def _peaks(sheet: Sheet) -> list[float | None]:
    for row, cell in enumerate(sheet.text("peak", "")):
        if sheet.delimiter == ";" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell):
            sheet.complain(row, f"peak is {cell!r}; write {cell.replace('.', '')} or {cell.replace('.', ',')}")
    return [None if math.isnan(peak) else peak for peak in sheet.numbers("peak", optional=True).tolist()]


def _total_bytes(sheet: Sheet) -> list[int]:
    totals = []
    cells = zip(sheet.text("bytes", ""), sheet.text("bitstream", ""), strict=True)
    for row, (count, file, texts) in enumerate(
        zip(sheet.counts("bytes"), sheet.files("bitstream", optional=True), cells, strict=True)
    ):
        size = count if file == NO_FILE else file.stat().st_size
        if not any(texts):
            sheet.complain(row, "bytes is empty, and there is no bitstream")
        elif count not in (None, size):
            sheet.complain(row, f"bytes is {count}, but the bitstream has {size}")
        totals.append(2**62 if size is None else size)
    return totals
