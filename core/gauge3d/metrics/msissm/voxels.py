"""Normalise a cloud by the reference's box, and voxelise it at the three scales and at the anchors' scale."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import ahead
from gauge3d.geometry.cloud import PointCloud
from gauge3d.spatial.curves import find_runs, morton_key

SCALES = 3
BOX = 1024.0
# Cell sizes 2, 4 and 8 for the scales and 32 for the anchors, as doublings of the first.
_LEVELS = (0, 1, 2, 4)
# A stray point is brought within 64 boxes of the reference, where it is still far from every anchor.
_FARTHEST = 2.0**16
# Cell numbers count from here, so that in and around the box the keys differ in their low 30 bits alone.
_FIRST_CELL = 2.0**16 + 256
# Coordinates are summed as integers, in these steps, so that the order of the points cannot matter.
_STEPS_PER_UNIT = 2.0**24


class Frame(NamedTuple):
    """The reference's lower corner and longest side."""

    x: float
    y: float
    z: float
    side: float


class Voxels(NamedTuple):
    """The voxels of the three scales and, for a reference, of the anchors' scale; each in Morton order."""

    points: Array  # (n, 3) float32 centroids
    colors: Array  # (n, 3) uint8
    keys: Array  # (n,)
    starts: list[int]  # where each scale begins, and the end


def frame_of(reference: PointCloud) -> Frame:
    x, y, z = reference.low.tolist()
    return Frame(x, y, z, reference.longest_side or 1.0)


def voxelise(device: Device, points: Array, colors: Array, frame: Frame, with_anchors: bool) -> Voxels:
    count = len(points)
    normalised, keys = device.empty((count, 3), np.float32), device.empty(count, np.int64)
    device.launch(_normalise, device.packets(count), points, frame, normalised, keys)
    keys, order = device.sort(keys)

    runs = find_runs(device, keys, _LEVELS[:1])
    cells = len(runs) - 1
    sums, cell_keys = device.empty((cells, 7), np.int64), device.empty(cells, np.int64)
    device.launch(_sum_cells, cells, runs, order, keys, normalised, colors, sums, cell_keys)
    del normalised, keys, order

    levels = _LEVELS if with_anchors else _LEVELS[:SCALES]
    runs = find_runs(device, cell_keys, levels)
    count = len(runs) - 1
    arrays = device.empty((count, 3), np.float32), device.empty((count, 3), np.uint8), device.empty(count, np.int64)
    starts = device.empty(len(levels), np.int64)
    device.launch(_average_voxels, count, runs, sums, cell_keys, *arrays, starts)
    return Voxels(*arrays, [*device.download(starts).tolist(), count])


@inline
def _place(coordinate: Value, low: float, side: float) -> Value:
    placed = lanes.f32(lanes.f64(coordinate) - low) / lanes.f32(side) * lanes.f32(BOX)
    return lanes.minimum(lanes.maximum(placed, lanes.f32(-_FARTHEST)), lanes.f32(_FARTHEST))


@inline
def _cell(placed: Value) -> Value:
    return lanes.i64(lanes.f64(placed) * 0.5 + _FIRST_CELL)


@kernel(grain=4096)
def _normalise(packet: int, points: Array, frame: Frame, normalised: Array, keys: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(points) - 1)
    x = _place(points[i, 0], frame.x, frame.side)
    y = _place(points[i, 1], frame.y, frame.side)
    z = _place(points[i, 2], frame.z, frame.side)
    normalised[i, 0], normalised[i, 1], normalised[i, 2] = x, y, z
    keys[i] = morton_key(_cell(x), _cell(y), _cell(z))


@kernel(grain=8192)
def _sum_cells(
    cell: int, runs: Array, order: Array, keys: Array, points: Array, colors: Array, sums: Array, cell_keys: Array
) -> None:
    """The sums of x, y, z, red, green and blue in one cell of the finest grid, and its number of points."""
    totals = lanes.shared(6, np.int64)
    for column in range(6):
        totals[column] = 0
    for position in range(runs[cell], runs[cell + 1]):
        i, coming = order[position], order[ahead(position, len(order))]
        lanes.prefetch(points, coming)
        lanes.prefetch(colors, coming)
        for axis in range(3):
            totals[axis] += lanes.i64(points[i, axis] * lanes.f32(_STEPS_PER_UNIT))
            totals[axis + 3] += lanes.i64(colors[i, axis])
    for column in range(6):
        sums[cell, column] = totals[column]
    sums[cell, 6] = runs[cell + 1] - runs[cell]
    cell_keys[cell] = keys[runs[cell]]


@kernel(grain=4096)
def _average_voxels(
    voxel: int, runs: Array, sums: Array, cell_keys: Array, points: Array, colors: Array, keys: Array, starts: Array
) -> None:
    layer = 0
    for later in range(1, len(_LEVELS)):
        layer += lanes.i64(runs[voxel] >= later * len(sums))
    start, stop = runs[voxel] - layer * len(sums), runs[voxel + 1] - layer * len(sums)
    totals = lanes.shared(7, np.int64)
    for column in range(7):
        totals[column] = 0
    for cell in range(start, stop):
        for column in range(7):
            totals[column] += sums[cell, column]
    count = lanes.f64(totals[6])
    for axis in range(3):
        # The authors divide a float32 sum. On flat content, the rounding noise of that shows in the curvatures.
        points[voxel, axis] = lanes.f32(lanes.f64(totals[axis]) / _STEPS_PER_UNIT) / lanes.f32(count)
        colors[voxel, axis] = lanes.i64(lanes.f64(totals[axis + 3]) / count)
    keys[voxel] = cell_keys[start]
    if start == 0:
        starts[layer] = voxel
