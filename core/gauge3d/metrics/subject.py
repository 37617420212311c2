"""An input that is being scored, with the work on it that metrics share."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array
from gauge3d.compute.memory import once
from gauge3d.errors import InputError
from gauge3d.geometry.base import Box, Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.geometry.strays import Strays
from gauge3d.spatial.cells import Cells, Frame, sum_cells
from gauge3d.spatial.index import Sorted, regathered, sort_points
from gauge3d.spatial.neighborhoods import Frames, IndexedPoints
from gauge3d.surface.grid import Sampling
from gauge3d.surface.ordering import ordered
from gauge3d.surface.painted import Surface
from gauge3d.surface.sampling import Samples, sample_surface

Made = TypeVar("Made")

_LEAST_SIDE = 1e-30  # Below it, float32 loses digits.
_LARGEST_COORDINATE = 1e18  # Beyond it, squared distances overflow float32.

# The cloud that point metrics see in each kind of geometry.
_AS_CLOUD: dict[str, Callable[[Any], PointCloud]] = {
    "cloud": lambda subject: subject.geometry,
    "mesh": lambda subject: subject.samples.cloud,
    "splats": lambda subject: subject.geometry.centres(),
}


class Subject:
    """A geometry on a device. All that derives from it is made on first use and then shared, so never write to it.

    Arrays are the device's, with a row for each point of `cloud`, in its order. `box` is the reference's, if this is
    not the reference.
    """

    def __init__(
        self, geometry: Geometry, device: Device, box: Box | None = None, sampling: Sampling | None = None
    ) -> None:
        self.geometry, self.kind, self.device = geometry, geometry.kind, device
        self.sampling = sampling or Sampling()
        self.box = box or geometry.box()
        self._bulk: Subject | None = None
        self._sorted: Sorted | None = None
        # Weak, so that a prepared reference does not keep what it found in each decode.
        self._nearest: WeakKeyDictionary[Subject, dict[int, Array]] = WeakKeyDictionary()

    @property
    def bulk(self) -> "Subject":
        """The same input without the reference's far strays. Its size is the one that sets scales and peaks."""
        return self._bulk or self

    def leave_out(self, strays: Strays, box: Box | None = None) -> None:
        """Set `bulk`. `box` is that of the reference's bulk, if this is not the reference."""
        self._bulk = Subject(strays.removed_from(self.geometry), self.device, box, self.sampling)

    @property
    def mesh(self) -> Mesh:
        assert isinstance(self.geometry, Mesh)
        return self.geometry

    @property
    @once
    def surface(self) -> Surface:
        """The mesh and its colours on the device, with its faces in an order of their own."""
        return Surface(self.device, ordered(self.mesh), may_repeat=not self.sampling.mmetric)

    @property
    @once
    def samples(self) -> Samples:
        return sample_surface(self.surface, self.surface.bounds if self.sampling.mmetric else self.box, self.sampling)

    @property
    @once
    def cloud(self) -> PointCloud:
        """The cloud itself, samples of the mesh, or the centres of the splats."""
        return _AS_CLOUD[self.kind](self)

    @property
    @once
    def points(self) -> Array:
        return self.device.upload(self.cloud.points)

    @property
    @once
    def colors(self) -> Array:
        assert self.cloud.colors is not None
        return self.device.upload(self.cloud.colors)

    @property
    @once
    def normals(self) -> Array:
        assert self.cloud.normals is not None
        return self.device.upload(self.cloud.normals)

    def indexed(self, rounded: bool = False) -> IndexedPoints:
        """The points in the index's order, with its tree. With `rounded`, they are rounded to float32 first."""
        return self._indexed(rounded or self._is_float32())

    def neighbors(self, k: int) -> Array:
        """(n, k) int64: the numbers of each point's `k` nearest, beginning with itself or an equal point."""
        return self.nearest_in(self, k)

    def nearest_in(self, other: "Subject", k: int = 1) -> Array:
        """(n, k) int64: for each point, the numbers of its `k` nearest in another cloud, nearest first."""
        found = self._nearest.setdefault(other, {})
        if k not in found:
            own, theirs = self._searchable(), other._searchable()
            lists = own.neighbors(k) if other is self else theirs.nearest(own.points, k)
            found[k] = self._in_file_order(self.device.take(theirs.order, lists.reshape(-1)).reshape(-1, k))
        return found[k]

    @once
    def frames(self, k: int) -> Frames:
        """The principal axes of each point's `k` nearest."""
        return Frames(*map(self._in_file_order, self._searchable().frames(k)))

    @once
    def cells(self, frame: Frame) -> Cells:
        """The sums of its points and colours in a fine grid over the reference's `frame`."""
        colors = self.colors if self.cloud.has("colors") else self.device.empty((0, 3), np.uint8)
        return sum_cells(self.device, self.points, colors, frame)

    @once
    def shared(self, make: Callable[["Subject"], Made]) -> Made:
        """`make(self)`, computed once for all the metrics that ask for it."""
        return make(self)

    @once
    def _indexed(self, rounded: bool) -> IndexedPoints:
        device, cloud = self.device, self.cloud
        # Near the origin, float32 is finer than the index's cells, so one sort serves with rounding and without.
        alike = is_near_origin(cloud) and cloud.longest_side > _LEAST_SIDE
        if alike and (other := self._sorted) and not other.may_repeat:
            return IndexedPoints(device, regathered(device, self.points, other, rounded))
        self._sorted = sort_points(device, self.points, cloud.low, cloud.longest_side, rounded, alike)
        return IndexedPoints(device, self._sorted)

    @once
    def _is_float32(self) -> bool:
        """Whether rounding would change nothing, so that one index serves with it and without."""
        points = self.cloud.points
        with np.errstate(over="ignore"):
            return points.dtype == np.float32 or all(
                np.array_equal(part, part.astype(np.float32)) for part in (points[:100], points)
            )

    def _searchable(self) -> IndexedPoints:
        check_range(self.cloud)
        return self.indexed()

    def _in_file_order(self, rows: Array) -> Array:
        return self.device.take(rows, self._places())

    @once
    def _places(self) -> Array:
        """Each point's position in the index's order."""
        places = self.device.empty(len(self.cloud), np.int64)
        places[self.indexed().order] = self.device.upload(np.arange(len(self.cloud)))
        return places


def is_near_origin(cloud: PointCloud) -> bool:
    """Whether float32 resolves its shape, which it does not for a georeferenced cloud."""
    return bool(np.abs([cloud.low, cloud.high]).max() <= 4 * cloud.longest_side)


def check_range(cloud: PointCloud) -> None:
    """For a cloud whose every point counts in a score, however far it strays."""
    if (largest := np.abs([cloud.low, cloud.high]).max()) > _LARGEST_COORDINATE:
        raise InputError(
            f"a coordinate of size {largest:.3g} is over the limit of {_LARGEST_COORDINATE:g}; "
            "if it marks a missing point, remove the point or write it as nan",
            "too_large",
        )
