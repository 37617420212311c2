"""Large sets of nearest points, by exact distances, for queries that lie far apart.

Such queries share few leaves, so a packet serves one at a time. Its candidates are not kept sorted, as in `nearest`:
they are gathered, and now and then cut down to the nearest.
"""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.spatial.forest import LEAF
from gauge3d.spatial.index import Index, start_near
from gauge3d.spatial.lexical import precedes
from gauge3d.spatial.walk import STACK, next_leaf, walk_from

MOST = 96
_SURPLUS = 40  # So many candidates more than are wanted are gathered before a cut.
_ROOM = MOST + _SURPLUS + 3 * LEAF  # With a leaf's overshoot, and a packet's padding.
_FAR = 1e300


def nearest_sets(device: Device, queries: Array, index: Index, k: int) -> Array:
    """(queries, k) int32: each query's `k` nearest points, in the index's order. Ties go to the lexically first.

    The index must hold `k` points or more, all distinct.
    """
    assert 0 < k <= min(MOST, len(index.forest.points))
    sets = device.empty((len(queries), k), np.int32)
    device.launch(_select, len(queries), queries, index, sets)
    return sets


@inline
def _split(distances: Array, count: int, limit: float) -> tuple[int, float, float]:
    """How many distances are within the limit, the greatest of those, and the least of the others."""
    within, below, above = 0 * lanes.ids(0), lanes.f64(0), lanes.f64(_FAR)
    for i in range(0, count, lanes.WIDTH):
        distance = lanes.consecutive(distances, i)
        inside = distance <= limit
        within += lanes.i64(inside)
        below = lanes.maximum(below, lanes.where(inside, distance, 0.0))
        above = lanes.minimum(above, lanes.where(inside, _FAR, distance))
    return lanes.total(within), lanes.first(lanes.greatest(below)), lanes.first(lanes.least(above))


@inline
def _kth_least(distances: Array, count: int, k: int, high: float) -> float:
    """Given that none is over `high`. On a surface their number grows linearly, so interpolation soon finds it."""
    for lane in range(lanes.WIDTH):
        distances[count + lane] = _FAR
    low, under, within = 0.0, 0, count
    while low < high:
        guess = low + (high - low) * ((k - under - 0.5) / (within - under))
        found, below, above = _split(distances, count, guess if guess < high else low)
        if found >= k:
            high, within = below, found
        if found <= k:
            low, under = above, found
    return high


@inline
def _keep_within(distances: Array, members: Array, count: int, reach: float) -> int:
    kept = 0
    for i in range(count):
        distance = distances[i]
        distances[kept], members[kept] = distance, members[i]
        kept += lanes.i64(distance <= reach)
    return kept


@inline
def _settle_ties(points: Array, distances: Array, members: Array, count: int, k: int, reach: float) -> None:
    """Keep `k` candidates, by dropping the lexically last of those that are exactly at `reach`."""
    tied, ties = lanes.shared(_ROOM, np.int32), 0
    for i in range(count):
        tied[ties] = i
        ties += lanes.i64(distances[i] == reach)
    for own in range(ties):
        position, later = row(points, members[tied[own]]), 0
        for other in range(ties):
            later += lanes.i64(precedes(position, row(points, members[tied[other]])))
        distances[tied[own]] = _FAR if later < count - k else reach
    _keep_within(distances, members, count, reach)


@kernel(grain=32)
def _select(query: int, queries: Array, index: Index, sets: Array) -> None:
    position, points, k = row(queries, query), index.forest.points, sets.shape[1]
    distances, members = lanes.shared(_ROOM, np.float64), lanes.shared(_ROOM, np.int32)
    count, reach, farthest = 0, _FAR, 0.0
    walk = walk_from(index.forest, 0, start_near(index, position), lanes.shared(STACK, np.int64))
    while True:
        start, stop, walk = next_leaf(index.forest, 0, position, reach, walk)
        for i in range(start, stop):
            offset = minus(position, row(points, i))
            distance = dot(offset, offset)
            distances[count], members[count] = distance, i
            count += lanes.i64(distance <= reach)
            farthest = lanes.maximum(farthest, distance)
        if start == stop or count >= k + _SURPLUS:
            reach = _kth_least(distances, count, k, lanes.minimum(reach, farthest))
            count = _keep_within(distances, members, count, reach)
            if count > (k if start == stop else k + _SURPLUS // 2):
                _settle_ties(points, distances, members, count, k, reach)
                count = k
        if start == stop:
            break

    # The order in which the walk met them differs between devices, and would show in the rounding of a sum.
    for lane in range(lanes.WIDTH):
        members[k + lane] = len(points)
    for own in range(k):
        earlier = 0 * lanes.ids(0)
        for other in range(0, k, lanes.WIDTH):
            earlier += lanes.i64(lanes.consecutive(members, other) < members[own])
        sets[query, lanes.total(earlier)] = members[own]
