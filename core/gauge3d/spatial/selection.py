"""Large sets of nearest points, by exact distances, for queries that lie far apart.

Such queries share few leaves, so a packet serves one at a time. Its candidates are not kept sorted, as in `nearest`:
they are gathered, and now and then cut down to the nearest. On a CPU, an item of work takes a run of queries, and each
begins by looking only a little farther than the one before it had to.
"""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot, minus, row
from gauge3d.spatial.forest import LEAF, Forest
from gauge3d.spatial.index import Index, start_near
from gauge3d.spatial.lexical import precedes
from gauge3d.spatial.nearest import LEAST_NORMAL
from gauge3d.spatial.walk import STACK, next_leaf, walk_from

MOST = 96
_SURPLUS = 56  # So many candidates more than are wanted are gathered before a cut.
ROOM = MOST + _SURPLUS + 3 * LEAF  # With a leaf's overshoot, and a packet's padding.
ANYWHERE = 1e38  # A reach that takes in every point, even in float32.
_FAR = 1e300
_MARGIN = 1.35  # Of a guess, over the last query's reach.

Found = tuple[Array, Array]  # From `lanes.shared(ROOM, ...)`: the candidates' squared distances, and their positions.


def nearest_sets(device: Device, queries: Array, index: Index, k: int) -> Array:
    """(queries, k) int32: each query's `k` nearest points, in the index's order. Ties go to the lexically first.

    The index must hold `k` points or more, all distinct.
    """
    assert 0 < k <= min(MOST, len(index.forest.points))
    sets = device.empty((len(queries), k), np.int32)
    device.launch(_select, runs_of(device, len(queries)), queries, index, sets)
    return sets


def runs_of(device: Device, queries: int) -> int:
    return device.packets(device.packets(queries))


@inline
def run_of(item: int, queries: int) -> tuple[int, int]:
    """The first query of an item of work, and the one after its last."""
    return item * lanes.WIDTH * lanes.WIDTH, min((item + 1) * lanes.WIDTH * lanes.WIDTH, queries)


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
def _kth_least(distances: Array, count: int, k: int) -> float:
    """On a surface their number grows linearly, so interpolation soon finds it."""
    for lane in range(lanes.WIDTH):
        distances[count + lane] = _FAR
    low, high, under, within = 0.0, _split(distances, count, ANYWHERE)[1], 0, count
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
    tied, ties = lanes.shared(ROOM, np.int32), 0
    for i in range(count):
        tied[ties] = i
        ties += lanes.i64(distances[i] == reach)
    for own in range(ties):
        position, later = row(points, members[tied[own]]), 0
        for other in range(ties):
            later += lanes.i64(precedes(position, row(points, members[tied[other]])))
        distances[tied[own]] = _FAR if later < count - k else reach
    _keep_within(distances, members, count, reach)


@inline
def _gather(
    forest: Forest, tree: int, position: Vec, near: int, k: int, reach: float, found: Found, by_place: bool
) -> tuple[int, float]:
    """Gather the `k` nearest that are within `reach`, or all if there are fewer. Gives their number and their reach."""
    (distances, members), points = found, forest.points
    kind, count = type(points[0, 0]), 0
    walk = walk_from(forest, tree, near, lanes.shared(STACK, np.int64))
    while True:
        start, stop, walk = next_leaf(forest, tree, position, kind(reach), walk)
        for i in range(start, stop):
            offset = minus(position, row(points, i))
            distance = lanes.f64(dot(offset, offset))
            if by_place:  # A float32 leaves 29 bits of a float64 free.
                distance = lanes.f64_of_bits(lanes.bits_of_f64(distance + LEAST_NORMAL) | i)
            distances[count], members[count] = distance, i
            count += lanes.i64(distance <= reach)
        if count >= (k if start == stop else k + _SURPLUS):
            reach = _kth_least(distances, count, k)
            count = _keep_within(distances, members, count, reach)
            if not by_place and count > (k if start == stop else k + _SURPLUS // 2):
                _settle_ties(points, distances, members, count, k, reach)
                count = k
        if start == stop:
            break
    return count, reach


@inline
def select(
    forest: Forest, tree: int, position: Vec, near: int, k: int, guess: float, found: Found, by_place: bool
) -> float:
    """Put the `k` nearest first in `found`, in no order; the tree must have so many. Gives a guess for the next query.

    `guess` is a squared distance that may hold them, or `ANYWHERE`. Ties go to the lexically first point; or, with
    `by_place` and in a float32 forest, to the earlier one.
    """
    count, reach, tries = 0, guess, 0
    while count < k:
        count, reach = _gather(forest, tree, position, near, k, guess, found, by_place)
        guess, tries = min(guess * 1.5 * k / count, ANYWHERE) if count and not tries else ANYWHERE, tries + 1
    return min(reach * _MARGIN, ANYWHERE)


@inline
def ranks(values: Array, count: int, first: int) -> Value:
    """For a packet's worth of distinct values from the `first` on, how many of all are less."""
    own, less = lanes.consecutive(values, first), lanes.i32(0 * lanes.ids(0))
    for other in range(count):
        less = lanes.i32(less + lanes.i32(values[other] < own))
    return less


@kernel(grain=1)
def _select(item: int, queries: Array, index: Index, sets: Array) -> None:
    distances, members = lanes.shared(ROOM, np.float64), lanes.shared(ROOM, np.int32)
    (start, stop), k, guess = run_of(item, len(queries)), sets.shape[1], ANYWHERE
    for query in range(start, stop):
        position = row(queries, query)
        guess = select(index.forest, 0, position, start_near(index, position), k, guess, (distances, members), False)
        # The order in which the walk met them differs between devices, and would show in the rounding of a sum.
        for first in range(0, k, lanes.WIDTH):
            places = ranks(members, k, first)
            for lane in range(min(lanes.WIDTH, k - first)):
                sets[query, lanes.of_lane(places, lane)] = members[first + lane]
