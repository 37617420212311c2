"""Voxelise a cloud at the three scales and at the anchors' scale."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.spatial.cells import STEPS_PER_UNIT, Cells, coarsened

SCALES = 3
# Cell sizes 2, 4 and 8 for the scales and 32 for the anchors, as doublings of the first.
_LEVELS = (0, 1, 2, 4)


class Voxels(NamedTuple):
    """The voxels of the three scales and, for a reference, of the anchors' scale; each in Morton order."""

    points: Array  # (n, 3) float32 centroids
    colors: Array  # (n, 3) uint8
    keys: Array  # (n,)
    starts: list[int]  # where each scale begins, and the end


def voxelise(device: Device, cells: Cells, with_anchors: bool) -> Voxels:
    grids = [cells]
    for level in _LEVELS[1 : None if with_anchors else SCALES]:
        grids.append(coarsened(device, grids[-1], level))
    starts = list(accumulate((len(grid.keys) for grid in grids), initial=0))
    points, colors = device.empty((starts[-1], 3), np.float32), device.empty((starts[-1], 3), np.uint8)
    for grid, start in zip(grids, starts, strict=False):
        device.launch(_average_cells, len(grid.keys), grid.sums, points[start:], colors[start:])
    return Voxels(points, colors, device.concatenate([grid.keys for grid in grids]), starts)


@kernel(grain=16384)
def _average_cells(cell: int, sums: Array, points: Array, colors: Array) -> None:
    count = lanes.f64(sums[cell, 6])
    share = 1 / count
    for axis in range(3):
        # The authors divide a float32 sum. On flat content, the rounding noise of that shows in the curvatures.
        points[cell, axis] = lanes.f32(lanes.f64(sums[cell, axis]) / STEPS_PER_UNIT) / lanes.f32(count)
        colors[cell, axis] = lanes.i64((sums[cell, axis + 3] + 0.5) * share)  # The half keeps rounding errors out.
