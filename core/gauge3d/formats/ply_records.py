"""The records of a PLY element, from bytes or from lines of text."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import get_device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.formats.limits import check_held, malformed
from gauge3d.formats.polygons import runs
from gauge3d.formats.text import Lines


class Property(NamedTuple):
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None = None  # of a list


@dataclass
class Element:
    name: str
    count: int
    properties: dict[str, Property] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return {"vertex": "points", "face": "faces"}.get(self.name, f"{self.name!r} records")


@dataclass
class Records:
    scalars: dict[str, NDArray[Any]] = field(default_factory=dict)
    lists: dict[str, tuple[NDArray[Any], NDArray[Any]]] = field(default_factory=dict)  # lengths; values end to end


def read_text(lines: Lines, element: Element) -> Records:
    """From the element's lines, one for each record. Values are float64, or int64 in lists of integers."""
    check_held(element.count, len(lines), element.noun)
    if not any(item.length_dtype for item in element.properties.values()):
        return Records(dict(zip(element.properties, lines.table(len(element.properties)).T, strict=True)))
    records, cursor = Records(), lines.first
    for name, (dtype, length_dtype) in element.properties.items():
        lines.require_end(cursor + 1)
        if length_dtype is None:
            records.scalars[name] = lines.numbers(cursor)
        else:
            lengths = lines.integers(cursor)
            lines.require(lengths >= 0, "has a list of negative length")
            lines.require_end(cursor + 1 + lengths)
            tokens = runs(cursor + 1, lengths)
            records.lists[name] = lengths, lines.numbers(tokens) if dtype.kind == "f" else lines.integers(tokens)
            cursor = cursor + lengths
        cursor = cursor + 1
    lines.require_end(cursor, exactly=True)
    return records


def read_binary(body: NDArray[np.uint8], element: Element) -> tuple[Records, int]:
    """The records at the start of `body`, and the bytes that they take."""
    least = sum((item.length_dtype or item.dtype).itemsize for item in element.properties.values())
    check_held(element.count, len(body) // least, element.noun)
    return _read_uniform(body, element) or _read_ragged(body, element)


def _read_uniform(body: NDArray[np.uint8], element: Element) -> tuple[Records, int] | None:
    """Views of the file, if every list is as long as in the first record."""
    offsets, lengths, size = {}, {}, 0
    for name, (dtype, length_dtype) in element.properties.items():
        offsets[name] = size
        size += (length_dtype or dtype).itemsize
        if length_dtype and size <= len(body):
            lengths[name] = max(int(body[offsets[name] : size].view(length_dtype)[0]), 0)
            size += lengths[name] * dtype.itemsize
    if size * element.count > len(body) or size >= 1 << 31:
        return None
    records = Records()
    for name, (dtype, length_dtype) in element.properties.items():
        leading: NDArray[Any] = np.ndarray(element.count, length_dtype or dtype, body, offsets[name], (size,))
        if length_dtype is None:
            records.scalars[name] = leading
        elif (leading == lengths[name]).all():
            start, whole_list = offsets[name] + length_dtype.itemsize, f"V{lengths[name] * dtype.itemsize}"
            values = np.ndarray(element.count, whole_list, body, start, (size,)).copy()
            records.lists[name] = leading, values.view(dtype) if lengths[name] else np.empty(0, dtype)
        else:
            return None
    return records, size * element.count


def _read_ragged(body: NDArray[np.uint8], element: Element) -> tuple[Records, int]:
    layout = np.array(
        [
            (dtype.itemsize, *((length.itemsize, length.str[0] == ">") if length else (0, 0)))
            for dtype, length in element.properties.values()
        ],
        np.int64,
    )
    starts, reached = np.empty(element.count, np.int64), np.zeros(2, np.int64)
    device = get_device("cpu")
    device.launch(_walk, 1, body, layout, starts, reached)
    check_held(element.count, int(reached[0]), element.noun)

    def gather(dtype: np.dtype[Any], places: NDArray[np.int64]) -> NDArray[Any]:
        return np.ndarray(max(len(body) - dtype.itemsize + 1, 0), dtype, body, 0, (1,))[places]

    records = Records()
    for name, (dtype, length_dtype) in element.properties.items():
        leading = gather(length_dtype or dtype, starts)
        starts += leading.itemsize
        if length_dtype is None:
            records.scalars[name] = leading
        else:
            lengths = leading.astype(np.int64)
            if lengths.min() < 0:
                raise malformed(f"a list in its {element.noun} has a negative length")
            records.lists[name] = lengths, gather(dtype, runs(starts, lengths, dtype.itemsize))
            starts += lengths * dtype.itemsize
    return records, int(reached[1])


@kernel(grain=1)
def _walk(_: int, body: Array, layout: Array, starts: Array, reached: Array) -> None:
    """Find where each record starts. `reached` becomes the number of whole records, and the end of the last."""
    position = 0
    for record in range(len(starts)):
        starts[record] = position
        for item in range(len(layout)):
            width, length = layout[item, 1], 0 if layout[item, 1] else 1
            if position + width > len(body):
                return
            for i in range(width):
                byte: Any = np.int64(body[position + (i if layout[item, 2] else width - 1 - i)])
                length = min(length * 256 + byte, len(body) + 1)
            position += width + length * layout[item, 0]
        if position > len(body):
            return
        reached[0], reached[1] = record + 1, position
