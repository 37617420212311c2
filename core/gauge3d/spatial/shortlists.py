"""Keep a search short when its queries are far from the points, as they are if a decode has collapsed to a blob.

From far away, a great many boxes look as near as the nearest point, so a walk may visit much of the tree. Such walks
give up. Their queries are then taken in groups, from large groups to small, and each group passes on to its parts only
the leaves that may hold a neighbour of one of their queries. A point is ruled out if it is farther than some other
point from every place in a group's box. That test stays sharp at any distance. It is the one in the filtering
algorithm of Kanungo et al., "An efficient k-means clustering algorithm" (2002).

The search is then run again over the leaves that are left, and gives what a whole walk would have given.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute
from gauge3d.compute.math.vec3 import Vec, minus, row
from gauge3d.spatial.curves import lower_bound
from gauge3d.spatial.forest import LEAF, Forest, fan_of, leaf_points
from gauge3d.spatial.walk import Walk, walk_through

# A walk through a tree with up to so many points is short at worst. It never gives up, so a GPU is not waited for.
SMALL_TREE = 4096
# The leaves that a walk for one neighbour may always visit.
_PATIENCE = 128
# Making lists takes several passes over all the points. For each point, the queries may visit so many leaves instead.
_COST_OF_LISTS = 16

_PARTS_BITS = 3
_PARTS = 1 << _PARTS_BITS  # The queries in one of the smallest groups, and the parts of a larger one.
_SAMPLE = 2048  # A group's pivot is chosen from about this many points.
_MOST_LISTED = 1 << 18  # Longer lists are narrowed a piece at a time, which bounds the memory.
_ROUNDING = 2.0**-46  # The error of a difference of distances, as a share of the distances.
_LOW, _HIGH, _PIVOT, _LIMIT, _GUIDE = 0, 3, 6, 9, 10  # The rows of a table of guides.
_NORM = 2  # Each compiled copy of a kernel has its own value.


class Queries(NamedTuple):
    """The queries for each tree of a forest. Those that follow one another should be close together."""

    points: Array  # (n, 3)
    starts: Array  # (trees + 1,) where each tree's begin
    packets: int  # The work items of each tree. Those of a tree with fewer queries than the most have nothing to do.


class Wanted(NamedTuple):
    """Which points a search needs: the `k` nearest and any that tie with them, by the L1 or the squared L2 norm."""

    k: int
    slack: float = np.inf  # It needs none that is more than this beyond the nearest.
    blur: float = 0.0  # Distances that differ by this share may tie.
    norm: int = 2


class Shortlists(NamedTuple):
    """The leaves that are left for some consecutive groups of one size."""

    first: int  # The number of the first group.
    tree_shift: int  # Each tree has 2 to the power of this many groups.
    starts: Array  # (groups + 1,) where each group's leaves begin
    leaves: Array  # in the form that `walk_through` takes
    owners: Array  # each leaf's group


def search(
    device: Device,
    forest: Forest,
    queries: Queries,
    wanted: Wanted,
    walk: Callable[[Array, int], None],
    go_through: Callable[[int, Shortlists], None],
) -> None:
    """Run a search to its end, by calling the launchers of its two kernels.

    `walk(pending, patience)` searches for each packet that is pending. It leaves those pending that gave up, which
    they do after visiting `patience` leaves. `go_through(packets, shortlists)` searches from `start_listed`.
    """
    packets = len(forest.boxes) * queries.packets
    if len(forest.keys) * LEAF <= SMALL_TREE * len(forest.boxes):
        walk(~device.zeros(packets, np.bool_), 1 << 62)
        return

    def patience_of(walks: int) -> int:
        share = _COST_OF_LISTS * len(forest.points) // max(walks * device.width, 1)
        return _PATIENCE + share + (2 * (wanted.k - 1) if wanted.slack == np.inf else 0)

    outside, patience = device.empty(packets, np.bool_), patience_of(packets)
    bounds = device.empty((len(forest.boxes), 6), np.float64)
    device.launch(_bound_trees, 3 * len(bounds), forest.boxes, bounds)
    device.launch(_find_outside, packets, bounds, queries, outside)
    walk(pending := ~outside, patience)
    pending |= outside
    while (remaining := int(pending.sum())) and patience_of(remaining) >= 4 * patience:  # A few can afford to go on.
        walk(pending, patience := patience_of(remaining))
    for shortlists in _list_leaves(device, forest, queries, pending, wanted) if remaining else ():
        go_through(device.packets((len(shortlists.starts) - 1) * _PARTS), shortlists)


@kernel(grain=1024)
def _bound_trees(item: int, boxes: Array, bounds: Array) -> None:
    tree, axis = item // 3, item % 3
    low, high = np.inf, -np.inf
    for child in range(fan_of(lanes.WIDTH)):
        low, high = min(boxes[tree, 0, axis, child], low), max(boxes[tree, 0, axis + 3, child], high)
    bounds[tree, _LOW + axis], bounds[tree, _HIGH + axis] = low, high


@kernel(grain=16384)
def _find_outside(item: int, bounds: Array, queries: Queries, outside: Array) -> None:
    """Whether a packet is far outside its tree's box, from where a walk is hardly worth beginning."""
    tree, packet = (0, item) if len(bounds) == 1 else (item // queries.packets, item % queries.packets)
    gap, side = 0.0, 0.0
    if has_queries(queries, tree, packet) and bounds[tree, _LOW] < np.inf:
        for axis in range(3):
            low, high = bounds[tree, _LOW + axis], bounds[tree, _HIGH + axis]
            position = queries.points[queries.starts[tree] + packet * lanes.WIDTH, axis]
            gap, side = (
                lanes.maximum(gap, lanes.maximum(low - position, position - high)),
                lanes.maximum(side, high - low),
            )
    outside[item] = 2 * gap > side


@inline
def packet_queries(queries: Queries, tree: int, packet: int) -> Value:
    """The numbers of the queries in a tree's packet, which must not be empty."""
    return lanes.minimum(queries.starts[tree] + lanes.ids(packet), queries.starts[tree + 1] - 1)


@inline
def has_queries(queries: Queries, tree: int, packet: int) -> Value:
    return lanes.i64(packet * lanes.WIDTH) < queries.starts[tree + 1] - queries.starts[tree]


@inline
def find_listed(item: int, shortlists: Shortlists) -> tuple[int, int, bool]:
    """For an item of `go_through`: its tree, its packet in that tree, and whether it has leaves to go through."""
    group = item * lanes.WIDTH >> _PARTS_BITS
    per_tree = (_PARTS << shortlists.tree_shift) // lanes.WIDTH
    packet = shortlists.first * _PARTS // lanes.WIDTH + item
    return packet // per_tree, packet % per_tree, shortlists.starts[group] < shortlists.starts[group + 1]


@inline
def start_listed(item: int, shortlists: Shortlists) -> Walk:
    group = item * lanes.WIDTH >> _PARTS_BITS
    return walk_through(shortlists.leaves, shortlists.starts[group], shortlists.starts[group + 1])


@inline
def distance(a: Vec, b: Vec, norm: int) -> Value:
    x, y, z = _terms(a, b, norm)
    return x + y + z + 0.0 if norm == 1 else x + y + z  # -0 becomes 0.


@inline
def _terms(a: Vec, b: Vec, norm: int) -> Vec:
    x, y, z = minus(a, b)
    return (absolute(x), absolute(y), absolute(z)) if norm == 1 else (x * x, y * y, z * z)


def _list_leaves(
    device: Device, forest: Forest, queries: Queries, pending: Array, wanted: Wanted
) -> Iterator[Shortlists]:
    """The lists of the smallest groups, some at a time. A group with no pending packet has an empty one."""
    trees, fan = len(forest.boxes), fan_of(device.width)
    levels = max(-(-(queries.packets * device.width - 1).bit_length() // _PARTS_BITS) - 1, 1)
    boxes = [device.empty((6, trees << _PARTS_BITS * level), np.float64) for level in range(1, levels + 1)]
    device.launch(_bound_queries, boxes[-1].shape[1], queries, pending, boxes[-1])
    for level in range(levels - 1, 0, -1):
        device.launch(_bound_parts, boxes[level - 1].shape[1], boxes[level], boxes[level - 1])

    def narrow(lists: Shortlists) -> Iterator[Shortlists]:
        level, groups = lists.tree_shift // _PARTS_BITS, len(lists.starts) - 1
        if len(lists.leaves) == 0:
            return
        if level == levels:
            yield lists
        elif groups > 1 and len(lists.leaves) > _MOST_LISTED:
            for half in _halves(lists):
                yield from narrow(half)
        else:
            yield from narrow(_pass_on(device, forest, lists, boxes[level], wanted))

    count = len(forest.keys) // trees
    parents, children = np.divmod(forest.first_leaf - 1 + np.arange(count), fan)
    everything = (
        np.arange(trees + 1) * count,
        np.tile(parents << 32 | 1 << children, trees),
        np.arange(trees).repeat(count),
    )
    yield from narrow(Shortlists(0, 0, *map(device.upload, everything)))


def _halves(lists: Shortlists) -> tuple[Shortlists, Shortlists]:
    first, shift, starts, leaves, owners = lists
    middle = len(starts) // 2
    cut = int(starts[middle])
    return (
        Shortlists(first, shift, starts[: middle + 1], leaves[:cut], owners[:cut]),
        Shortlists(first + middle, shift, starts[middle:] - cut, leaves[cut:], owners[cut:]),
    )


def _pass_on(device: Device, forest: Forest, lists: Shortlists, boxes: Array, wanted: Wanted) -> Shortlists:
    """The lists of the parts of some groups."""
    parts, pairs = (len(lists.starts) - 1) * _PARTS, len(lists.leaves) * _PARTS
    guides, flags = device.empty((_GUIDE, parts), np.float64), device.empty(pairs, np.bool_)
    device.launch(_guide.with_constants(_NORM=wanted.norm), device.packets(parts), forest, lists, boxes, wanted, guides)
    device.launch(_sift.with_constants(_NORM=wanted.norm), device.packets(pairs), forest, lists, guides, flags)
    kept = device.nonzero(flags)
    starts, leaves, owners = (device.empty(size, np.int64) for size in (parts + 1, len(kept), len(kept)))
    passed = Shortlists(lists.first * _PARTS, lists.tree_shift + _PARTS_BITS, starts, leaves, owners)
    device.launch(_collect, max(parts + 1, len(kept)), lists, kept, passed)
    return passed


@kernel(grain=8192)
def _bound_queries(group: int, queries: Queries, pending: Array, boxes: Array) -> None:
    """The box of each of the smallest groups. It is inside out unless one of the group's packets is pending."""
    per_tree = boxes.shape[1] // (len(queries.starts) - 1)
    tree, first = group // per_tree, group % per_tree * _PARTS
    start = queries.starts[tree] + first
    count, waits = min(_PARTS, queries.starts[tree + 1] - start), False
    for i in range(first, first + count, lanes.WIDTH):
        waits |= pending[tree * queries.packets + i // lanes.WIDTH]
    for axis in range(3):
        low, high = np.inf, -np.inf
        for i in range(start, start + count if waits else start):
            low, high = lanes.minimum(low, queries.points[i, axis]), lanes.maximum(high, queries.points[i, axis])
        boxes[_LOW + axis, group], boxes[_HIGH + axis, group] = low, high


@kernel(grain=8192)
def _bound_parts(group: int, parts: Array, boxes: Array) -> None:
    for axis in range(3):
        low, high = np.inf, -np.inf
        for part in range(group * _PARTS, (group + 1) * _PARTS):
            low, high = lanes.minimum(low, parts[_LOW + axis, part]), lanes.maximum(high, parts[_HIGH + axis, part])
        boxes[_LOW + axis, group], boxes[_HIGH + axis, group] = low, high


@inline
def _column(table: Array, first_row: int, column: int) -> Vec:
    """Three rows of a packet's worth of columns."""
    return (
        lanes.consecutive(table, (first_row, column)),
        lanes.consecutive(table, (first_row + 1, column)),
        lanes.consecutive(table, (first_row + 2, column)),
    )


@inline
def _listed_leaf(lists: Shortlists, entry: int) -> tuple[int, int, int]:
    """Its tree, its parent, and which child it is."""
    leaf = lists.leaves[entry]
    return lists.owners[entry] >> lists.tree_shift, leaf >> 32, lanes.lowest_bit(leaf & 0xFFFFFFFF)


@inline
def _listed_points(forest: Forest, lists: Shortlists, entry: int) -> tuple[int, int]:
    tree, parent, child = _listed_leaf(lists, entry)
    return leaf_points(forest, tree, parent * fan_of(lanes.WIDTH) + 1 + child)


@inline
def _leads(low: Vec, high: Vec, pivot: Vec, point: Vec, norm: int) -> tuple[Value, Value]:
    """The least and the most by which a place in a box is farther from a point than from the pivot.

    Each axis adds its own share, which only rises or only falls from one side of the box to the other.
    """
    a = minus(_terms(low, point, norm), _terms(low, pivot, norm))
    b = minus(_terms(high, point, norm), _terms(high, pivot, norm))
    return (
        lanes.minimum(a[0], b[0]) + lanes.minimum(a[1], b[1]) + lanes.minimum(a[2], b[2]),
        lanes.maximum(a[0], b[0]) + lanes.maximum(a[1], b[1]) + lanes.maximum(a[2], b[2]),
    )


@inline
def _facing_side(
    boxes: Array, leaf: tuple[int, int, int], axis: int, low: Vec, high: Vec, pivot: Vec
) -> tuple[Value, Value]:
    """By the L2 norm, a point's lead is least at the side of a box that lies its way from the pivot.

    Gives the side for most of a leaf, and how much less the lead can be for its points that lie the other way.
    """
    tree, parent, child = leaf
    below, above = pivot[axis] - boxes[tree, parent, axis, child], boxes[tree, parent, axis + 3, child] - pivot[axis]
    overhang = lanes.maximum(lanes.minimum(below, above), 0.0)
    return lanes.where(below < above, high[axis], low[axis]), 2.0 * (high[axis] - low[axis]) * overhang


@kernel(grain=16)
def _guide(packet: int, forest: Forest, lists: Shortlists, boxes: Array, wanted: Wanted, guides: Array) -> None:
    """For each part of a group: its box, a pivot near that, and the greatest lead over the pivot of a wanted point."""
    part, column = lanes.ids(packet), lists.first * _PARTS + packet * lanes.WIDTH
    group = packet * lanes.WIDTH >> _PARTS_BITS
    first, stop = lists.starts[group] * LEAF, lists.starts[group + 1] * LEAF
    if first == stop:
        return
    low, high = _column(boxes, _LOW, column), _column(boxes, _HIGH, column)
    centre = (low[0] + high[0]) * 0.5, (low[1] + high[1]) * 0.5, (low[2] + high[2]) * 0.5
    stride = (stop - first) // (_SAMPLE + 16 * wanted.k) | 1
    least, nearest = lanes.f64(np.inf), lanes.i64(0)
    for slot in range(first, stop, stride):
        start, end = _listed_points(forest, lists, slot // LEAF)
        if start + slot % LEAF < end:
            gap = distance(centre, row(forest.points, start + slot % LEAF), _NORM)
            least, nearest = lanes.minimum(gap, least), lanes.where(gap < least, start + slot % LEAF, nearest)
    pivot, limit = row(forest.points, nearest), lanes.f64(0)
    # Deal the points into as many hands as are wanted. The best of each hand is at most `limit` beyond the pivot.
    for hand in range(wanted.k if wanted.k > 1 else 0):
        best = lanes.f64(np.inf)
        for slot in range(first + hand * stride, stop, wanted.k * stride):
            start, end = _listed_points(forest, lists, slot // LEAF)
            if start + slot % LEAF < end:
                best = lanes.minimum(_leads(low, high, pivot, row(forest.points, start + slot % LEAF), _NORM)[1], best)
        limit = lanes.maximum(limit, best)
        if not lanes.some(limit < wanted.slack):
            break
    limit = lanes.minimum(limit, wanted.slack)
    limit += (distance(low, pivot, _NORM) + distance(high, pivot, _NORM) + limit) * (_ROUNDING + wanted.blur) + 1e-300
    # If no point was met, the pivot is not one of this tree's, and rules nothing out.
    guides[_LIMIT, part] = lanes.where(low[0] <= high[0], lanes.where(least < np.inf, limit, np.inf), np.nan)
    for axis in range(3):
        guides[_LOW + axis, part], guides[_HIGH + axis, part] = low[axis], high[axis]
        guides[_PIVOT + axis, part] = pivot[axis]


@kernel(grain=2048)
def _sift(packet: int, forest: Forest, lists: Shortlists, guides: Array, flags: Array) -> None:
    """Whether each part of a group needs one of the group's leaves. A group's flags are laid out part by part."""
    entry, part = packet * lanes.WIDTH >> _PARTS_BITS, lanes.ids(packet) & _PARTS - 1
    group = lists.owners[entry] - lists.first
    column = group * _PARTS + lanes.first(part)
    low, high, pivot = _column(guides, _LOW, column), _column(guides, _HIGH, column), _column(guides, _PIVOT, column)
    start, stop = _listed_points(forest, lists, entry)
    leaf, least = _listed_leaf(lists, entry), lanes.f64(np.inf)
    if _NORM == 1:
        for i in range(start, stop):
            least = lanes.minimum(_leads(low, high, pivot, row(forest.points, i), 1)[0], least)
    else:  # One corner serves the whole leaf, which takes a third of the arithmetic.
        x, x_doubt = _facing_side(forest.boxes, leaf, 0, low, high, pivot)
        y, y_doubt = _facing_side(forest.boxes, leaf, 1, low, high, pivot)
        z, z_doubt = _facing_side(forest.boxes, leaf, 2, low, high, pivot)
        for i in range(start, stop):
            least = lanes.minimum(distance((x, y, z), row(forest.points, i), 2), least)
        least -= distance((x, y, z), pivot, 2) + x_doubt + y_doubt + z_doubt
    first, count = lists.starts[group], lists.starts[group + 1] - lists.starts[group]
    is_filled = forest.boxes[leaf[0], leaf[1], 0, leaf[2]] < np.inf
    needed = (least <= lanes.consecutive(guides, (_LIMIT, column))) & is_filled
    flags[first * _PARTS + part * count + entry - first] = needed


@kernel(grain=16384)
def _collect(i: int, lists: Shortlists, kept: Array, passed: Shortlists) -> None:
    """Turn the positions of the true flags into each part's list. An item fills one place in each array."""
    if i < len(passed.starts):
        group = i >> _PARTS_BITS
        first, stop = lists.starts[group], lists.starts[min(group + 1, len(lists.starts) - 1)]
        passed.starts[i] = lower_bound(kept, 0, len(kept), first * _PARTS + (i & _PARTS - 1) * (stop - first))
    if i < len(kept):
        owner = lists.owners[kept[i] >> _PARTS_BITS]
        first, stop = lists.starts[owner - lists.first], lists.starts[owner - lists.first + 1]
        part = (kept[i] - first * _PARTS) // (stop - first)
        passed.leaves[i] = lists.leaves[kept[i] - first * (_PARTS - 1) - part * (stop - first)]
        passed.owners[i] = owner * _PARTS + part
