"""The k nearest points for a whole batch of clouds at once, by the L1 or the L2 norm in float64.

At one distance, the point in the earlier row is nearer.
"""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, row
from gauge3d.spatial.batches import SortedBatch, Trees, near_packet
from gauge3d.spatial.forest import LEAF
from gauge3d.spatial.nearest import LEAST_NORMAL, merge_leaf
from gauge3d.spatial.shortlists import (
    Queries,
    Shortlists,
    Wanted,
    distance,
    find_listed,
    has_queries,
    packet_queries,
    search,
    start_listed,
)
from gauge3d.spatial.walk import STACK, Walk, next_leaf, walk_from

_FAR = 1e300
# A candidate in a list is one integer: the bits of its distance, with its row in place of the lowest few.
_NOBODY = int(np.float64(_FAR).view(np.int64)) >> 32 << 32
# The search is compiled for lists of these lengths. More neighbours than the last are found in several walks.
_LENGTHS = (1, 4, 8, 16, 32, 64, 128)
_LENGTH, _NORM = 1, 2  # Each compiled search has its own values.


class _Task(NamedTuple):
    queries: Queries
    rows: Array  # Each query's row in its own cloud.
    trees: Trees
    k: int  # No more than the longest cloud has points.
    mask: int  # The bits that a row takes.
    found: Array  # (clouds, rows, k or more)


def nearest_rows(own: SortedBatch, other: SortedBatch, k: int, norm: int) -> Array:
    """(clouds, rows, k) int64: the rows of each point's nearest in the other batch's cloud, nearest first.

    Where there is no query, or no neighbour is left, it holds 0.
    """
    device, reachable, bits = own.device, min(k, other.longest), other.longest.bit_length()
    found = device.zeros((*own.shape, k), np.int64)
    task = _Task(own.queries, own.rows, other.trees(reachable), reachable, (1 << bits) - 1, found)
    constants = {"_LENGTH": next((size for size in _LENGTHS if size >= k), _LENGTHS[-1]), "_NORM": norm}

    def walk(pending: Array, patience: int) -> None:
        device.launch(_search.with_constants(**constants), len(pending), task, pending, patience)

    def go_through(packets: int, shortlists: Shortlists) -> None:
        device.launch(_search_listed.with_constants(**constants), packets, task, shortlists)

    wanted = Wanted(reachable, blur=2.0 ** (bits - 51) if k > 1 else 0.0, norm=norm)
    search(device, task.trees.forest, own.queries, wanted, walk, go_through)
    return found


@inline
def _reach(farthest: Value, norm: int, patience: int) -> Value:
    """As a squared L2 distance, which is never more than the square of the L1 distance."""
    reach = lanes.minimum(farthest * farthest * (1 + 1e-15) + 1e-300, _FAR) if norm == 1 else farthest
    return lanes.where(patience > 0, reach, -1.0)


@inline
def _find_one(task: _Task, tree: int, query: Value, position: Vec, walk: Walk, patience: int, norm: int) -> bool:
    forest, least, nearest = task.trees.forest, lanes.f64(_FAR), lanes.f64(0)  # SIMD has a minimum for floats.
    gaps = lanes.local(LEAF, np.float64)
    while True:
        start, stop, walk = next_leaf(forest, tree, position, _reach(least, norm, patience), walk)
        if start == stop:
            break
        patience, closest = patience - 1, lanes.f64(_FAR)
        for slot in range(LEAF):
            gaps[slot] = distance(position, row(forest.points, min(start + slot, stop - 1)), norm)
            closest = lanes.minimum(gaps[slot], closest)
        if lanes.some(closest <= least):
            nearest, least = lanes.where(closest < least, _FAR, nearest), lanes.minimum(closest, least)
            for slot in range(LEAF):
                number = lanes.f64(task.trees.rows[min(start + slot, stop - 1)])
                nearest = lanes.minimum(lanes.where(gaps[slot] == least, number, _FAR), nearest)
    task.found[tree, task.rows[query], 0] = lanes.i64(nearest)
    return patience <= 0


@inline
def _find_several(
    task: _Task,
    tree: int,
    query: Value,
    position: Vec,
    first_walk: Walk,
    allowance: int,
    norm: int,
    nearest: Array,
    size: int,
) -> bool:
    forest, mask, candidates = task.trees.forest, task.mask, lanes.local(LEAF, np.int64)
    own_row, last, gave_up = task.rows[query], lanes.i64(-1), False
    for done in range(0, task.k, size):
        for rank in range(size):
            nearest[rank] = _NOBODY
        walk, patience = first_walk, 0 if gave_up else allowance
        while True:
            reach = _reach(lanes.f64_of_bits(nearest[size - 1] | mask), norm, patience)
            start, stop, walk = next_leaf(forest, tree, position, reach, walk)
            if start == stop:
                break
            patience, closest = patience - 1, lanes.i64(_NOBODY)
            for slot in range(LEAF):
                i = min(start + slot, stop - 1)
                gap = lanes.minimum(distance(position, row(forest.points, i), norm) + LEAST_NORMAL, _FAR)
                candidate = lanes.bits_of_f64(gap) & ~mask | task.trees.rows[i]
                candidates[slot] = lanes.where((candidate > last) & (start + slot < stop), candidate, _NOBODY)
                closest = lanes.in_order(closest, candidates[slot])[0]
            if lanes.some(closest < nearest[size - 1]):
                merge_leaf(nearest, size, candidates)
        last, gave_up = nearest[size - 1], patience <= 0
        for rank in range(size):
            if done + rank < task.k:
                task.found[tree, own_row, done + rank] = nearest[rank] & mask
    return gave_up


@inline
def _find(
    task: _Task, tree: int, query: Value, walk: Walk, patience: int, norm: int, nearest: Array, size: int
) -> bool:
    """Tells whether it gave up. A single neighbour is found faster without a list."""
    position = row(task.queries.points, query)
    if size == 1:
        return _find_one(task, tree, query, position, walk, patience, norm)
    return _find_several(task, tree, query, position, walk, patience, norm, nearest, size)


@kernel(grain=256)
def _search(item: int, task: _Task, pending: Array, patience: int) -> None:
    queries, forest = task.queries, task.trees.forest
    tree, packet, gave_up = item // queries.packets, item % queries.packets, False
    if pending[item] and has_queries(queries, tree, packet) and forest.starts[tree] < forest.starts[tree + 1]:
        query, nearest = packet_queries(queries, tree, packet), lanes.local(_LENGTH, np.int64)
        near = near_packet(task.trees, tree, row(queries.points, query))
        walk = walk_from(forest, tree, near, lanes.shared(STACK, np.int64))
        gave_up = _find(task, tree, query, walk, patience, _NORM, nearest, _LENGTH)
    pending[item] = gave_up


@kernel(grain=256)
def _search_listed(item: int, task: _Task, shortlists: Shortlists) -> None:
    tree, packet, is_listed = find_listed(item, shortlists)
    if is_listed and has_queries(task.queries, tree, packet):
        query, nearest = packet_queries(task.queries, tree, packet), lanes.local(_LENGTH, np.int64)
        _find(task, tree, query, start_listed(item, shortlists), 1 << 62, _NORM, nearest, _LENGTH)
