"""The k nearest points in a forest, by distances rounded to float32."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.spatial.forest import Forest, next_leaf, start_walk

# A candidate is one integer: the bits of its squared distance above its tag. This one is as far as float32 goes.
_NOBODY = 0x7F7FFFFE << 32
_SHORT = 16  # A CPU inserts into a list of up to this length faster than it could guess whether it need to.
_MIXER = 0x2545F491


class Tags(NamedTuple):
    """For each point, 32 bits that decide its ties: a hash, and below it, under `mask`, the point's position."""

    values: Array
    mask: int


def hashed_tags(device: Device, points: Array) -> Tags:
    """Tags that break ties by a hash of the coordinates, and so favour no direction."""
    tags = Tags(device.empty(len(points), np.int64), (1 << len(points).bit_length()) - 1)
    device.launch(_hash_points, len(points), points, tags)
    return tags


@kernel(grain=32768)
def _hash_points(i: int, points: Array, tags: Tags) -> None:
    mixed = 0
    for axis in range(3):
        mixed ^= lanes.bits_of_f32(points[i, axis]) & 0xFFFFFFFF
        for _ in range(2):
            mixed = (mixed ^ mixed >> 16) * _MIXER & 0xFFFFFFFF
    tags.values[i] = mixed & ~tags.mask | i


@inline
def find_nearest(
    forest: Forest,
    tree: int,
    x: Value,
    y: Value,
    z: Value,
    near: int,
    k: int,
    tags: Tags | None,
    nearest: Array,
    stack: Array,
) -> None:
    """Fill `nearest[:k]` with positions, nearest first. If the tree has under `k` points, the rest are 0.

    Of two points at one distance, the one with the lower tag is nearer; without tags, the earlier one.
    """
    for rank in range(k):
        nearest[rank] = _NOBODY
    points = forest.points
    depth = start_walk(forest, tree, near, stack)
    while True:
        reach = lanes.f32_of_bits((nearest[k - 1] >> 32) + 1)  # One step more, for distances that round down.
        start, stop, depth = next_leaf(forest, tree, x, y, z, reach, stack, depth)
        if start == stop:
            break
        for i in range(start, stop):
            dx, dy, dz = x - points[i, 0], y - points[i, 1], z - points[i, 2]
            candidate = lanes.bits_of_f32(dx * dx + dy * dy + dz * dz) << 32 | (i if tags is None else tags.values[i])
            if (k <= _SHORT and lanes.WIDTH > 1) or lanes.some(candidate < nearest[k - 1]):
                for rank in range(k - 1, 0, -1):
                    nearest[rank] = lanes.minimum(nearest[rank], lanes.maximum(nearest[rank - 1], candidate))
                nearest[0] = lanes.minimum(nearest[0], candidate)
    for rank in range(k):
        nearest[rank] = nearest[rank] & (0xFFFFFFFF if tags is None else tags.mask)
