"""Point clouds in memory."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.threads import in_chunks, thread_count
from gauge3d.errors import InputError
from gauge3d.geometry.base import Geometry, checked_array
from gauge3d.geometry.colors import to_8_bit
from gauge3d.notes import Note

_ROWS_PER_THREAD = 1 << 16
_WIDE = 256  # Points to a row when reducing, which lets NumPy use SIMD.


class PointCloud(Geometry):
    """Points, with optional attributes for each. The arrays, NumPy or torch, are copied.

    Args:
        points: (n, 3). Points with a coordinate that is not finite are dropped, and counted in `dropped`.
        colors: (n, 3) RGB, from 0 to 1, 255 or 65535, as the bulk of the values tells. They are kept as 8 bit, and a
            slight overshoot is clipped with a note.
        normals: (n, 3), used as they are.
        reflectance: (n,). Its metric needs whole numbers from 0 to 65535.
        color_note: why colours that the file declares are not here.
    """

    kind = "cloud"

    def __init__(
        self,
        points: Any,
        colors: Any = None,
        normals: Any = None,
        reflectance: Any = None,
        color_note: str | None = None,
    ) -> None:
        points = checked_array("points", points, None, (3,))
        count = len(points)
        exact_in_float32 = np.can_cast(points.dtype, np.float32)
        self.points = _copy(points, np.float32 if exact_in_float32 else np.float64)
        colors = None if colors is None else checked_array("colors", colors, count, (3,))
        self.normals = None if normals is None else _copy(checked_array("normals", normals, count, (3,)), np.float32)
        self.reflectance = None if reflectance is None else checked_array("reflectance", reflectance, count, ()).copy()
        self.low, self.high = _bounds(self.points)
        if not np.isfinite([self.low, self.high]).all():
            kept = np.isfinite(self.points).all(axis=1)
            self._keep(kept)
            colors = None if colors is None else colors[kept]  # Those of dropped points are often NaN too.
        self.colors = None if colors is None else self._in_8_bits(colors)
        self.dropped, self.color_note = count - len(self.points), color_note

    def notes(self) -> list[Note]:
        return super().notes() + ([Note(code="missing_colors", detail=self.color_note)] if self.color_note else [])

    def has(self, attribute: str) -> bool:
        if attribute == "normals":  # Some programs write zeros where they have none. Real ones show in the first rows.
            return self.normals is not None and any(map(_has_direction, (self.normals[:100], self.normals)))
        return getattr(self, attribute, None) is not None

    def painted(self, colors: NDArray[np.uint8]) -> Self:
        return type(self)(self.points, colors)

    def _in_8_bits(self, colors: NDArray[Any]) -> NDArray[np.uint8]:
        narrowest = np.float32 if colors.dtype.kind == "f" else np.uint8
        colors = _copy(colors, np.promote_types(colors.dtype, narrowest).type)
        if colors.dtype != np.uint8:
            colors, note = to_8_bit(colors)
            self.add_notes(note)
        return colors

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        for name in ("points", "normals", "reflectance"):
            if getattr(self, name) is not None:
                setattr(self, name, getattr(self, name)[kept])
        self.low, self.high = _bounds(self.points)


def _has_direction(normals: NDArray[np.float32]) -> bool:
    return bool((np.isfinite(normals) & (normals != 0)).any())


def _copy(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """A contiguous copy. NumPy is slow over short rows, so they move whole or column by column."""
    copy: NDArray[Any] = np.empty(array.shape, dtype)

    def copy_rows(start: int, stop: int) -> None:
        source, target = array[start:stop], copy[start:stop]
        if source.flags.c_contiguous:
            target[...] = source
        elif source.dtype == dtype and source.strides[1] == source.itemsize > 1:
            target.view(f"V{3 * source.itemsize}")[...] = source.view(f"V{3 * source.itemsize}")
        else:
            for column in range(3):
                target[:, column] = source[:, column]

    in_chunks(copy_rows, len(array), _ROWS_PER_THREAD, thread_count())
    return copy


def _bounds(points: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if len(points) == 0:
        raise InputError("there are no points with finite coordinates", "no_points")
    whole = len(points) - len(points) % _WIDE
    rows, extremes = points[:whole].reshape(-1, 3 * _WIDE), [points[whole:]]

    def reduce_rows(start: int, stop: int) -> None:
        extremes.extend(each(rows[start:stop], axis=0).reshape(-1, 3) for each in (np.min, np.max))

    in_chunks(reduce_rows, len(rows), _ROWS_PER_THREAD // _WIDE, thread_count())
    axes = np.concatenate(extremes).T.astype(np.float64, order="C") + 0.0  # -0 becomes 0, whichever thread came first.
    return axes.min(axis=1), axes.max(axis=1)
