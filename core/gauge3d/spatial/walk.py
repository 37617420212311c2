"""Walk a tree of a forest with a packet of queries, from leaf to leaf.

The lanes serve twice. To sift a node's children, each lane holds a child, and is tested against the box round the
packet. A child that passes is then tested against the queries themselves, with a query in each lane.
"""

from typing import NamedTuple

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot
from gauge3d.spatial.forest import LEAF, Forest, fan_of, leaf_points, parent_of

STACK = 16
# On entering a node of which more children than this are waiting, it pays to begin with the most promising.
_CROWD = 3


class Walk(NamedTuple):
    """How far a walk has come. The whole packet shares it."""

    node: int  # The node that the walk is in.
    waiting: int  # A bit for each of that node's children that is yet to be tried.
    top: int  # The highest node that it has been in. When nothing waits below that, the walk climbs to its parent.
    stack: Array  # Nodes to come back to, each with its waiting children in the low 32 bits.
    floor: int  # Where the stack begins in that array.
    depth: int  # Where it ends.
    companions: int  # From `lanes.companions`.


@inline
def walk_from(forest: Forest, tree: int, near: int, stack: Array) -> Walk:
    """Begin at the leaf of point `near`, to work outwards. `stack` is `lanes.shared(STACK, np.int64)`.

    A good `near` makes the walk short; any gives the same result.
    """
    leaf = forest.first_leaf + (near - forest.starts[tree]) // LEAF
    node, child = parent_of(leaf)
    return Walk(node, 1 << child, leaf, stack, 0, 0, lanes.companions())


@inline
def walk_in_order(stack: Array) -> Walk:
    """Begin to walk the first tree from left to right.

    Each lane then meets its points in the same order whatever the other lanes hold, which a sum needs.
    """
    return Walk(0, (1 << fan_of(lanes.WIDTH)) - 1, 0, stack, 0, 0, lanes.companions())


@inline
def walk_through(leaves: Array, start: int, stop: int) -> Walk:
    """Begin to walk through `leaves[start:stop]` alone. They have the form of a stack's entries."""
    return Walk(0, 0, 0, leaves, start, stop, lanes.companions())


@inline
def _gap(low: Value, high: Value, position: Value) -> Value:
    return position - lanes.minimum(lanes.maximum(position, low), high)


@inline
def _distance(boxes: Array, tree: int, node: int, child: int, query: Vec) -> Value:
    gaps = (
        _gap(boxes[tree, node, 0, child], boxes[tree, node, 3, child], query[0]),
        _gap(boxes[tree, node, 1, child], boxes[tree, node, 4, child], query[1]),
        _gap(boxes[tree, node, 2, child], boxes[tree, node, 5, child], query[2]),
    )
    return dot(gaps, gaps)


@inline
def _gaps(boxes: Array, tree: int, node: int, axis: int, child: int, low: Vec, high: Vec) -> Value:
    before = lanes.consecutive(boxes, (tree, node, axis, child)) - high[axis]
    after = low[axis] - lanes.consecutive(boxes, (tree, node, axis + 3, child))
    return lanes.maximum(lanes.maximum(before, after), lanes.f32(0))


@inline
def _distances(boxes: Array, tree: int, node: int, child: int, low: Vec, high: Vec) -> Value:
    """The squared distances from one box to a packet's worth of children, from `child` on."""
    gaps = (
        _gaps(boxes, tree, node, 0, child, low, high),
        _gaps(boxes, tree, node, 1, child, low, high),
        _gaps(boxes, tree, node, 2, child, low, high),
    )
    return dot(gaps, gaps)


@inline
def _sift(boxes: Array, tree: int, node: int, query: Vec, reach: Value) -> int:
    """A bit for each child that some lane may reach."""
    low = lanes.least(query[0]), lanes.least(query[1]), lanes.least(query[2])
    high = lanes.greatest(query[0]), lanes.greatest(query[1]), lanes.greatest(query[2])
    wanted, farthest = 0, lanes.greatest(reach)
    for child in range(0, fan_of(lanes.WIDTH), lanes.WIDTH):
        wanted |= lanes.bits(_distances(boxes, tree, node, child, low, high) <= farthest) << child
    return wanted


@inline
def _most_promising(boxes: Array, tree: int, node: int, waiting: int, query: Vec, reach: Value) -> Value:
    """The waiting child that is nearest to the query whose reach is the longest."""
    lane = lanes.lowest_bit(lanes.bits(reach == lanes.greatest(reach)))
    focus = lanes.of_lane(query[0], lane), lanes.of_lane(query[1], lane), lanes.of_lane(query[2], lane)
    fan, best = fan_of(lanes.WIDTH), lanes.ids(0) | 1 << 62
    for first in range(0, fan, lanes.WIDTH):
        child = first + lanes.ids(0)
        ranked = lanes.bits_of_f32(_distances(boxes, tree, node, first, focus, focus)) * fan | child
        best = lanes.where((waiting >> child & 1 == 1) & (ranked < best), ranked, best)
    return lanes.i64(lanes.first(lanes.least(best)) & fan - 1)


@inline
def _is_crowded(waiting: int) -> bool:
    for _ in range(_CROWD):
        waiting &= waiting - 1
    return waiting != 0


@inline
def next_leaf(forest: Forest, tree: int, query: Vec, reach: Value, walk: Walk) -> tuple[int, int, Walk]:
    """Walk on to a leaf whose box some lane can reach; `reach` is a finite squared distance, in the points' type.

    Gives the start and stop of the leaf's points, which are equal once the walk is over, and the walk. Every
    walk must be taken to its end.
    """
    return _walk_on(forest, tree, query, reach, walk, False)


@inline
def next_in_order(forest: Forest, query: Vec, reach: Value, walk: Walk) -> tuple[int, int, Walk]:
    """As `next_leaf`, for a walk from `walk_in_order`."""
    return _walk_on(forest, 0, query, reach, walk, True)


@inline
def _walk_on(forest: Forest, tree: int, query: Vec, reach: Value, walk: Walk, in_order: bool) -> tuple[int, int, Walk]:
    node, waiting, top, stack, floor, depth, companions = walk
    boxes, start, stop, entered = forest.boxes, 0, 0, False
    # Keep this loop's single exit, and the wait after it. A warp's 32 threads share some registers. On Hopper GPUs,
    # threads that left early ran ahead and overwrote those, and the threads still walking then read outside the tree.
    while start == stop and (waiting != 0 or depth > floor or top > 0):
        if waiting == 0 and depth > floor:
            depth -= 1
            node, waiting = stack[depth] >> 32, stack[depth] & 0xFFFFFFFF
        elif waiting == 0:
            node, child = parent_of(top)
            top, waiting, entered = node, _sift(boxes, tree, node, query, reach) & ~(1 << child), True
        if waiting != 0:
            child = lanes.lowest_bit(waiting)
            if entered and not in_order and _is_crowded(waiting):
                child = _most_promising(boxes, tree, node, waiting, query, reach)
            waiting, entered = waiting & ~(1 << child), False
            if lanes.some(_distance(boxes, tree, node, child, query) <= reach):
                child += node * fan_of(lanes.WIDTH) + 1
                if child >= forest.first_leaf:
                    start, stop = leaf_points(forest, tree, child)
                else:
                    stack[depth] = node << 32 | waiting
                    depth += lanes.i64(waiting != 0)
                    node, waiting, entered = child, _sift(boxes, tree, child, query, reach), True
    if start == stop:
        lanes.wait_for(companions)
    return start, stop, Walk(node, waiting, top, stack, floor, depth, companions)
