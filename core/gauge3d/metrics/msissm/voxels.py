"""Voxelise a cloud at the three scales and at the anchors' scale."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.spatial.cells import STEPS_PER_UNIT, Cells, add_cells
from gauge3d.spatial.curves import find_runs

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
    sums, cell_keys = cells
    levels = _LEVELS if with_anchors else _LEVELS[:SCALES]
    runs = find_runs(device, cell_keys, levels)
    count = len(runs) - 1
    arrays = device.empty((count, 3), np.float32), device.empty((count, 3), np.uint8), device.empty(count, np.int64)
    starts = device.empty(len(levels), np.int64)
    device.launch(_average_voxels, count, runs, sums, cell_keys, *arrays, starts)
    return Voxels(*arrays, [*device.download(starts).tolist(), count])


@kernel(grain=4096)
def _average_voxels(
    voxel: int, runs: Array, sums: Array, cell_keys: Array, points: Array, colors: Array, keys: Array, starts: Array
) -> None:
    layer = 0
    for later in range(1, len(_LEVELS)):
        layer += lanes.i64(runs[voxel] >= later * len(sums))
    start, stop = runs[voxel] - layer * len(sums), runs[voxel + 1] - layer * len(sums)
    totals = lanes.shared(7, np.int64)
    add_cells(sums, start, stop, totals)
    count = lanes.f64(totals[6])
    for axis in range(3):
        # The authors divide a float32 sum. On flat content, the rounding noise of that shows in the curvatures.
        points[voxel, axis] = lanes.f32(lanes.f64(totals[axis]) / STEPS_PER_UNIT) / lanes.f32(count)
        colors[voxel, axis] = lanes.i64(lanes.f64(totals[axis + 3]) / count)
    keys[voxel] = cell_keys[start]
    if start == 0:
        starts[layer] = voxel
