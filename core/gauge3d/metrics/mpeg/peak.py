"""The peak of the geometry PSNRs."""

import math

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.errors import InputError
from gauge3d.metrics.subject import Subject, check_range
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.nearest import find_nearest

# Whole coordinates beyond this, or negative ones, are not counted from the corner of a voxel grid.
_LARGEST_GRID = 2**21
# pc_error takes points this close for one.
_COINCIDENT = 1e-10


def default_peak(reference: Subject) -> tuple[float, str]:
    """2^bits - 1 for a voxelised reference and the box diagonal for any other, with which of the two it is.

    A mesh sequence's box, where one is given, sets the peak as V-DMC's test conditions do.
    """
    if reference.kind == "mesh":
        if box := reference.sampling.box:
            return float((box.high - box.low).max()), "box's longest side"
        if reference.sampling.mmetric:
            return reference.cloud.box().diagonal, "samples' diagonal"
        return reference.box.diagonal, "box diagonal"
    cloud, device = reference.cloud, reference.device
    check_range(cloud)
    if cloud.longest_side == 0:
        raise InputError("all its points are in one place, so it has no size to take a peak from; give `peak`")
    fractional = device.zeros(1, np.bool_)
    device.launch(_find_fraction, len(cloud), reference.points, fractional)
    if device.download(fractional)[0]:
        return reference.box.diagonal, "box diagonal"
    on_grid = cloud.low.min() >= 0 and cloud.high.max() < _LARGEST_GRID
    return 2.0 ** int(cloud.high.max() if on_grid else cloud.longest_side).bit_length() - 1, "bit depth"


@kernel(grain=65536)
def _find_fraction(i: int, points: Array, found: Array) -> None:
    for axis in range(3):
        if lanes.f64(lanes.i64(points[i, axis])) != points[i, axis] and not found[0]:
            found[0] = True


def spacing_range(device: Device, forest: Forest) -> tuple[float, float]:
    """The least and greatest distance from a point to its nearest other one. The latter is pc_error's default peak."""
    squared = device.empty(len(forest.points), np.float64)
    device.launch(_spacings, device.packets(len(squared)), forest, squared)
    apart = squared[squared > _COINCIDENT]
    if len(apart) == 0:
        raise InputError("no point stands apart from the others, so there is no spacing to take a peak from")
    return math.sqrt(apart.min()), math.sqrt(apart.max())


@kernel(grain=256)
def _spacings(packet: int, forest: Forest, squared: Array) -> None:
    points = forest.points
    i = lanes.minimum(lanes.ids(packet), len(points) - 1)
    position, nearest = row(points, i), lanes.local(2, np.int64)
    find_nearest(forest, 0, position, lanes.first(i), 2, None, nearest)
    offset = minus(position, row(points, nearest[1]))
    squared[i] = dot(offset, offset)
