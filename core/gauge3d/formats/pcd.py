"""The Point Cloud Library's PCD: ASCII, binary and compressed."""

import re
import struct
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.columns import by_name
from gauge3d.formats.file import File
from gauge3d.formats.header import split_header
from gauge3d.formats.limits import check_held, check_points, check_spent, malformed
from gauge3d.formats.text import split_lines
from gauge3d.geometry.cloud import PointCloud

_TYPE = re.compile(r"[iu][1248]|f[48]")
_MOST_LZF_EXPANDS = 88  # Three bytes stand for at most 264.


def parse(file: File) -> PointCloud:
    rows, start = split_header(file, rb"DATA[ \t]+\w+", "the PCD header's DATA line")
    count, names, dtypes, repeats = _parse_header(rows)
    encoding = rows[-1][1]
    if encoding == "ascii":
        lines = split_lines(file.content, start, most_points=count)
        check_held(count, len(lines))
        check_points(count)
        lines[count:].require_none()
        repeats = [repeat * (name != "_") for name, repeat in zip(names, repeats, strict=True)]  # Padding is left out.
        table, places = lines.table(sum(repeats)), accumulate(repeats, initial=0)
        columns = {name: table[:, at] for name, at, repeat in zip(names, places, repeats, strict=False) if repeat == 1}
        return PointCloud(**by_name(columns, dict(zip(names, dtypes, strict=True))))
    body = file.content[start:]
    sizes = [dtype.itemsize * repeat for dtype, repeat in zip(dtypes, repeats, strict=True)]
    by_field = encoding == "binary_compressed"
    if not by_field and encoding != "binary":
        raise malformed(f"PCD data must be ascii, binary or binary_compressed, not {encoding!r}")
    if not by_field:
        check_held(count, len(body) // sum(sizes))
    check_points(count)
    if by_field:
        body = _decompress(body, count, sum(sizes))
    check_spent(body[count * sum(sizes) :].data)
    columns = {
        name: np.ndarray(count, dtype, body, at * count if by_field else at, (size if by_field else sum(sizes),))
        for name, dtype, size, at in zip(names, dtypes, sizes, accumulate(sizes, initial=0), strict=False)
        if size == dtype.itemsize
    }
    return PointCloud(**by_name(columns))


def _parse_header(rows: list[list[str]]) -> tuple[int, list[str], list[np.dtype[Any]], list[int]]:
    """The number of points, and each field's name, type and number of values."""
    header = {words[0]: words[1:] for words in rows if words}

    def numbers(key: str, length: int, default: int | None = None) -> list[int]:
        words = header.get(key, [str(default)] * length)
        if len(words) != length or not all(re.fullmatch(r"[0-9]{1,15}", word) for word in words):
            raise malformed(f"the PCD header needs {length} whole number(s) after {key.upper()}")
        return list(map(int, words))

    names = header.get("fields") or header.get("columns") or []
    repeats, sizes = numbers("count", len(names), 1), numbers("size", len(names))
    codes = [f"{kind}{size}" for kind, size in zip(header.get("type", []), sizes, strict=False)]
    if len(codes) != len(names) or not all(map(_TYPE.fullmatch, codes)) or not 0 < sum(repeats) < 1 << 20:
        raise malformed("the PCD header's FIELDS, SIZE, TYPE and COUNT do not describe a point")
    grid = numbers("width", 1)[0] * numbers("height", 1, 1)[0] if "width" in header else None
    count = numbers("points", 1, grid)[0]
    if grid not in (None, 0, count):
        raise malformed(f"the PCD header has POINTS {count:,} but WIDTH times HEIGHT is {grid:,}")
    return count, names, [np.dtype("<" + code) for code in codes], repeats


def _decompress(body: NDArray[np.uint8], count: int, record: int) -> NDArray[np.uint8]:
    import lzf

    check_held(8, len(body), "bytes of sizes")
    packed, size = struct.unpack_from("<II", body.data)
    check_held(packed, len(body) - 8, "compressed bytes")
    if size != count * record or not 0 < size <= packed * _MOST_LZF_EXPANDS:
        raise malformed(f"the compressed PCD data cannot be the header's {count:,} points")
    try:
        content = lzf.decompress(body[8 : 8 + packed].tobytes(), size)
    except ValueError:
        content = None
    if content is None or len(content) != size:
        raise malformed("the compressed PCD data is damaged")
    return np.frombuffer(content, np.uint8)
