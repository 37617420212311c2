"""The k nearest points in a forest, by distances rounded to float32."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot, minus, row
from gauge3d.spatial.forest import LEAF, Forest
from gauge3d.spatial.walk import STACK, Walk, next_leaf, walk_from

# A candidate is one integer, so that one comparison orders two: the bits of its squared distance, and below them its
# tag. With the bias, it is also the bits of a normal float64, as `lanes.in_order` needs.
_BIAS = 1 << 20
_NOBODY = 0x7F7FFFFE + _BIAS << 32  # Fills the empty places of a list, and is as far away as float32 goes.
LEAST_NORMAL = 2.0**-1022  # Added to a float64 distance, so that a tag in its low bits is never flushed to 0.
_UNROLLED = 32  # Lists up to this long are merged by a fixed network, which stays in registers.
BLUR = 2.0**-22  # Squared distances that differ by less than this share may round to one float32.
_WAITING = 2 * LEAF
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
def _exchange_some(values: Array, start: int, stop: int, step: int, chosen: int) -> None:
    for i in range(start, stop):
        if chosen >> i & 1:
            values[i], values[i + step] = lanes.in_order(values[i], values[i + step])


@inline
def _exchange(values: Array, size: int, step: int, chosen: int) -> None:
    """One layer of a sorting network: put i and i + step in order, for each bit i of `chosen`."""
    _exchange_some(values, 0, min(size - step, 10), step, chosen)  # LLVM unrolls only short loops.
    _exchange_some(values, 10, min(size - step, 20), step, chosen)
    _exchange_some(values, 20, size - step, step, chosen)


@inline
def _sort_long(values: Array, size: int) -> None:
    """Sort a list that rises and then falls, as `merge_leaf` does, but of any length."""
    step = 1
    while 2 * step < size:
        step *= 2
    while step > 0:
        for end in range(size, step, -2 * step):
            for i in range(max(end - 2 * step, 0), end - step):
                values[i], values[i + step] = lanes.in_order(values[i], values[i + step])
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
        nearest[k - 1 - slot] = lanes.in_order(nearest[k - 1 - slot], found[slot])[0]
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
    walk = walk_from(forest, tree, near, lanes.shared(STACK, np.int64))
    find_along(forest, tree, query, walk, 1 << 62, k, tags, nearest, None)


@inline
def find_along(
    forest: Forest,
    tree: int,
    query: Vec,
    walk: Walk,
    patience: int,
    k: int,
    tags: Tags | None,
    nearest: Array,
    after: Value,
) -> tuple[Value, bool]:
    """As `find_nearest`, on a given walk, which gives up after `patience` leaves.

    Gives its last candidate, and whether it gave up. It takes only those beyond `after`, the last of an earlier call;
    -1 or None is the beginning.
    """
    for rank in range(k):
        nearest[rank] = _NOBODY
    # Points that some lane can reach wait here until they are enough to merge.
    squares, places, count = lanes.local(_WAITING, np.float32), lanes.shared(_WAITING, np.int64), 0
    found = lanes.local(LEAF, np.int64)
    while True:
        reach = lanes.f32_of_bits((nearest[k - 1] >> 32) - _BIAS + 1)  # One step more, for distances that round down.
        start, stop, walk = next_leaf(forest, tree, query, reach if patience > 0 else lanes.f32(-1), walk)
        patience -= lanes.i64(start < stop)
        for i in range(start, stop):
            offset = minus(query, row(forest.points, i))
            squares[count], places[count] = dot(offset, offset), i
            count += lanes.i64(lanes.some(lanes.f32(dot(offset, offset)) < reach))
        if count >= LEAF or (start == stop and count > 0):
            for slot in range(LEAF):
                place = max(count - 1 - slot, 0)
                squared = squares[place] + lanes.f32(0 if slot < count else np.inf)
                tag = places[place] if tags is None else tags.values[places[place]]
                candidate = (lanes.bits_of_f32(squared) << 32) + ((_BIAS << 32) + tag)
                if after is not None:
                    candidate = lanes.where(candidate > after, candidate, _NOBODY)
                found[slot] = candidate
            merge_leaf(nearest, k, found)
            count = max(count - LEAF, 0)
        if start == stop:
            break
    last = nearest[k - 1]
    for rank in range(k):
        nearest[rank] = nearest[rank] & (0xFFFFFFFF if tags is None else tags.mask)
    return last, patience <= 0
