"""Splats in a PLY: as 3DGS writes them, or in PlayCanvas's compressed form."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.columns import Columns, side_by_side
from gauge3d.formats.file import File, release_pages
from gauge3d.formats.limits import malformed
from gauge3d.formats.names import find
from gauge3d.formats.ply_records import Element, Records
from gauge3d.formats.side_files import ply_cameras
from gauge3d.formats.splats import Block, assemble, base_harmonics, bit_fields, higher_terms, logit, with_largest
from gauge3d.geometry.splats import Splats

_CHUNK = 256  # The splats that share their limits, in a compressed file.
_PLAIN = "x y z", "scale_0 scale_1 scale_2", "rot_0 rot_1 rot_2 rot_3", "opacity", "f_dc_0 f_dc_1 f_dc_2"
_WORDS = "packed_position packed_scale packed_rotation packed_color"
_HIGHER_OF_BYTE = np.array([-4, *(np.arange(1, 255) + 0.5) / 32 - 4, 4], np.float32)


def to_splats(file: File, start: int, vertex: Element, records: Mapping[str, Records]) -> Splats:
    """`start` is where the header ends."""
    is_packed = "packed_position" in vertex.properties
    decode = _compressed(vertex, records) if is_packed else partial(_plain, file, vertex, records["vertex"].scalars)
    is_double = any(vertex.properties[name].dtype.itemsize == 8 for name in find(vertex.properties, ["x y z"]))
    with np.errstate(all="ignore"):
        return assemble(vertex.count, decode, np.float64 if is_double else np.float32, ply_cameras(file.head(start)))


def _table(columns: Columns, names: Sequence[str], rows: slice = slice(None)) -> NDArray[Any]:
    if missing := [name for name in names if name not in columns]:
        raise malformed(f"it holds Gaussian splats, but not their {', '.join(missing)}")
    return side_by_side([columns[name][rows] for name in names])


def _higher(columns: Columns, rows: slice) -> NDArray[Any] | None:
    """A file has all of red's terms first, then green's and then blue's."""
    terms = higher_terms(sum(name.startswith("f_rest_") for name in columns))
    names = [f"f_rest_{number}" for number in range(3 * terms)]
    return _table(columns, names, rows).reshape(-1, 3, terms).transpose(0, 2, 1) if terms else None


def _plain(file: File, vertex: Element, columns: Columns, rows: slice) -> Block:
    if whole := [name for name in " ".join(_PLAIN[1:]).split() if _is_whole(vertex, name)]:
        raise malformed(f"the splats' {whole[0]} is a whole number, so they are still quantised: dequantise them first")
    release_pages(file.content)
    points, scales, rotations, opacities, base = (_table(columns, names.split(), rows) for names in _PLAIN)
    return Block(points, scales, rotations, opacities[:, 0], base, _higher(columns, rows))


def _is_whole(element: Element, name: str) -> bool:
    return name in element.properties and element.properties[name].dtype.kind != "f"


def _compressed(vertex: Element, records: Mapping[str, Records]) -> Callable[[slice], Block]:
    words = _table(records["vertex"].scalars, _WORDS.split())
    if not all(_is_whole(vertex, name) for name in _WORDS.split()):
        raise malformed("the packed properties of a compressed PLY must be whole numbers")
    chunks, bytes_ = (records.get(name, Records()).scalars for name in ("chunk", "sh"))

    def limits(names: str) -> list[NDArray[np.float64]]:
        return [_table(chunks, [f"{end}_{name}" for name in names.split()]).astype(float) for end in ("min", "max")]

    positions, scales = limits("x y z"), limits("scale_x scale_y scale_z")
    colors = limits("r g b") if "min_r" in chunks else [np.zeros_like(scales[0]), np.ones_like(scales[0])]
    if len(scales[0]) != -(-vertex.count // _CHUNK) or any(len(each) != vertex.count for each in bytes_.values()):
        raise malformed(f"its chunks or its harmonics are not as many as {vertex.count:,} splats need")

    def decode(rows: slice) -> Block:
        chunk = np.arange(rows.start, rows.stop) // _CHUNK

        def between(ends: list[NDArray[np.float64]], shares: NDArray[Any]) -> NDArray[np.float64]:
            return np.asarray(ends[0][chunk] * (1 - shares) + ends[1][chunk] * shares)

        position, scale = (bit_fields(words[rows, word], 11, 10, 11) / (2047, 1023, 2047) for word in (0, 1))
        turn, color = bit_fields(words[rows, 2], 2, 10, 10, 10), bit_fields(words[rows, 3], 8, 8, 8, 8) / 255
        higher = _higher(bytes_, rows)
        return Block(
            between(positions, position),
            between(scales, scale),
            with_largest((turn[:, 1:] / 1023 - 0.5) * np.sqrt(2), turn[:, 0]),
            logit(color[:, 3]),
            base_harmonics(between(colors, color[:, :3])),
            None if higher is None else _HIGHER_OF_BYTE[higher.astype(np.uint8)],
        )

    return decode
