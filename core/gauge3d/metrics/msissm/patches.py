"""The patch of each anchor at each scale: its nearest voxel points, with their luma, chroma and curvature."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.pivoted import solve_pivoted
from gauge3d.compute.math.vec3 import row, times
from gauge3d.metrics.msissm.voxels import SCALES, Voxels
from gauge3d.spatial.curves import lower_bound
from gauge3d.spatial.forest import Forest, build_forest, locate
from gauge3d.spatial.nearest import find_nearest
from gauge3d.spatial.selection import ANYWHERE, ROOM, ranks, run_of, runs_of, select

PATCH = 30
VALUES = 3
_FIT = 10
_TERMS = 6
_FIT_SYSTEM = _FIT * (_TERMS + 1)
_FIT_NOTES = _TERMS + 1


class Anchors(NamedTuple):
    points: Array
    keys: Array


def anchors_of(voxels: Voxels) -> Anchors:
    start = voxels.starts[SCALES]
    return Anchors(voxels.points[start:] + 0, voxels.keys[start:] + 0)  # Copies, which let the other voxels go.


def find_patches(device: Device, voxels: Voxels, anchors: Anchors) -> Array:
    """Shape (scales * anchors, PATCH, 7), float64: x, y, z, 1, luma, chroma, curvature for each point, nearest first.

    If a scale has too few voxels, the remaining rows are zero.
    """
    forest = build_forest(device, voxels.points, voxels.keys, voxels.starts[: SCALES + 1], np.float32)
    count = len(anchors.points)
    members = device.empty((SCALES * count, PATCH), np.int32)
    used = device.zeros(voxels.starts[SCALES], np.bool_)
    runs = runs_of(device, count)
    device.launch(_find_members, SCALES * runs, runs, forest, anchors, members, used)

    # Patches overlap, but each voxel's curvature is fitted once.
    wanted = device.nonzero(used, most=SCALES * count * PATCH)
    curvatures = device.empty(len(used), np.float64)
    packets = device.packets(min(len(wanted), count * PATCH))
    device.launch(_fit_curvatures, SCALES * packets, packets, forest, wanted, curvatures)

    patches = device.empty((SCALES * count, PATCH, 4 + VALUES), np.float64)
    device.launch(_fill_patches, SCALES * count * PATCH, forest, voxels.colors, curvatures, members, patches)
    return patches


@kernel(grain=1)
def _find_members(item: int, runs: int, forest: Forest, anchors: Anchors, members: Array, used: Array) -> None:
    scale, count = item // runs, len(anchors.points)
    distances, nearest = lanes.shared(ROOM, np.float64), lanes.shared(ROOM, np.int32)
    (start, stop), guess = run_of(item % runs, count), ANYWHERE
    k = min(PATCH, forest.starts[scale + 1] - forest.starts[scale])
    for anchor in range(start, stop):
        position, near = row(anchors.points, anchor), locate(forest, scale, anchors.keys[anchor])
        guess = select(forest, scale, position, near, k, guess, (distances, nearest), True)
        for first in range(0, k, lanes.WIDTH):
            places = ranks(distances, k, first)
            for lane in range(min(lanes.WIDTH, k - first)):
                members[scale * count + anchor, lanes.of_lane(places, lane)] = nearest[first + lane]
                used[nearest[first + lane]] = True


@inline
def _curvature(a: Value, b: Value, c: Value, d: Value, e: Value) -> Value:
    """The authors' formula, which the trained models depend on. It is not the geometric mean curvature."""
    slope = 1.0 + d * d + e * e
    return ((1.0 + d * d) * a + (1.0 + e * e) * b - 4.0 * a * b * c) / (slope * lanes.sqrt(slope))


@kernel(grain=64)
def _fit_curvatures(item: int, packets: int, forest: Forest, wanted: Array, curvatures: Array) -> None:
    """Fit z = a x² + b y² + c xy + d x + e y + f to a voxel's nearest ones, in absolute coordinates."""
    scale, points = item // packets, forest.points
    start = lower_bound(wanted, 0, len(wanted), forest.starts[scale])
    stop = lower_bound(wanted, 0, len(wanted), forest.starts[scale + 1])
    position = start + lanes.ids(item % packets)
    if lanes.first(position) >= stop:
        return
    voxel = wanted[lanes.minimum(position, stop - 1)]
    nearest = lanes.local(_FIT, np.int64)
    find_nearest(forest, scale, row(points, voxel), lanes.first(voxel), _FIT, None, nearest)

    rows = min(_FIT, forest.starts[scale + 1] - forest.starts[scale])
    system, notes = lanes.local(_FIT_SYSTEM, np.float64), lanes.local(_FIT_NOTES, np.float64)
    for i in range(_FIT):
        one = lanes.f64(i < rows)
        u, v, height = times(row(points, nearest[i]), one)
        system[i], system[_FIT + i], system[2 * _FIT + i] = u * u, v * v, u * v
        system[3 * _FIT + i], system[4 * _FIT + i], system[5 * _FIT + i], system[6 * _FIT + i] = u, v, one, height
    solve_pivoted(system, _FIT, _TERMS, 1, rows, notes)
    fit = _TERMS * _FIT
    curvature = _curvature(system[fit], system[fit + 1], system[fit + 2], system[fit + 3], system[fit + 4])
    curvatures[voxel] = lanes.where(rows >= _TERMS, curvature, 0.0)


@kernel(grain=16384)
def _fill_patches(item: int, forest: Forest, colors: Array, curvatures: Array, members: Array, patches: Array) -> None:
    patch, rank = item // PATCH, item % PATCH
    scale = patch * SCALES // len(members)
    if rank >= forest.starts[scale + 1] - forest.starts[scale]:
        for column in range(4 + VALUES):
            patches[patch, rank, column] = 0.0
        return
    voxel = members[patch, rank]
    red, green, blue = lanes.f64(colors[voxel, 0]), lanes.f64(colors[voxel, 1]), lanes.f64(colors[voxel, 2])
    for axis in range(3):
        patches[patch, rank, axis] = forest.points[voxel, axis]
    patches[patch, rank, 3] = 1.0
    patches[patch, rank, 4] = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    patches[patch, rank, 5] = 0.1927 * red - 0.4198 * green + 0.2271 * blue + 128.0
    patches[patch, rank, 6] = curvatures[voxel]
