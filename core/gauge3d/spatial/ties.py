"""The nearest point together with those that tie with it, by the rules of MPEG's pc_error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.spatial.forest import LEAF, STACK, next_leaf, start_walk
from gauge3d.spatial.index import Index, build_index, point_near, sort_points

MOST = 30
# pc_error fetches 10 neighbours, then 5 more at a time while all of them tie exactly.
FIRST_FETCH, _FETCH_STEP = 10, 5
_FAR = 1e300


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


def find_ties(device: Device, queries: Array, index: Index, tolerance: Tolerance = EXACT, most: int = MOST) -> Ties:
    count = len(queries)
    ties = Ties(device.empty((most, count), np.int32), device.empty(count, np.uint8), device.empty(count, np.uint8))
    device.launch(_search, device.packets(count), queries, index, tolerance, ties)
    return ties


def nearest_points(device: Device, queries: Array, points: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each query, the number of the nearest of `points`."""
    ordered = sort_points(device, device.upload(points), points.min(axis=0), float(np.ptp(points, axis=0).max()))
    ties = find_ties(device, queries, build_index(device, ordered.points, ordered.keys, ordered.grid), most=1)
    return device.download(ordered.order[ties.members[0]])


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


@kernel(grain=256)
def _search(packet: int, queries: Array, index: Index, tolerance: Tolerance, ties: Ties) -> None:
    query = lanes.minimum(lanes.ids(packet), len(queries) - 1)
    x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
    forest, points, most = index.forest, index.forest.points, len(ties.members)
    distances, members = lanes.local(MOST, np.float64), lanes.local(MOST, np.int64)
    in_leaf, stack = lanes.local(LEAF, np.float64), lanes.shared(STACK, np.int32)
    slack = tolerance.usual * FIRST_FETCH  # No chain of ties is longer.
    reach, length = lanes.f64(_FAR), 0
    depth = start_walk(forest, 0, point_near(index, x, y, z), stack)
    while True:
        start, stop, depth = next_leaf(forest, 0, x, y, z, reach, stack, depth)
        if start == stop:
            break
        for slot in range(LEAF):
            i = min(start + slot, stop - 1)
            dx, dy, dz = x - points[i, 0], y - points[i, 1], z - points[i, 2]
            in_leaf[slot] = dx * dx + dy * dy + dz * dz
            reach = lanes.minimum(reach, in_leaf[slot] + slack)
        for i in range(start, stop):
            if lanes.some(in_leaf[i - start] <= reach):
                length = _insert(distances, members, length, most, reach, in_leaf[i - start], i)
        if length == most:
            reach = lanes.minimum(reach, distances[most - 1])

    exact, fetched = lanes.i64(0), lanes.i64(FIRST_FETCH)
    for rank in range(length):
        exact += lanes.i64(distances[rank] == distances[0])
        fetched = lanes.where(exact == fetched, fetched + _FETCH_STEP, fetched)
    count, step = lanes.i64(1), lanes.where(distances[0] == 0, tolerance.at_zero, tolerance.usual)
    ties.members[0, query] = members[0]
    for rank in range(1, length):
        joins = (count == rank) & (rank < fetched) & (distances[rank] - distances[rank - 1] < step)
        joins = (joins & (distances[rank] <= reach)) | (rank < exact)
        if not lanes.some(joins):
            break
        count += lanes.i64(joins)
        ties.members[rank, query] = members[rank]
    ties.counts[query], ties.exact[query] = count, exact
