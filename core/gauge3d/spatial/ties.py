"""The nearest point together with those that tie with it, by the rules of MPEG's pc_error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot, minus, row, widened
from gauge3d.spatial.forest import LEAF, Forest
from gauge3d.spatial.index import Index, index_points, walk_starts
from gauge3d.spatial.shortlists import Queries, Shortlists, Wanted, find_listed, has_queries, search, start_listed
from gauge3d.spatial.walk import STACK, Walk, next_leaf, walk_from

MOST = 30
# pc_error fetches 10 neighbours, then 5 more at a time while all of them tie exactly.
FIRST_FETCH, _FETCH_STEP = 10, 5
_FAR, _FAR_IN_FLOAT32 = 1e300, 1e38
# How far two squared distances in float32 may be out of order: as a share, and outright where they underflow.
_BLUR_OF_FLOAT32 = 2.0**-19, 1e-36
_NOTED_LEAVES = 63 // LEAF  # Their points have a bit each in one integer.


class Ties(NamedTuple):
    """Each query's tie set, nearest first; at one distance, the earlier point first."""

    members: Array  # (MOST, queries) int32; the rows beyond a query's count are never touched
    counts: Array  # (queries,) uint8
    exact: Array  # (queries,) uint8: how many are at exactly the least distance


class Tolerance(NamedTuple):
    """A tie set runs on from the nearest point while each squared distance is within this of the one before."""

    usual: float = 0.0
    at_zero: float = 0.0  # if the nearest point is at the query itself; no more than the usual


EXACT = Tolerance()


class Rough(NamedTuple):
    """The queries and the forest in which to walk. In float32, they rule out far points in half the time."""

    queries: Array
    forest: Forest


def find_ties(
    device: Device,
    queries: Array,
    index: Index,
    tolerance: Tolerance = EXACT,
    most: int = MOST,
    rough: Rough | None = None,
) -> Ties:
    """`rough` has the same numbers as `queries` and `index`, and changes no result."""
    count = len(queries)
    ties = Ties(device.empty((most, count), np.int32), device.empty(count, np.uint8), device.empty(count, np.uint8))
    forest, starts = index.forest, walk_starts(device, queries, index)
    asking, rough = Queries(queries, device.upload(np.array([0, count])), len(starts)), rough or Rough(queries, forest)
    blur = _BLUR_OF_FLOAT32 if rough.queries.itemsize == 4 else (0.0, 0.0)

    def walk(pending: Array, patience: int) -> None:
        device.launch(_search, len(starts), *rough, blur, starts, tolerance, ties, pending, patience)

    def go_through(packets: int, shortlists: Shortlists) -> None:
        device.launch(_search_listed, packets, asking, forest, shortlists, tolerance, ties)

    search(device, forest, asking, Wanted(most, tolerance.usual * FIRST_FETCH), walk, go_through)
    return ties


def nearest_points(device: Device, queries: Array, points: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each query, the number of the nearest of `points`."""
    index, order = index_points(device, points)
    return device.download(order[find_ties(device, queries, index, most=1).members[0]])


@inline
def _insert(distances: Array, members: Array, length: int, most: int, reach: Value, new: Value, member: Value) -> int:
    """Insert into sorted lists, dropping what is out of reach. Gives the length of the longest lane's list."""
    for rank in range(length):
        old, other = distances[rank], members[rank]
        before = (new < old) | ((new == old) & (member < other))
        distances[rank], members[rank] = lanes.minimum(new, old), lanes.where(before, member, other)
        new, member = lanes.maximum(new, old), lanes.where(before, other, member)
    if length < most and lanes.some(new <= reach):
        distances[length], members[length] = new, member
        return length + 1
    return length


@inline
def _distance(points: Array, i: Value, position: Vec) -> Value:
    offset = minus(position, row(points, i))
    return dot(offset, offset)


@inline
def _noted_point(noted: Array, count: int, bit: Value) -> Value:
    start = lanes.i64(noted[0])
    for leaf in range(1, _NOTED_LEAVES):
        start = lanes.where((bit >= leaf * LEAF) & (leaf < count), noted[leaf], start)
    return start + (bit & LEAF - 1)


@kernel(grain=256)
def _search(
    packet: int,
    queries: Array,
    forest: Forest,
    blur: tuple[float, float],
    starts: Array,
    tolerance: Tolerance,
    ties: Ties,
    pending: Array,
    patience: int,
) -> None:
    if pending[packet]:
        walk = walk_from(forest, 0, starts[packet], lanes.shared(STACK, np.int64))
        pending[packet] = _list_ties(packet, queries, forest, blur, tolerance, ties, walk, patience, False)


@kernel(grain=256)
def _search_listed(
    item: int, queries: Queries, forest: Forest, shortlists: Shortlists, tolerance: Tolerance, ties: Ties
) -> None:
    _, packet, is_listed = find_listed(item, shortlists)
    if is_listed and has_queries(queries, 0, packet):
        walk = start_listed(item, shortlists)
        _list_ties(packet, queries.points, forest, (0.0, 0.0), tolerance, ties, walk, 1 << 62, True)


@inline
def _list_ties(
    packet: int,
    queries: Array,
    forest: Forest,
    blur: tuple[float, float],
    tolerance: Tolerance,
    ties: Ties,
    walk: Walk,
    patience: int,
    is_far: bool,
) -> bool:
    """Few of the points that are met stay in reach, so they are only marked, and listed a few leaves later.

    The walk and the marks are in the points' own type, and the lists in float64. Tells whether it gave up.
    """
    query = lanes.minimum(lanes.ids(packet), len(queries) - 1)
    position, points, most = row(queries, query), forest.points, len(ties.members)
    distances, members = lanes.local(MOST, np.float64), lanes.local(MOST, np.int64)
    kind, slack = type(points[0, 0]), tolerance.usual * FIRST_FETCH  # No chain of ties is longer.
    in_leaf, noted = lanes.local(LEAF, kind), lanes.shared(_NOTED_LEAVES, np.int64)
    stretch, margin = kind(1 + blur[0]), kind(slack * (1 + blur[0]) + blur[1])
    least = reach = kind(_FAR_IN_FLOAT32 if blur[0] else _FAR)
    precise, marks, leaves, length = widened(position), lanes.i64(0), 0, 0
    while True:
        start, stop, walk = next_leaf(forest, 0, position, reach if patience > 0 else kind(-1), walk)
        closest = kind(np.inf)
        if start < stop:
            patience -= 1
            for slot in range(LEAF):
                in_leaf[slot] = _distance(points, min(start + slot, stop - 1), position)
                closest = lanes.minimum(in_leaf[slot], closest)
        # From far away, most leaves hold nothing in reach. Nearby, this branch could not be predicted.
        if start < stop and (not is_far or lanes.some(closest <= reach)):
            before, least, marked = least, lanes.minimum(least, closest), lanes.i32(0)
            reach = lanes.minimum(reach, least * stretch + margin)
            for slot in range(LEAF):
                marked = lanes.i32(marked | lanes.where(in_leaf[slot] <= reach, lanes.i32(1 << slot), lanes.i32(0)))
            marks = (
                lanes.where(before <= reach, marks, 0) | (lanes.i64(marked) & (1 << stop - start) - 1) << leaves * LEAF
            )
            noted[leaves] = start
            leaves += lanes.i64(lanes.some(marked != 0))
        if start == stop or leaves == _NOTED_LEAVES:
            while lanes.some(marks != 0):
                member = _noted_point(noted, leaves, lanes.lowest_bit(marks))
                member = lanes.where(marks != 0, member, noted[0])
                distance = lanes.where(marks != 0, _distance(points, member, precise), np.inf)
                limit = lanes.f64(reach) * (1 + blur[0])
                length = _insert(distances, members, length, most, limit, distance, member)
                marks &= marks - 1
            if start == stop:
                break
            leaves = 0
            if length == most:
                in_leaf[0] = distances[most - 1] * (1 + blur[0]) + blur[1]
                reach = lanes.minimum(reach, in_leaf[0])

    exact, fetched = lanes.i64(0), lanes.i64(FIRST_FETCH)
    for rank in range(length):
        exact += lanes.i64(distances[rank] == distances[0])
        fetched = lanes.where(exact == fetched, fetched + _FETCH_STEP, fetched)
    count, step = lanes.i64(1), lanes.where(distances[0] == 0, tolerance.at_zero, tolerance.usual)
    ties.members[0, query] = members[0]
    for rank in range(1, length):
        joins = (count == rank) & (rank < fetched) & (distances[rank] - distances[rank - 1] < step)
        joins = (joins & (distances[rank] <= distances[0] + slack)) | (rank < exact)
        if not lanes.some(joins):
            break
        count += lanes.i64(joins)
        ties.members[rank, query] = members[rank]
    ties.counts[query], ties.exact[query] = count, exact
    return patience <= 0
