"""The k nearest points in a forest, by distances rounded to float32."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.vec3 import Vec, dot, minus, row
from gauge3d.spatial.forest import LEAF, Forest
from gauge3d.spatial.walk import STACK, next_leaf, walk_from

# A candidate is one integer: the bits of its squared distance above its tag. This one is as far as float32 goes.
_NOBODY = 0x7F7FFFFE << 32
_LONGEST = 32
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
def _exchange(values: Array, size: int, step: int, chosen: int) -> None:
    """One layer of a sorting network: put i and i + step in order, for each bit i of `chosen`."""
    for i in range(size - step):
        if chosen >> i & 1:
            a, b = values[i], values[i + step]
            values[i], values[i + step] = lanes.minimum(a, b), lanes.maximum(a, b)


@inline
def _merge(nearest: Array, k: int, found: Array) -> None:
    """Keep the least `k` of a sorted list and a leaf's eight candidates, sorted, by Batcher's networks."""
    _exchange(found, LEAF, 1, 0b01010101)
    _exchange(found, LEAF, 2, 0b00110011)
    _exchange(found, LEAF, 1, 0b00100010)
    _exchange(found, LEAF, 4, 0b00001111)
    _exchange(found, LEAF, 2, 0b00001100)
    _exchange(found, LEAF, 1, 0b00101010)
    for slot in range(min(k, LEAF)):
        nearest[k - 1 - slot] = lanes.minimum(nearest[k - 1 - slot], found[slot])
    # The list now rises and then falls. It is sorted as the end of a longer one that begins with lesser values.
    _exchange(nearest, k, 16, 0x0000FFFF >> _LONGEST - k)
    _exchange(nearest, k, 8, 0x00FF00FF >> _LONGEST - k)
    _exchange(nearest, k, 4, 0x0F0F0F0F >> _LONGEST - k)
    _exchange(nearest, k, 2, 0x33333333 >> _LONGEST - k)
    _exchange(nearest, k, 1, 0x55555555 >> _LONGEST - k)


@inline
def find_nearest(forest: Forest, tree: int, query: Vec, near: int, k: int, tags: Tags | None, nearest: Array) -> None:
    """Fill `nearest[:k]` with positions, nearest first. If the tree has under `k` points, the rest are 0.

    `k` is at most 32. At one distance, the point with the lower tag is nearer; without tags, the earlier one.
    """
    for rank in range(k):
        nearest[rank] = _NOBODY
    found, walk = lanes.local(LEAF, np.int64), walk_from(forest, tree, near, lanes.shared(STACK, np.int64))
    while True:
        reach = lanes.f32_of_bits((nearest[k - 1] >> 32) + 1)  # One step more, for distances that round down.
        start, stop, walk = next_leaf(forest, query, reach, walk)
        if start == stop:
            break
        closest = lanes.i64(_NOBODY)
        for slot in range(LEAF):
            i = min(start + slot, stop - 1)
            offset = minus(query, row(forest.points, i))
            candidate = lanes.bits_of_f32(dot(offset, offset)) << 32 | (i if tags is None else tags.values[i])
            found[slot] = lanes.where(start + slot < stop, candidate, _NOBODY)
            closest = lanes.minimum(closest, candidate)
        if (k <= 16 and lanes.WIDTH > 1) or lanes.some(closest < nearest[k - 1]):
            _merge(nearest, k, found)
    for rank in range(k):
        nearest[rank] = nearest[rank] & (0xFFFFFFFF if tags is None else tags.mask)
