"""LAS and LAZ, through laspy."""

import io
import struct
from typing import Any

import laspy
import lazrs
import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.threads import in_chunks, thread_count
from gauge3d.errors import InputError
from gauge3d.formats.columns import side_by_side
from gauge3d.formats.file import File
from gauge3d.formats.limits import MAX_BYTES, check_held, check_limit, check_points, malformed, truncated
from gauge3d.geometry.cloud import PointCloud

_SMALLEST_HEADER, _VLR_HEADER = 227, 54
_UNCHUNKED = 1  # the compressor of the first LASzip
_NEEDED = laspy.DecompressionSelection.base().decompress_z().decompress_rgb().decompress_intensity()


def parse(file: File) -> PointCloud:
    # laspy trusts these counts, and only logs that a file has fewer points than it promises.
    if len(file.content) < _SMALLEST_HEADER:
        raise truncated("the LAS header is incomplete")
    start, variable_records = struct.unpack_from("<II", file.content.data, 96)
    check_held(max(start, variable_records * _VLR_HEADER), len(file.content), "bytes before the points")
    try:
        header = laspy.LasHeader.read_from(io.BytesIO(file.head(start)))
    except (laspy.LaspyException, ValueError, OverflowError, struct.error) as error:
        raise malformed(f"the LAS header cannot be read: {error!r}") from None
    count, dtype = header.point_count, header.point_format.dtype()
    if header.are_points_compressed:
        check_points(count)
        check_limit(count * dtype.itemsize, MAX_BYTES, "bytes once decompressed")
        records = _decompress(file, header)
        check_held(count, len(records))
    else:
        end = header.start_of_first_evlr if header.number_of_evlrs else len(file.content)
        check_held(count, (min(end, len(file.content)) - start) // dtype.itemsize)
        check_points(count)
        records = np.ndarray(count, dtype, file.content, start)
    points = np.empty((3, count))

    def scale(start: int, stop: int) -> None:
        for axis, name in enumerate("XYZ"):
            np.multiply(records[name][start:stop], header.scales[axis], out=points[axis, start:stop])
            points[axis, start:stop] += header.offsets[axis]

    in_chunks(scale, count, 1 << 16, thread_count())
    channels = [records[name] for name in ("red", "green", "blue") if name in dtype.names]
    # A point format has these fields whether or not anything filled them.
    colors = side_by_side(channels) if any(channel.any() for channel in channels) else None
    return PointCloud(points.T, colors, reflectance=records["intensity"] if records["intensity"].any() else None)


def _decompress(file: File, header: Any) -> NDArray[Any]:
    stream = io.BytesIO(file.content.data)
    try:
        largest = _largest_chunk(file, header, stream)
        # The parallel decompressor allocates whole chunks, however few points they hold.
        backend = laspy.LazBackend.LazrsParallel if largest <= header.point_count else laspy.LazBackend.Lazrs
        stream.seek(0)
        with laspy.open(stream, laz_backend=backend, read_evlrs=False, decompression_selection=_NEEDED) as reader:
            # In pieces, so that a false count fails before it is allocated for.
            pieces = [piece.array for piece in reader.chunk_iterator(4_000_000)]
    except InputError:
        raise
    except (laspy.LaspyException, lazrs.LazrsError, ValueError, IndexError) as error:
        raise malformed(f"the LAZ data is damaged or incomplete: {error}") from None
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _largest_chunk(file: File, header: Any, stream: io.BytesIO) -> int:
    """In points. Checks the table of chunks, since lazrs ends the process if it cannot allocate what that says."""
    start, size = header.offset_to_point_data, len(file.content)
    layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    if layout.item_size() != header.point_format.size:
        raise malformed("the LAZ header gives two different sizes for a point")
    if layout.record_data()[0] == _UNCHUNKED:
        return int(header.point_count) + 1
    check_held(start + 8, size, "bytes")
    (table,) = struct.unpack_from("<q", file.content.data, start)
    if table <= start:  # A writer that cannot seek puts the table's place last.
        (table,) = struct.unpack_from("<q", file.content.data, size - 8)
    check_held(table + 8, size, "bytes or more")
    if table > start and struct.unpack_from("<I", file.content.data, table + 4)[0] <= table - start:
        stream.seek(start)
        chunks = lazrs.read_chunk_table(stream, layout)
        if chunks and sum(length for _, length in chunks) <= size:
            return int(max(points for points, _ in chunks))
    raise malformed("the LAZ table of chunks is damaged")
