"""Scenes of Gaussian splats in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.geometry.base import Geometry, checked_array, host_array
from gauge3d.geometry.cloud import PointCloud
from gauge3d.notes import Note

C0 = 0.28209479177387814  # The spherical harmonic of degree 0.
TERMS = (1, 4, 9, 16)  # How many harmonics there are up to each degree.
_ROWS_AT_ONCE = 1 << 16


class Splats(Geometry):
    """Gaussian splats, with the values that a 3DGS PLY stores. The arrays, NumPy or torch, are copied.

    A splat with a value that is not a number is dropped, and counted in `dropped`. An infinite opacity is kept, as is
    the logarithm of a size of 0.

    Args:
        points: (n, 3), the centres.
        scales: (n, 3), the natural logarithms of the standard deviations.
        rotations: (n, 4), quaternions of any length, with w first.
        opacities: (n,) or (n, 1), before the sigmoid.
        harmonics: (n, k, 3), with 1, 4, 9 or 16 coefficients for red, green and blue; or (n, 3) for degree 0.
        camera_lines: what follows `comment camera_position` in each such line of a PLY's header.
        copy: if False, contiguous float32 arrays are kept as they are, and must not change afterwards.
    """

    kind = "splats"
    normals = reflectance = color_note = None

    def __init__(
        self,
        points: Any,
        scales: Any,
        rotations: Any,
        opacities: Any,
        harmonics: Any,
        *,
        camera_lines: Sequence[str] = (),
        copy: bool = True,
    ) -> None:
        points = checked_array("points", points, None, (3,))
        count = len(points)

        def taken(name: str, values: Any, *rows: tuple[int, ...]) -> NDArray[np.float32]:
            """An array whose rows have one of these shapes."""
            shape = _shape(values)
            row = next((row for row in rows if shape[-len(row) - 1 :] == (count, *row)), rows[0])
            with np.errstate(over="ignore"):
                return np.array(checked_array(name, values, count, row), np.float32, order="C", copy=copy or None)

        self.scales, self.rotations = taken("scales", scales, (3,)), taken("rotations", rotations, (4,))
        self.opacities = taken("opacities", opacities, (), (1,)).reshape(count)
        self.harmonics = taken("harmonics", harmonics, *((terms, 3) for terms in TERMS[::-1]), (3,))
        if self.harmonics.ndim == 2:
            self.harmonics = self.harmonics[:, None]
        kept = np.isfinite(points).all(axis=1) & self._are_numbers()
        if not kept.any():
            raise InputError("there are no splats with finite values", "no_points")
        if not kept.all():
            points = points[kept]
            for name in "scales", "rotations", "opacities", "harmonics":
                setattr(self, name, getattr(self, name)[kept])
        centres = PointCloud(points)
        self.points, self.low, self.high = centres.points, centres.low, centres.high
        self.dropped, self.camera_lines = count - len(points), tuple(camera_lines)

    @property
    def degree(self) -> int:
        """The highest degree of its harmonics."""
        return TERMS.index(self.harmonics.shape[1])

    @cached_property
    def colors(self) -> NDArray[np.uint8]:  # type: ignore[override]
        """(n, 3): each splat's colour, averaged over all directions."""
        return np.asarray(np.rint(np.clip(0.5 + C0 * self.harmonics[:, 0], 0, 1) * 255), np.uint8)

    def centres(self) -> PointCloud:
        """The cloud that point metrics see."""
        return PointCloud(self.points, self.colors)

    def has(self, attribute: str) -> bool:
        return attribute in ("splats", "colors")

    def painted(self, colors: NDArray[np.uint8]) -> PointCloud:
        return PointCloud(self.points, colors)

    def notes(self) -> list[Note]:
        detail = f"dropped {self.dropped:,} of {len(self) + self.dropped:,} splats, whose values are not finite"
        return [*([Note(code="dropped_points", detail=detail)] if self.dropped else []), *self._notes]

    def _are_numbers(self) -> NDArray[np.bool_]:
        good = ~np.isnan(self.opacities)
        for start in range(0, len(good), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            for each in self.scales[rows] < np.inf, *map(np.isfinite, (self.rotations[rows], self.harmonics[rows])):
                if not each.all():
                    good[rows] &= each.reshape(len(each), -1).all(axis=1)
        return good


def _shape(values: Any) -> tuple[int, ...]:
    try:
        return tuple(values.shape if hasattr(values, "shape") else host_array(values).shape)
    except ValueError:  # `checked_array` says what is wrong.
        return ()
