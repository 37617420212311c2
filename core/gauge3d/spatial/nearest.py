"""The k nearest points in a forest, by distances rounded to float32."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot, minus, row
from gauge3d.spatial.forest import LEAF, Forest
from gauge3d.spatial.walk import STACK, next_leaf, walk_from

# A candidate is one integer, so that one comparison orders two: the bits of its squared distance, and below them its
# tag. This one fills the empty places of a list, and is as far away as float32 goes.
_NOBODY = 0x7F7FFFFE << 32
_UNROLLED = 32  # Lists up to this long are merged by a fixed network, which stays in registers.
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
def _sort_long(values: Array, size: int) -> None:
    """Sort a list that rises and then falls, as `merge_leaf` does, but of any length."""
    step = 1
    while 2 * step < size:
        step *= 2
    while step > 0:
        for end in range(size, step, -2 * step):
            for i in range(max(end - 2 * step, 0), end - step):
                a, b = values[i], values[i + step]
                values[i], values[i + step] = lanes.minimum(a, b), lanes.maximum(a, b)
        step >>= 1


@inline
def merge_leaf(nearest: Array, k: int, found: Array) -> None:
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
    if k > _UNROLLED:
        _sort_long(nearest, k)
        return
    _exchange(nearest, k, 16, 0x0000FFFF >> _UNROLLED - k)
    _exchange(nearest, k, 8, 0x00FF00FF >> _UNROLLED - k)
    _exchange(nearest, k, 4, 0x0F0F0F0F >> _UNROLLED - k)
    _exchange(nearest, k, 2, 0x33333333 >> _UNROLLED - k)
    _exchange(nearest, k, 1, 0x55555555 >> _UNROLLED - k)


@inline
def find_nearest(forest: Forest, tree: int, query: Vec, near: int, k: int, tags: Tags | None, nearest: Array) -> None:
    """Fill `nearest[:k]` with positions, nearest first. If the tree has under `k` points, the rest are 0.

    At one distance, the point with the lower tag is nearer; without tags, the earlier one.
    """
    find_next(forest, tree, query, near, k, tags, nearest, None)


@inline
def find_next(
    forest: Forest, tree: int, query: Vec, near: int, k: int, tags: Tags | None, nearest: Array, after: Value
) -> Value:
    """As `find_nearest`, but goes on from where the call that returned `after` ended; -1 or None is the beginning."""
    for rank in range(k):
        nearest[rank] = _NOBODY
    found, walk = lanes.local(LEAF, np.int64), walk_from(forest, tree, near, lanes.shared(STACK, np.int64))
    while True:
        reach = lanes.f32_of_bits((nearest[k - 1] >> 32) + 1)  # One step more, for distances that round down.
        start, stop, walk = next_leaf(forest, tree, query, reach, walk)
        if start == stop:
            break
        closest = lanes.i64(_NOBODY)
        for slot in range(LEAF):
            i = min(start + slot, stop - 1)
            offset = minus(query, row(forest.points, i))
            candidate = lanes.bits_of_f32(dot(offset, offset)) << 32 | (i if tags is None else tags.values[i])
            if after is not None:
                candidate = lanes.where(candidate > after, candidate, _NOBODY)
            found[slot] = lanes.where(start + slot < stop, candidate, _NOBODY)
            closest = lanes.minimum(closest, candidate)
        # For a short list in SIMD lanes, merging costs less than a branch that the processor cannot predict.
        if (k <= 16 and lanes.WIDTH > 1) or lanes.some(closest < nearest[k - 1]):
            merge_leaf(nearest, k, found)
    last = nearest[k - 1]
    for rank in range(k):
        nearest[rank] = nearest[rank] & (0xFFFFFFFF if tags is None else tags.mask)
    return last
