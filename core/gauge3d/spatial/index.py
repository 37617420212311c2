"""Sort a cloud along a Hilbert curve, into an order that does not depend on the order that it came in."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import ahead
from gauge3d.compute.math.vec3 import Vec, row, set_row
from gauge3d.spatial.crowding import differ, differ_within_cells, sort_within_cells
from gauge3d.spatial.curves import hilbert_key
from gauge3d.spatial.forest import Forest, build_forest, locate


class Grid(NamedTuple):
    """The cells that the curve visits: a corner, cells to a unit of length, and the bits of a cell's number."""

    x: float
    y: float
    z: float
    scale: float
    bits: int


class Index(NamedTuple):
    """One tree over float64 points."""

    forest: Forest
    grid: Grid


class Sorted(NamedTuple):
    points: Array  # (n, 3) float64
    keys: Array
    order: Array  # where each point was; equal points are adjacent and keep their order
    grid: Grid
    may_repeat: bool  # false if no two points are equal


def build_index(device: Device, points: Array, keys: Array, grid: Grid, corners: Array = None, most: int = 0) -> Index:
    """Index sorted points, or the edges or triangles between them that `corners` lists in order of their first.

    `most` is as for `build_forest`.
    """
    keys = keys if corners is None else keys[corners[:, 0]]
    return Index(build_forest(device, points, keys, [0, len(keys)], np.float64, corners, most), grid)


def sort_points(
    device: Device, points: Array, low: NDArray[Any], side: float, narrow: bool = False, narrow_keys: bool = False
) -> Sorted:
    """Sort points that mostly lie in the cube of that corner and side. With `narrow`, round them to float32 first.

    With `narrow_keys`, round them only to find their cells, so that `regathered` can share the order.
    """
    count = len(points)
    bits = (63 - count.bit_length()) // 3  # Few enough to sort in one pass.
    scale = 2.0 ** (bits - max(math.frexp(side)[1], -900))  # A power of two, so that cells line up with voxels.
    grid = Grid(float(low[0]), float(low[1]), float(low[2]), scale, bits)
    keys = device.empty(count, np.int64)
    device.launch(_key_points, device.packets(count), points, narrow or narrow_keys, grid, keys)
    keys, order = device.sort(keys)
    ordered, crowded = _gather(device, points, narrow, order, keys)
    crowded = device.nonzero(crowded)
    if len(crowded) and differ_within_cells(device, ordered, keys, crowded):
        # If far outliers have stretched the grid, lay it over the rest. A sample shows at once if they have not.
        if 2 * len(crowded) > count and _extent(ordered, crowded[:: len(crowded) // 100 + 1])[1] < side / 8:
            inner_low, inner_side = _extent(ordered, crowded)
            if inner_side < side / 8:
                del ordered, keys, order
                return sort_points(device, points, inner_low, inner_side, narrow, narrow_keys)
        sort_within_cells(device, ordered, order, keys, crowded, bits, narrow)
    return Sorted(ordered, keys, order, grid, len(crowded) > 0)


def _extent(points: Array, chosen: Array) -> tuple[NDArray[np.float64], float]:
    """The lower corner and the longest side of the box round some of the points."""
    axes = (points[:, axis][chosen] for axis in range(3))
    low, high = np.array([(float(axis.min()), float(axis.max())) for axis in axes]).T
    return low, float((high - low).max())


def regathered(device: Device, points: Array, ordered: Sorted, narrow: bool) -> Sorted:
    """The same points, rounded or not. No two may share a cell, since their order there hangs on the last bits."""
    assert not ordered.may_repeat
    return ordered._replace(points=_gather(device, points, narrow, ordered.order, ordered.keys)[0])


def _gather(device: Device, points: Array, narrow: bool, order: Array, keys: Array) -> tuple[Array, Array]:
    """The points in order, and whether each shares its cell."""
    ordered, crowded = device.empty((len(order), 3), np.float64), device.empty(len(order), np.bool_)
    device.launch(_gather_points, len(order), points, narrow, order, keys, ordered, crowded)
    return ordered, crowded


def index_points(device: Device, points: NDArray[Any]) -> tuple[Index, Array]:
    """Sort and index points in host memory. Also gives where each was."""
    ordered = sort_points(device, device.upload(points), points.min(axis=0), float(np.ptp(points, axis=0).max()))
    return build_index(device, ordered.points, ordered.keys, ordered.grid), ordered.order


def walk_starts(device: Device, queries: Array, index: Index) -> Array:
    """For each packet of queries, a point at which to begin its walk."""
    starts = device.empty(device.packets(len(queries)), np.int64)
    device.launch(_find_starts, device.packets(len(starts)), queries, index, starts)
    return starts


def distinct_runs(device: Device, points: Array) -> Array:
    """Where each run of equal points begins among sorted ones, and where the last ends."""
    flags = device.empty(len(points) + 1, np.bool_)
    device.launch(_flag_distinct, len(flags), points, flags)
    return device.nonzero(flags)


@inline
def _cell(position: Value, cells: float) -> Value:
    return lanes.i32(lanes.minimum(lanes.maximum(position, 0.0), cells - 1.0))


@inline
def curve_key(grid: Grid, x: Value, y: Value, z: Value) -> Value:
    """Points far outside the grid come last, so that they swell the boxes of few leaves."""
    x, y, z = (x - grid.x) * grid.scale, (y - grid.y) * grid.scale, (z - grid.z) * grid.scale
    cells = lanes.f64(1 << grid.bits)
    far = (lanes.minimum(lanes.minimum(x, y), z) < -cells) | (lanes.maximum(lanes.maximum(x, y), z) > 2.0 * cells)
    key = hilbert_key(_cell(x, cells), _cell(y, cells), _cell(z, cells), grid.bits)
    return lanes.where(far, (1 << 3 * grid.bits) - 1, key)


@inline
def start_near(index: Index, position: Vec) -> Value:
    """A point at which to begin a walk for this position."""
    return locate(index.forest, 0, curve_key(index.grid, position[0], position[1], position[2]))


@kernel(grain=512)
def _find_starts(packet: int, queries: Array, index: Index, starts: Array) -> None:
    item = lanes.minimum(lanes.ids(packet), len(starts) - 1)
    middle = lanes.minimum(item * lanes.WIDTH + (lanes.WIDTH >> 1), len(queries) - 1)
    starts[item] = start_near(index, row(queries, middle))


@inline
def _widen(coordinate: Value, narrow: bool) -> Value:
    return lanes.where(narrow, lanes.f64(lanes.f32(coordinate)), lanes.f64(coordinate)) + 0.0  # -0 becomes 0.


@kernel(grain=4096)
def _key_points(packet: int, points: Array, narrow: bool, grid: Grid, keys: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(points) - 1)
    keys[i] = curve_key(grid, _widen(points[i, 0], narrow), _widen(points[i, 1], narrow), _widen(points[i, 2], narrow))


@kernel(grain=32768)
def _gather_points(i: int, points: Array, narrow: bool, order: Array, keys: Array, out: Array, crowded: Array) -> None:
    lanes.prefetch(points, order[ahead(i, len(order))])
    x, y, z = row(points, order[i])
    set_row(out, i, (_widen(x, narrow), _widen(y, narrow), _widen(z, narrow)))
    crowded[i] = shares_cell(keys, i)


@inline
def shares_cell(keys: Array, i: int) -> Value:
    before, after = max(i - 1, 0), min(i + 1, len(keys) - 1)
    return ((before < i) & (keys[i] == keys[before])) | ((i < after) & (keys[i] == keys[after]))


@kernel(grain=65536)
def _flag_distinct(i: int, points: Array, flags: Array) -> None:
    flags[i] = i == 0 or i == len(points) or differ(points, i, i - 1)
