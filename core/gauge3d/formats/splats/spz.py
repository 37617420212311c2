"""Niantic's SPZ, versions 2 to 4. The gzip round versions 2 and 3 is gone by the time that they get here."""

import struct
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import check_held, check_spent, check_splats, malformed, truncated, unsupported
from gauge3d.formats.splats import Block, assemble, bit_fields, logit, with_largest
from gauge3d.geometry.splats import TERMS, Splats
from gauge3d.notes import Note

_HEADER, _LONG_HEADER = struct.Struct("<4xIIBBBB"), 32
_ANTIALIASED, _EXTENDED = 1, 2
# The extensions that say nothing of the splats, and the one that names the axes.
_HARMLESS, _AXES = (0xADBE0002,), 0xADBE0003
_RIGHT_UP_BACK = 4
# The powers of x, y and z that decide whether each higher harmonic changes its sign with an axis.
_ODD_IN = np.array([[axis in odd for axis in "xyz"] for odd in "y z x xy yz - xz - y xyz y z x z x".split()])  # noqa: SIM905


def parse(file: File) -> Splats:
    if len(file.content) < _HEADER.size:
        raise truncated("it ends within the SPZ header")
    version, count, degree, fraction_bits, flags, streams = _HEADER.unpack(file.head(_HEADER.size))
    if version not in (2, 3, 4):
        raise unsupported(f"SPZ version {version} is not read; versions 2 to 4 are")
    if degree > 4 or fraction_bits > 24:
        raise malformed(f"the SPZ header has harmonics of degree {degree}, and {fraction_bits} fractional bits")
    check_splats(count)
    widths = [9, 1, 3, 3, 3 if version == 2 else 4, *([3 * degree * (degree + 2)] if degree else [])]
    sizes = [count * width for width in widths]
    arrays, extensions = _streams(file.content, sizes, streams) if version == 4 else _arrays(file.content, count, sizes)
    if version < 4 and not flags & _EXTENDED:
        check_spent(memoryview(extensions))
    signs = _signs(dict(_records(extensions)) if flags & _EXTENDED else {})
    higher_signs = np.where(_ODD_IN, signs, 1).prod(axis=1)[: TERMS[min(degree, 3)] - 1, None].astype(np.float32)

    def decode(rows: slice) -> Block:
        position, opacity, base, scale, turn, *rest = (array.reshape(count, -1)[rows] for array in arrays)
        whole = position.reshape(-1, 3, 3).astype(np.int32) @ np.array([1, 1 << 8, 1 << 16])
        higher = rest[0].reshape(len(position), -1, 3)[:, : len(higher_signs)] if rest else None
        return Block(
            ((whole ^ 1 << 23) - (1 << 23)) * signs / 2**fraction_bits,
            scale / 16 - 10,
            np.roll(_rotations(turn), 1, axis=1) * (1, *signs * signs.prod()),
            logit(opacity[:, 0] / 255),
            (base / 255 - 0.5) / 0.15,
            None if higher is None else (higher / np.float32(128) - 1) * higher_signs,
        )

    notes = {
        "left out its harmonics of degree 4; those up to degree 3 are drawn": degree == 4,
        "it was trained with antialiasing, but is drawn without, like every other scene": flags & _ANTIALIASED,
    }
    return assemble(count, decode).add_notes(*(Note(code="left_out", detail=text) for text in notes if notes[text]))


def _rotations(turn: NDArray[np.uint8]) -> NDArray[np.float64]:
    """With w last."""
    if turn.shape[1] == 3:
        return with_largest(turn / 127.5 - 1, np.full(len(turn), 3))
    fields = bit_fields(turn.view("<u4")[:, 0], 2, 1, 9, 1, 9, 1, 9)
    return with_largest((1 - 2 * fields[:, 1::2]) * fields[:, 2::2] / 511 / np.sqrt(2), fields[:, 0])


def _arrays(content: NDArray[np.uint8], count: int, sizes: list[int]) -> tuple[list[NDArray[Any]], bytes]:
    """The arrays of versions 2 and 3, and the extensions that follow them."""
    body = content[_HEADER.size :]
    check_held(count, len(body) * count // sum(sizes), "splats")
    *arrays, rest = np.split(body, list(accumulate(sizes)))
    return arrays, rest.tobytes()


def _streams(content: NDArray[np.uint8], sizes: list[int], streams: int) -> tuple[list[NDArray[Any]], bytes]:
    """The arrays of version 4, and the extensions that come before them."""
    import zstandard

    table = int.from_bytes(content[16:20].tobytes(), "little")
    place = max(table, _LONG_HEADER) + 16 * streams
    if len(content) < place:
        raise truncated("it ends within the SPZ header")
    entries = list(struct.iter_unpack("<QQ", content[table:place].tobytes())) if table >= _LONG_HEADER else []
    if [size for _, size in entries] != sizes:
        raise malformed("the SPZ streams have other sizes than its splats need")
    check_held(place + sum(packed for packed, _ in entries), len(content), "bytes")
    arrays = []
    for packed, size in entries:
        try:
            unpacked = zstandard.ZstdDecompressor().stream_reader(content[place : place + packed].data).read(size + 1)
        except zstandard.ZstdError as error:
            raise malformed(f"an SPZ stream is damaged: {error}") from None
        if len(unpacked) != size:
            raise malformed("an SPZ stream is damaged: it has another size than the header says")
        arrays.append(np.frombuffer(unpacked, np.uint8))
        place += packed
    check_spent(content[place:].data)
    return arrays, content[_LONG_HEADER:table].tobytes()


def _records(extensions: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and the content of each extension. An unknown one may change what the arrays mean."""
    place = 0
    while place < len(extensions):
        kind, size = struct.unpack("<II", extensions[place : place + 8].ljust(8, b"\xff"))
        if (place := place + 8 + size) > len(extensions):
            raise truncated("it ends within an SPZ extension")
        if kind not in (*_HARMLESS, _AXES):
            raise unsupported(f"the SPZ extension {kind:#010x} is not read")
        yield kind, extensions[place - size : place]


def _signs(extensions: dict[int, bytes]) -> NDArray[np.int64]:
    """What turns each axis into a PLY's, which run right, down and forwards."""
    axes = int.from_bytes(extensions.get(_AXES, b"")[:4], "little") or _RIGHT_UP_BACK
    if axes > 8:
        raise unsupported("an SPZ whose y and z axes are exchanged is not read")
    right, up, forwards = ((axes - 1) >> bit & 1 for bit in range(3))
    return np.array([2 * right - 1, 1 - 2 * up, 2 * forwards - 1])
