"""LAS and LAZ, through laspy."""

import io
import struct

import laspy
import lazrs
import numpy as np

from gauge3d.cloud import PointCloud
from gauge3d.formats.columns import side_by_side
from gauge3d.formats.file import File
from gauge3d.formats.limits import MAX_BYTES, check_held, check_limit, check_points, malformed, truncated

_SMALLEST_HEADER, _VLR_HEADER = 227, 54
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
        records = _decompress(file, start)
        check_held(count, len(records))
    else:
        end = header.start_of_first_evlr if header.number_of_evlrs else len(file.content)
        check_held(count, (min(end, len(file.content)) - start) // dtype.itemsize)
        check_points(count)
        records = np.ndarray(count, dtype, file.content, start)
    points = np.empty((3, count))
    for axis, name in enumerate("XYZ"):
        np.multiply(records[name], header.scales[axis], out=points[axis])
        points[axis] += header.offsets[axis]
    channels = [records[name] for name in ("red", "green", "blue") if name in dtype.names]
    # A point format has these fields whether or not anything filled them.
    colors = side_by_side(channels) if any(channel.any() for channel in channels) else None
    return PointCloud(points.T, colors, reflectance=records["intensity"] if records["intensity"].any() else None)


def _decompress(file: File, start: int) -> np.ndarray:
    check_held(start + 8, len(file.content), "bytes")
    check_held(struct.unpack_from("<q", file.content.data, start)[0] + 8, len(file.content), "bytes or more")
    try:
        with laspy.open(io.BytesIO(file.content.data), read_evlrs=False, decompression_selection=_NEEDED) as reader:
            # In pieces, so that a false count fails before it is allocated for.
            pieces = [piece.array for piece in reader.chunk_iterator(4_000_000)]
    except (laspy.LaspyException, lazrs.LazrsError, ValueError) as error:
        raise malformed(f"the LAZ data is damaged or incomplete: {error}") from None
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
