"""LAS and LAZ. laspy reads the header."""

import io
import struct
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.threads import in_chunks, thread_count
from gauge3d.errors import InputError
from gauge3d.formats import laz
from gauge3d.formats.columns import side_by_side
from gauge3d.formats.file import File
from gauge3d.formats.limits import MAX_BYTES, check_held, check_limit, check_points, malformed, truncated
from gauge3d.geometry.cloud import PointCloud
from gauge3d.notes import Note

_SMALLEST_HEADER, _VLR_HEADER = 227, 54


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
        records = laz.decompress(file, header)
    else:
        records = _plain_records(file, header)
    note, withheld = None, _withheld(records, header)
    if withheld.all():
        raise InputError(f"all its {count:,} points are flagged as withheld", "no_points")
    if withheld.any():
        detail = f"left out {withheld.sum():,} of {count:,} points, which are flagged as withheld"
        note, records = Note(code="withheld_points", detail=detail), records[~withheld]
        count = len(records)
    points = np.empty((3, count))

    def scale(start: int, stop: int) -> None:
        for axis, name in enumerate("XYZ"):
            np.multiply(records[name][start:stop], header.scales[axis], out=points[axis, start:stop])
            points[axis, start:stop] += header.offsets[axis]

    in_chunks(scale, count, 1 << 16, thread_count())
    channels = [records[name] for name in ("red", "green", "blue") if name in dtype.names]
    # A point format has these fields whether or not anything filled them.
    colors = side_by_side(channels) if any(channel.any() for channel in channels) else None
    reflectance = records["intensity"] if records["intensity"].any() else None
    return PointCloud(points.T, colors, reflectance=reflectance).add_notes(note)


def _plain_records(file: File, header: Any) -> NDArray[Any]:
    start, count, dtype = header.offset_to_point_data, header.point_count, header.point_format.dtype()
    extended = header.start_of_first_evlr if header.number_of_evlrs else 0
    ends = (extended, header.start_of_waveform_data_packet_record, len(file.content))
    held = (min(end for end in ends if end >= start) - start) // dtype.itemsize
    check_held(count, held)
    if file.content[start + count * dtype.itemsize : start + held * dtype.itemsize].any():  # Zeros are padding.
        raise malformed(f"the LAS header says {count:,} points but the file holds {held:,}")
    check_points(count)
    return np.ndarray(count, dtype, file.content, start)


def _withheld(records: NDArray[Any], header: Any) -> NDArray[np.bool_]:
    """The points that the specification says to treat as deleted. LAS 1.0 has no such flag."""
    if header.point_format.id >= 6:
        return np.asarray(records["classification_flags"] & 4 != 0)
    return np.asarray(records["raw_classification"] & (128 if header.version.minor else 0) != 0)
