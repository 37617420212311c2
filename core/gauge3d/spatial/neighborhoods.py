"""Neighbourhoods as checked host calls: nearest points for any k, and the local frames that they span."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.vec3 import Vec, row, set_row
from gauge3d.compute.memory import once
from gauge3d.errors import InputError
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.frames import FRAME, MOMENTS, fit_frame
from gauge3d.spatial.index import Index, Sorted, build_index, distinct_runs, walk_starts
from gauge3d.spatial.nearest import Tags, find_along, find_nearest, hashed_tags
from gauge3d.spatial.walk import STACK, walk_from

NORMAL_NEIGHBORS = 16
_USUAL_MOST = 32  # One tree serves all the searches for up to so many neighbours.
# The search is compiled for lists of these lengths. More neighbours than the last are found in several walks.
_LENGTHS = (4, 8, 16, 32, 64, 96, 128)
_LENGTH = _LENGTHS[0]  # Each compiled search has its own value.


class Frames(NamedTuple):
    """The principal axes of each point's neighbours, from the least spread, which is the normal, to the most."""

    axes: Array  # (n, 3, 3) float64: a unit vector in each row, of arbitrary sign
    variances: Array  # (n, 3) float64: along each axis


class IndexedPoints:
    """Points in the index's order, which depends on their coordinates alone. `order` tells where each one was.

    Here a point's number is its position in `points`. `Subject` has the same calls with numbers in file order.
    """

    def __init__(self, device: Device, ordered: Sorted) -> None:
        self.device, self._sorted = device, ordered
        self.points, self.order, self.may_repeat = ordered.points, ordered.order, ordered.may_repeat

    def index(self, most: int = 0) -> Index:
        """The tree, for kernels that walk it. For searches of at `most` so many, it hides surplus duplicates."""
        return self._index(max(most, _USUAL_MOST) if most and self.may_repeat else 0)

    @once
    def _index(self, most: int) -> Index:
        return build_index(self.device, self.points, self._sorted.keys, self._sorted.grid, most=most)

    def distinct(self) -> tuple["IndexedPoints", Array]:
        """The first of each run of equal points; and where the runs begin and end, or nothing if no two are equal."""
        merged: tuple[IndexedPoints, Array] | None = self._merged() if self.may_repeat else None
        return merged or (self, self.device.empty(0, np.int64))

    @once
    def _merged(self) -> "tuple[IndexedPoints, Array] | None":
        runs = distinct_runs(self.device, self.points)
        if len(runs) > len(self.points):
            return None
        points, keys, order = (self.device.take(array, runs[:-1]) for array in self._sorted[:3])
        return IndexedPoints(self.device, Sorted(points, keys, order, self._sorted.grid, False)), runs

    def nearest(self, queries: Array, k: int) -> Array:
        """(queries, k) int64: the nearest points to each of some float64 `queries`, nearest first.

        Distances are compared as float32, and a hash of the coordinates settles ties. The search is fastest if queries
        that follow one another are close together.
        """
        if not (isinstance(k, int | np.integer) and k > 0):
            raise InputError(f"the number of neighbours must be a positive whole number, not {k!r}", "invalid_option")
        if k > len(self.points):
            raise InputError(f"{k} neighbours are needed, but it has only {len(self.points)} points", "cloud_too_small")
        device, index = self.device, self.index(k)
        search = _list_nearest.with_constants(_LENGTH=next((size for size in _LENGTHS if size >= k), _LENGTHS[-1]))
        lists, starts = device.empty((len(queries), k), np.int64), walk_starts(device, queries, index)
        device.launch(search, len(starts), queries, index.forest, starts, hashed_tags(device, self.points), lists)
        return lists

    @once
    def neighbors(self, k: int) -> Array:
        """(n, k): each point's nearest, beginning with itself or an equal point."""
        return self.nearest(self.points, k)

    @once
    def frames(self, k: int) -> Frames:
        """Of each point's `k` nearest."""
        device, count = self.device, len(self.points)
        frames = Frames(device.empty((count, 3, 3), np.float64), device.empty((count, 3), np.float64))
        device.launch(_fit_frames, device.packets(count), self.points, self.neighbors(k).reshape(-1), frames)
        return frames

    @once
    def normals(self) -> Array:
        """(n, 3) float32: the first axis of `frames(NORMAL_NEIGHBORS)`, without the memory for the lists."""
        device = self.device
        vectors, tags = device.empty((len(self.points), 3), np.float32), hashed_tags(device, self.points)
        device.launch(
            _estimate_normals, device.packets(len(vectors)), self.index(NORMAL_NEIGHBORS).forest, tags, vectors
        )
        return vectors


@kernel(grain=64)
def _list_nearest(packet: int, queries: Array, forest: Forest, starts: Array, tags: Tags, lists: Array) -> None:
    query = lanes.minimum(lanes.ids(packet), len(queries) - 1)
    position, nearest, last = row(queries, query), lanes.local(_LENGTH, np.int64), lanes.i64(-1)
    for done in range(0, lists.shape[1], _LENGTH):
        walk = walk_from(forest, 0, starts[packet], lanes.shared(STACK, np.int64))
        last = find_along(forest, 0, position, walk, 1 << 62, _LENGTH, tags, nearest, last)[0]
        for rank in range(_LENGTH):
            if done + rank < lists.shape[1]:
                lists[query, done + rank] = nearest[rank]


@kernel(grain=256)
def _fit_frames(packet: int, points: Array, neighbors: Array, frames: Frames) -> None:
    i, k = lanes.minimum(lanes.ids(packet), len(points) - 1), len(neighbors) // len(points)
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    fit_frame(points, row(points, i), neighbors, i * k, k, moments, frame)
    for axis in range(3):
        frames.variances[i, axis] = lanes.maximum(moments[axis] / k, 0.0)
        for component in range(3):
            frames.axes[i, axis, component] = frame[3 * axis + component]


@kernel(grain=128)
def _estimate_normals(packet: int, forest: Forest, tags: Tags, vectors: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(forest.points) - 1)
    set_row(vectors, i, estimate_normal(forest, 0, row(forest.points, i), lanes.first(i), tags))


@inline
def estimate_normal(forest: Forest, tree: int, position: Vec, near: int, tags: Tags) -> Vec:
    nearest = lanes.local(NORMAL_NEIGHBORS, np.int64)
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    find_nearest(forest, tree, position, near, NORMAL_NEIGHBORS, tags, nearest)
    listed = lanes.local(NORMAL_NEIGHBORS, np.int64)
    for rank in range(NORMAL_NEIGHBORS):  # With this copy for `fit_frame` to loop over, a GPU searches in registers.
        listed[rank] = nearest[rank]
    fit_frame(forest.points, position, listed, 0, NORMAL_NEIGHBORS, moments, frame)
    return frame[0], frame[1], frame[2]
