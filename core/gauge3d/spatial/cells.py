"""Place a cloud in the reference's box, and sum its points and colours in the cells of a fine grid.

The cells are in Morton order, so those of any coarser grid are runs of them.
"""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import ahead
from gauge3d.geometry.cloud import PointCloud
from gauge3d.spatial.curves import find_runs, morton_key

BOX = 1024.0  # The length that the reference's longest side is given. A cell's is 2.
# A stray point is brought within 64 boxes of the reference, where it is still far from all the rest.
_FARTHEST = 2.0**16
# Cell numbers count from here, so that in and around the box the keys differ in their low 30 bits alone.
_FIRST_CELL = 2.0**16 + 256
# Coordinates are summed as integers, in these steps, so that the order of the points cannot matter.
STEPS_PER_UNIT = 2.0**24


class Frame(NamedTuple):
    """The reference's lower corner and longest side."""

    x: float
    y: float
    z: float
    side: float


class Cells(NamedTuple):
    sums: Array  # (n, 7) int64: x, y and z in steps; red, green and blue, or zeros; and the number of points
    keys: Array  # (n,)


def frame_of(reference: PointCloud) -> Frame:
    x, y, z = reference.low.tolist()
    return Frame(x, y, z, reference.longest_side or 1.0)


def sum_cells(device: Device, points: Array, colors: Array, frame: Frame) -> Cells:
    """`colors` may have no rows."""
    count = len(points)
    normalised, keys = device.empty((count, 3), np.float32), device.empty(count, np.int64)
    device.launch(_normalise, device.packets(count), points, frame, normalised, keys)
    keys, order = device.sort(keys)
    runs = find_runs(device, keys)
    cells = Cells(device.empty((len(runs) - 1, 7), np.int64), device.empty(len(runs) - 1, np.int64))
    device.launch(_sum_cells, len(runs) - 1, runs, order, keys, normalised, colors, *cells)
    return cells


def coarsened(device: Device, cells: Cells, level: int) -> Cells:
    """The cells of the grid that is 2^level times coarser than the finest. Each has the key of the first within it."""
    runs = find_runs(device, cells.keys, level)
    coarse = Cells(device.empty((len(runs) - 1, 7), np.int64), device.empty(len(runs) - 1, np.int64))
    device.launch(_join_cells, len(runs) - 1, runs, cells, coarse)
    return coarse


@kernel(grain=8192)
def _join_cells(cell: int, runs: Array, cells: Cells, coarse: Cells) -> None:
    totals = lanes.shared(7, np.int64)
    add_cells(cells.sums, runs[cell], runs[cell + 1], totals)
    for column in range(7):
        coarse.sums[cell, column] = totals[column]
    coarse.keys[cell] = cells.keys[runs[cell]]


@inline
def add_cells(sums: Array, start: int, stop: int, totals: Array) -> None:
    """Put the sums of a run of cells into seven `totals`."""
    for column in range(7):
        totals[column] = 0
    for cell in range(start, stop):
        for column in range(7):
            totals[column] += sums[cell, column]


@inline
def _place(coordinate: Value, low: float, side: float) -> Value:
    placed = lanes.f32(lanes.f64(coordinate) - low) / lanes.f32(side) * lanes.f32(BOX)
    return lanes.minimum(lanes.maximum(placed, lanes.f32(-_FARTHEST)), lanes.f32(_FARTHEST))


@inline
def _cell(placed: Value) -> Value:
    return lanes.i32(lanes.f64(placed) * 0.5 + _FIRST_CELL)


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
    totals = lanes.shared(6, np.int64)
    for column in range(6):
        totals[column] = 0
    for position in range(runs[cell], runs[cell + 1]):
        i, coming = order[position], order[ahead(position, len(order))]
        lanes.prefetch(points, coming)
        lanes.prefetch(colors, coming)
        for axis in range(3):
            totals[axis] += lanes.i64(points[i, axis] * lanes.f32(STEPS_PER_UNIT))
            totals[axis + 3] += lanes.i64(colors[i, axis]) if len(colors) else 0
    for column in range(6):
        sums[cell, column] = totals[column]
    sums[cell, 6] = runs[cell + 1] - runs[cell]
    cell_keys[cell] = keys[runs[cell]]
