"""The compressed points of a LAZ file, through lazrs.

lazrs trusts the sizes in a file, and ends the process if it cannot allocate them, so they are all checked first.
"""

import io
import struct
from typing import Any

import lazrs
import numpy as np
from numpy.typing import NDArray

from gauge3d.formats import forks
from gauge3d.formats.file import File
from gauge3d.formats.limits import check_held, malformed

_UNCHUNKED, _LAYERED = 1, 3  # The compressors of the first LASzip, and of LAS 1.4's point formats.
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # By the type of an item. Extra bytes have a layer each.
_PIECE = 4_000_000
_NEEDED = (
    lazrs.SELECTIVE_DECOMPRESS_XY_RETURNS_CHANNEL
    | lazrs.SELECTIVE_DECOMPRESS_Z
    | lazrs.SELECTIVE_DECOMPRESS_FLAGS
    | lazrs.SELECTIVE_DECOMPRESS_INTENSITY
    | lazrs.SELECTIVE_DECOMPRESS_RGB
)

Chunks = list[tuple[int, int]]  # The points and the bytes of each. Where chunks are equal, the last may have fewer.


def decompress(file: File, header: Any) -> NDArray[Any]:
    """The points' records. `header` is laspy's."""
    try:
        return _decompress(file, header)
    except BaseException as error:
        # A panic in Rust is not an `Exception`, and its class cannot be imported.
        if isinstance(error, lazrs.LazrsError | IndexError | struct.error) or type(error).__name__ == "PanicException":
            raise malformed(f"the LAZ data is damaged or incomplete: {error}") from None
        raise


def _decompress(file: File, header: Any) -> NDArray[Any]:
    layout, count = header.vlrs.get("LasZipVlr")[0].record_data, header.point_count
    start, dtype, stream = header.offset_to_point_data, header.point_format.dtype(), io.BytesIO(file.content.data)
    if lazrs.LazVlr(layout).item_size() != dtype.itemsize:
        raise malformed("the LAZ header gives two different sizes for a point")
    decompressor = lazrs.LasZipDecompressor
    if layout[0] == _UNCHUNKED:
        layout = _as_one_chunk(layout, count)
    else:
        chunks = _chunks(file, start, layout, stream)
        check_chunks = _check_layers if _is_layered(layout) else _check_last_chunk
        check_chunks(file.content[start + 8 :], layout, chunks, count)
        # The parallel one allocates whole chunks, however few points they hold, and its threads do not survive a fork.
        if max(points for points, _ in chunks) <= count and not forks.is_child():
            decompressor = lazrs.ParLasZipDecompressor
    stream.seek(start)
    reader, pieces = decompressor(stream, layout, lazrs.DecompressionSelection(_NEEDED)), []
    for first in range(0, count, _PIECE):  # In pieces, so that a false count fails before it is allocated for.
        pieces.append(np.zeros(min(_PIECE, count - first), dtype))
        reader.decompress_many(pieces[-1].view(np.uint8))
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _items(layout: bytes) -> list[tuple[int, int, int]]:
    """The type, size and version of each part of a point."""
    return [struct.unpack_from("<HHH", layout, 34 + 6 * item) for item in range(layout[32])]


def _is_layered(layout: bytes) -> bool:
    return layout[0] == _LAYERED or any(kind >= min(_LAYERS) for kind, _, _ in _items(layout))


def _as_one_chunk(layout: bytes, count: int) -> bytes:
    """A layout for points with no table of chunks. The first LASzip wrote a chunk size of 0, which lazrs rejects."""
    if _is_layered(layout):
        raise malformed("the LAZ header gives a compressor that its point format cannot have")
    return bytes([_UNCHUNKED]) + layout[1:12] + struct.pack("<I", count + 1) + layout[16:]


def _chunks(file: File, start: int, layout: bytes, stream: io.BytesIO) -> Chunks:
    size = len(file.content)
    check_held(start + 8, size, "bytes")
    (table,) = struct.unpack_from("<q", file.content.data, start)
    if table <= start:  # A writer that cannot seek puts the table's place last.
        (table,) = struct.unpack_from("<q", file.content.data, size - 8)
    check_held(table + 8, size, "bytes or more")
    if table > start and struct.unpack_from("<I", file.content.data, table + 4)[0] <= table - start:
        stream.seek(start)
        chunks: Chunks = lazrs.read_chunk_table(stream, lazrs.LazVlr(layout))
        if chunks and sum(length for _, length in chunks) <= size - start - 8:
            return chunks
    raise malformed("the LAZ table of chunks is damaged")


def _check_layers(body: NDArray[np.uint8], layout: bytes, chunks: Chunks, count: int) -> None:
    """Each chunk begins with one plain point, its number of points and the size of each of its layers."""
    point = sum(size for _, size, _ in _items(layout))
    sizes = struct.Struct(f"<{point}xI{sum(_LAYERS.get(kind, size) for kind, size, _ in _items(layout))}I")
    position, held = 0, 0
    for most, length in chunks:
        if most and length:
            points, *layers = sizes.unpack_from(body.data, position)
            if sizes.size + sum(layers) != length or points > most:
                raise malformed("the sizes in a LAZ chunk are damaged")
            held += points
        position += length
    check_held(count, held)
    if held > count:
        raise malformed(f"the LAZ header says {count:,} points but the file holds {held:,}")


def _check_last_chunk(body: NDArray[np.uint8], layout: bytes, chunks: Chunks, count: int) -> None:
    """These chunks do not say how many points they hold, but a true count needs all the bytes of the last one."""
    check_held(count, sum(points for points, _ in chunks), "points or fewer")
    point = sum(size for _, size, _ in _items(layout))
    *others, (_, length) = [chunk for chunk in chunks if chunk[0] and chunk[1] >= point] or chunks
    rest, start = count - sum(points for points, _ in others), sum(length for _, length in others)
    if rest > _PIECE:
        return
    if rest > 0:
        shortened = io.BytesIO(body[start : start + length - 4].data)
        try:
            lazrs.LasZipDecompressor(shortened, _as_one_chunk(layout, rest)).decompress_many(bytearray(rest * point))
        except lazrs.LazrsError:
            return
    raise malformed(f"the LAZ header says {count:,} points but the file holds more")
