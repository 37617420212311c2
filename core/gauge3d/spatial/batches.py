"""Sort and index a batch of clouds of unequal length, each along a curve of its own, in the same few launches."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute
from gauge3d.compute.math.vec3 import Vec, pick, row, set_row
from gauge3d.compute.memory import once
from gauge3d.spatial.crowding import differ_within_cells, sort_within_cells
from gauge3d.spatial.forest import Forest, build_forest, locate
from gauge3d.spatial.index import Grid, curve_key, shares_cell
from gauge3d.spatial.nearest import Tags, hashed_tags
from gauge3d.spatial.neighborhoods import estimate_normal
from gauge3d.spatial.shortlists import SMALL_TREE, Queries, has_queries, packet_queries

_LARGEST = 1e149  # A larger coordinate counts as not finite, since squared distances would come close to overflowing.
_ROWS_PER_BOX = 256


class Grids(NamedTuple):
    """The cells of each cloud's curve."""

    frames: Array  # (clouds, 4) a corner, and the cells to a unit of length
    finite: Array  # (clouds,) whether all its points are finite. If not, they are all taken to be at the origin.
    bits: int


class Trees(NamedTuple):
    """A tree for each cloud."""

    forest: Forest
    rows: Array  # Each point's row in its own cloud.
    grids: Grids


class SortedBatch:
    """The first `lengths[i]` rows of each cloud i of a (clouds, rows, 3) array. Some cloud must have a point.

    A GPU is waited for only if some cloud has more than `SMALL_TREE` points.
    """

    def __init__(self, device: Device, padded: Array, lengths: Sequence[int]) -> None:
        self.device, self.shape, self.longest = device, tuple(padded.shape[:2]), max(lengths)
        self._starts = [0, *accumulate(lengths)]
        clouds, count = len(lengths), self._starts[-1]
        self.queries = queries = Queries(
            device.empty((count, 3), np.float64), device.upload(np.array(self._starts)), device.packets(self.longest)
        )
        bits = max((63 - count.bit_length() - (clouds - 1).bit_length()) // 3, 1)  # Few enough to sort in one pass.
        self.grids = Grids(device.empty((clouds, 4), np.float64), device.empty(clouds, np.bool_), bits)
        boxes = device.empty((clouds, -(-self.longest // _ROWS_PER_BOX), 6), np.float64)
        device.launch(_bound_rows, clouds * boxes.shape[1], padded, queries.starts, boxes)
        device.launch(_lay_grids, clouds, boxes, self.grids)
        keys = device.empty(count, np.int64)
        device.launch(_key_rows, clouds * queries.packets, padded, queries, self.grids, keys)
        self._keys, order = device.sort(keys)
        self.rows, crowded = device.empty(count, np.int64), device.empty(count, np.bool_)
        device.launch(_gather_rows, count, padded, self._keys, order, self.grids, queries, self.rows, crowded)
        self._crowded = device.nonzero(crowded) if self.longest > SMALL_TREE else order[:0]
        if len(self._crowded) and differ_within_cells(device, queries.points, self._keys, self._crowded):
            sort_within_cells(device, queries.points, self.rows, self._keys, self._crowded, bits, padded.itemsize == 4)

    def trees(self, k: int) -> Trees:
        """For finding the `k` nearest. Of points in one place, all but the first `k` may be left out."""
        trees: Trees = self._trees(k if len(self._crowded) else 1)
        return trees

    @once
    def _trees(self, copies: int) -> Trees:
        device, points, keys, rows, starts = self.device, self.queries.points, self._keys, self.rows, self._starts
        if len(self._crowded):
            later = self._crowded[self._crowded >= copies]
            same = (keys[later] == keys[later - copies]) & (points[later] == points[later - copies]).all(1)
            if len(surplus := later[same]):
                flags = ~device.zeros(len(keys) + 1, np.bool_)  # The first is not a point's. It begins the counts.
                flags[surplus + 1] = False
                kept = device.nonzero(flags[1:])
                points, keys, rows = (device.take(array, kept) for array in (points, keys, rows))
                starts = (flags.cumsum(0)[self.queries.starts] - 1).tolist()
        return Trees(build_forest(device, points, keys, starts, np.float64), rows, self.grids)

    @once
    def normals(self) -> Array:
        """(clouds, rows, 3) float32, estimated as `IndexedPoints.normals` are. Each cloud needs that many points."""
        device, trees = self.device, self.trees(1)
        vectors, tags = device.zeros((*self.shape, 3), np.float32), hashed_tags(device, trees.forest.points)
        device.launch(
            _estimate_normals, self.shape[0] * self.queries.packets, self.queries, self.rows, trees, tags, vectors
        )
        return vectors


@inline
def _key(grids: Grids, cloud: int, point: Vec) -> Value:
    x, y, z = row(grids.frames, cloud)
    grid = Grid(x, y, z, grids.frames[cloud, 3], grids.bits)
    return cloud << 3 * grids.bits | curve_key(grid, point[0], point[1], point[2])


@inline
def near_packet(trees: Trees, tree: int, query: Vec) -> Value:
    """A point of a tree, which must not be empty, at which to begin a packet's walk."""
    middle = lanes.WIDTH >> 1
    point = lanes.of_lane(query[0], middle), lanes.of_lane(query[1], middle), lanes.of_lane(query[2], middle)
    return lanes.i64(locate(trees.forest, tree, _key(trees.grids, tree, point)))


@inline
def _point(padded: Array, grids: Grids, cloud: int, i: Value) -> Vec:
    x, y, z = lanes.f64(padded[cloud, i, 0]), lanes.f64(padded[cloud, i, 1]), lanes.f64(padded[cloud, i, 2])
    return pick(grids.finite[cloud], (x + 0.0, y + 0.0, z + 0.0), (0.0, 0.0, 0.0))  # -0 becomes 0.


@kernel(grain=256)
def _bound_rows(item: int, padded: Array, starts: Array, boxes: Array) -> None:
    """The box of a few rows. It reaches to infinity if they are not all finite."""
    cloud, part = item // boxes.shape[1], item % boxes.shape[1]
    for axis in range(3):
        low, high, finite = np.inf, -np.inf, True
        for i in range(part * _ROWS_PER_BOX, min((part + 1) * _ROWS_PER_BOX, starts[cloud + 1] - starts[cloud])):
            coordinate = lanes.f64(padded[cloud, i, axis])
            low, high = lanes.minimum(low, coordinate), lanes.maximum(high, coordinate)
            finite &= absolute(coordinate) <= _LARGEST
        boxes[cloud, part, axis], boxes[cloud, part, axis + 3] = (low, high) if finite else (-np.inf, np.inf)


@kernel(grain=256)
def _lay_grids(cloud: int, boxes: Array, grids: Grids) -> None:
    side = 1e-200
    for axis in range(3):
        low, high = np.inf, -np.inf
        for part in range(boxes.shape[1]):
            low, high = lanes.minimum(low, boxes[cloud, part, axis]), lanes.maximum(high, boxes[cloud, part, axis + 3])
        grids.frames[cloud, axis], side = low if absolute(low) <= _LARGEST else 0.0, lanes.maximum(side, high - low)
    exponent = (lanes.bits_of_f64(lanes.minimum(side, 4 * _LARGEST)) >> 52) - 1022
    grids.frames[cloud, 3] = lanes.f64_of_bits(1023 + grids.bits - exponent << 52)  # Cells line up with voxels.
    grids.finite[cloud] = side < np.inf


@kernel(grain=4096)
def _key_rows(item: int, padded: Array, queries: Queries, grids: Grids, keys: Array) -> None:
    cloud, packet = item // queries.packets, item % queries.packets
    if has_queries(queries, cloud, packet):
        i = packet_queries(queries, cloud, packet)
        keys[i] = _key(grids, cloud, _point(padded, grids, cloud, i - queries.starts[cloud]))


@kernel(grain=32768)
def _gather_rows(
    i: int, padded: Array, keys: Array, order: Array, grids: Grids, queries: Queries, rows: Array, crowded: Array
) -> None:
    cloud = keys[i] >> 3 * grids.bits
    rows[i] = order[i] - queries.starts[cloud]
    set_row(queries.points, i, _point(padded, grids, cloud, rows[i]))
    crowded[i] = shares_cell(keys, i)


@kernel(grain=128)
def _estimate_normals(item: int, queries: Queries, rows: Array, trees: Trees, tags: Tags, vectors: Array) -> None:
    cloud, packet = item // queries.packets, item % queries.packets
    if has_queries(queries, cloud, packet):
        i = packet_queries(queries, cloud, packet)
        position = row(queries.points, i)
        normal = estimate_normal(trees.forest, cloud, position, near_packet(trees, cloud, position), tags)
        for axis in range(3):
            vectors[cloud, rows[i], axis] = normal[axis]
