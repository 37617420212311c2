"""Read a sweep's rows from a CSV file."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gauge3d.errors import InputError
from gauge3d.formats.sheet import NO_FILE, Sheet, read_sheet
from gauge3d.metrics.facts import Option
from gauge3d.sweep.frames import MOST_FRAMES, for_frame, is_pattern
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.names import model_in
from gauge3d.sweep.plan import ROW_OPTIONS, Row, find_faults, grouped

_REQUIRED = ("content", "codec", "rate", "reference", "distorted")
_USUAL = (*_REQUIRED, *RATES.values(), "bitstream", "frame", "peak")
_OPTIONS = {word: option for option in ROW_OPTIONS.values() for word in (option.name, option.word)}
_OTHERS = ("class", "fps", *STAGES.values(), *_OPTIONS)
_FILES = ("reference", "distorted", "bitstream", *(word for word, option in _OPTIONS.items() if option.type is Path))
_RANGE = re.compile(r"(\d{1,18})\s*(?:-|\u2013|\.\.)\s*(\d{1,18})")
_TRUTHS = {"": None, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_FAULTS_OF_A_LINE = 8  # A wrong pattern would otherwise be named once for every frame.


def read_manifest(path: str | os.PathLike[str]) -> list[Row[Path]]:
    """The rows of a manifest, whose paths are relative to it. One `InputError` lists all its faults, by line."""
    faults: list[tuple[int, str]] = []
    try:
        written = read_sheet(Path(path), ("codec", "content"), faults)
        _check_header(written)
        sheet, places = _with_a_row_for_each_frame(written)
        rows = _read_rows(sheet, places)
    except InputError as error:
        raise InputError(str(error), "invalid_manifest") from None
    for number, message in find_faults(rows):
        sheet.complain(number, message)
    if faults:
        lines = sorted(grouped(dict.fromkeys(faults), lambda fault: fault[0]).items())
        texts = (f"{path}, line {line}: {text}" for line, own in lines for _, text in islice(own, _FAULTS_OF_A_LINE))
        raise InputError("\n".join(texts), "invalid_manifest")
    return rows


def _check_header(sheet: Sheet) -> None:
    """Other columns are the user's own, unless one looks like a misspelling that would silently drop a value."""
    usual, others = ([column for column in columns if column not in sheet] for columns in (_USUAL, _OTHERS))
    faults = [f"has no column named {column!r}" for column in _REQUIRED if column in usual]
    if "bytes" in usual and "bitstream" in usual:
        faults.append("needs a column named 'bytes' or 'bitstream'")
    for name in (name for name in sheet.header if name not in (*_USUAL, *_OTHERS)):
        if meant := get_close_matches(name, usual, 1, 0.75) or get_close_matches(name, others, 1, 0.88):
            faults.append(f"has a column {name!r}; name it {meant[0]!r}, or something unlike that to leave it unread")
    if faults:
        raise InputError("\n".join(f"{sheet.path} {fault}" for fault in faults))


class _Place(NamedTuple):
    """Where a frame stands among those of one line of the manifest."""

    number: int
    frames: int
    own_bitstream: bool


def _with_a_row_for_each_frame(written: Sheet) -> tuple[Sheet, list[_Place]]:
    """The sheet with its ranges of frames and its patterns spelled out."""
    sheet, places = replace(written, rows=[], lines=[]), []
    lines = zip(written.rows, written.text("frame", ""), written.text("bitstream", ""), strict=True)
    for row, (cells, text, bitstream) in enumerate(lines):
        frames = _frames(written, row, text)
        for number, frame in enumerate(frames):
            sheet.rows.append([_cell(cell, name, frame) for name, cell in zip(written.header, cells, strict=False)])
            sheet.lines.append(written.lines[row])
            places.append(_Place(number, len(frames), is_pattern(bitstream)))
    return sheet, places


def _cell(text: str, column: str, frame: int | None) -> str:
    if frame is None:
        return text
    return str(frame) if column == "frame" else for_frame(text, frame) if column in _FILES else text


def _frames(sheet: Sheet, row: int, text: str) -> Sequence[int | None]:
    """The frames that a cell names. None leaves the cell as it is."""
    if not (ends := _RANGE.fullmatch(text)):
        return [int(text) if re.fullmatch(r"\d{1,18}", text) else None]
    frames = range(int(ends[1]), int(ends[2]) + 1)
    if not 0 < len(frames) <= MOST_FRAMES:
        sheet.complain(
            row, f"frame is {text!r}; write the first frame and then the last, at most {MOST_FRAMES:,} in all"
        )
        return [frames.start]
    for column in "reference", "distorted":
        if len(frames) > 1 and not is_pattern(sheet.rows[row][sheet.header.index(column)]):
            sheet.complain(row, f"{column} is the same file for every frame; put {{frame:04}} or %04d in its name")
    return frames


def _read_rows(sheet: Sheet, places: list[_Place]) -> list[Row[Path]]:
    """Every row, with stand-ins for faulty cells so that the other checks still see it."""
    columns: dict[str, Sequence[Any]] = {column: sheet.text(column) for column in ("content", "codec", "rate")}
    columns |= {column: sheet.files(column, folders=True) for column in ("reference", "distorted")}
    columns["bytes"] = _total_bytes(sheet, places)
    columns |= {column: sheet.counts(column) for column in ("geometry_bytes", "attribute_bytes", "frame")}
    columns |= {column: _numbers(sheet, column) for column in ("peak", "fps", *STAGES.values())}
    columns["class_"] = [cell or None for cell in sheet.text("class", "")]
    given = {option.name: _values(sheet, word, option) for word, option in _OPTIONS.items() if word in sheet}
    rows, bitstreams = [], sheet.files("bitstream", optional=True)
    for number, place in enumerate(places):
        options = {name: values[number] for name, values in given.items() if values[number] is not None}
        whole = Row(**{name: values[number] for name, values in columns.items()}, options=options)
        own_size = place.own_bitstream and bitstreams[number] != NO_FILE and bitstreams[number].stat().st_size
        parts = whole.geometry_bytes or whole.attribute_bytes  # These are known only for the whole line.
        row = whole.share(place.number, place.frames)
        rows.append(replace(row, bytes=own_size) if own_size and not parts else row)
    return rows


def _numbers(sheet: Sheet, column: str) -> list[float | None]:
    for row, cell in enumerate(sheet.text(column, "") if column.endswith("peak") else ()):
        if sheet.delimiter == ";" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell):
            sheet.complain(row, f"{column} is {cell!r}; write {cell.replace('.', '')} or {cell.replace('.', ',')}")
    return [None if math.isnan(value) else value for value in sheet.numbers(column, optional=True).tolist()]


def _values(sheet: Sheet, column: str, option: Option) -> Sequence[Any]:
    """Each row's own value of a scoring option, or None."""
    if option.type is Path:
        return [None if file == NO_FILE else file for file in sheet.files(column, optional=True, folders=True)]
    if option.type in (int, float):
        return sheet.counts(column) if option.type is int else _numbers(sheet, column)
    cells = sheet.text(column, "")
    if option.name == "model":
        return [model_in(sheet.path.parent, cell) if cell else None for cell in cells]
    if option.type is not bool:
        return [cell or None for cell in cells]
    for row, cell in enumerate(cells):
        if cell.lower() not in _TRUTHS:
            sheet.complain(row, f"{column} is {cell!r}; write true or false")
    return [_TRUTHS.get(cell.lower()) for cell in cells]


def _total_bytes(sheet: Sheet, places: list[_Place]) -> list[int]:
    """For each row, the bytes of all the frames of its line."""
    files = sheet.files("bitstream", optional=True)
    cells = zip(sheet.counts("bytes"), sheet.text("bytes", ""), sheet.text("bitstream", ""), places, strict=True)
    totals = []
    for row, (count, *texts, place) in enumerate(cells):
        if place.number == 0:
            own = files[row : row + (place.frames if place.own_bitstream else 1)]
            size = count if NO_FILE in own else sum(file.stat().st_size for file in own)
            if not any(texts):
                sheet.complain(row, "bytes is empty, and there is no bitstream")
            elif count not in (None, size):
                sheet.complain(row, f"bytes is {count}, but the bitstream has {size}")
            totals += [2**62 if size is None else size] * place.frames
    return totals
