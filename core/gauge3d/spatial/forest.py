"""Implicit box trees over points in the order of a space-filling curve, and the walks through them.

A leaf is `LEAF` consecutive points. Node 1 is the root, node n has children 2n and 2n + 1, and the leaves fill the
second half of the nodes. Several trees share one set of arrays, so that one launch searches them all.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.spatial.curves import lower_bound

LEAF = 8
STACK = 32
_LEVELS_PER_LAUNCH = 5


class Forest(NamedTuple):
    points: Array  # (n, 3)
    keys: Array  # (n,) places on the curve, sorted within each tree
    starts: Array  # (trees + 1,) where each tree's points begin
    boxes: Array  # (trees, nodes, 6) lower and upper corners; an empty node's are infinite and inside out


def build_forest(
    device: Device, points: Array, keys: Array, starts: Sequence[int], dtype: type, corners: Array = None
) -> Forest:
    """With `corners`, (n, k) numbers of points, the leaves hold those edges or triangles in place of the points."""
    largest = max(stop - start for start, stop in pairwise(starts))
    trees, leaves = len(starts) - 1, 1 << (max(largest - 1, 0) // LEAF).bit_length()
    forest = Forest(points, keys, device.upload(np.array(starts)), device.empty((trees, 2 * leaves, 6), dtype))
    corners = device.empty((0, 1), np.int64) if corners is None else corners
    device.launch(_bound_leaves, trees * leaves, forest, corners)
    nodes = leaves
    while nodes > 1:
        span = min(nodes, 1 << _LEVELS_PER_LAUNCH)
        nodes //= span
        device.launch(_bound_subtrees, trees * nodes, forest.boxes, nodes, span)
    return forest


@inline
def leaf_points(forest: Forest, tree: int, node: int) -> tuple[int, int]:
    start = forest.starts[tree] + (node - (forest.boxes.shape[1] >> 1)) * LEAF
    return start, min(start + LEAF, forest.starts[tree + 1])


@kernel(grain=8192)
def _bound_leaves(item: int, forest: Forest, corners: Array) -> None:
    leaves = forest.boxes.shape[1] >> 1
    tree, node = item // leaves, leaves + item % leaves
    start, stop = leaf_points(forest, tree, node)
    for axis in range(3):
        low, high = lanes.f32(np.inf), lanes.f32(-np.inf)
        for i in range(start, stop):
            for corner in range(corners.shape[1]):
                coordinate = forest.points[corners[i, corner] if len(corners) else i, axis]
                low, high = lanes.minimum(low, coordinate), lanes.maximum(high, coordinate)
        forest.boxes[tree, node, axis] = low
        forest.boxes[tree, node, axis + 3] = high


@kernel(grain=1024)
def _bound_subtrees(item: int, boxes: Array, roots: int, span: int) -> None:
    """Bound the subtree of one of a level's `roots` nodes, given its `span` descendants further down."""
    tree, root = item // roots, roots + item % roots
    while span > 1:
        span >>= 1
        for node in range(root * span, (root + 1) * span):
            for axis in range(3):
                boxes[tree, node, axis] = lanes.minimum(boxes[tree, 2 * node, axis], boxes[tree, 2 * node + 1, axis])
                top = axis + 3
                boxes[tree, node, top] = lanes.maximum(boxes[tree, 2 * node, top], boxes[tree, 2 * node + 1, top])


@inline
def locate(forest: Forest, tree: int, key: int) -> int:
    """The position of a point that is next to `key` on the curve."""
    return lower_bound(forest.keys, forest.starts[tree], forest.starts[tree + 1] - 1, key)


@inline
def _gap(low: Value, high: Value, position: Value) -> Value:
    return position - lanes.minimum(lanes.maximum(position, low), high)


@inline
def _box_distance(boxes: Array, tree: int, node: int, x: Value, y: Value, z: Value) -> Value:
    dx = _gap(boxes[tree, node, 0], boxes[tree, node, 3], x)
    dy = _gap(boxes[tree, node, 1], boxes[tree, node, 4], y)
    dz = _gap(boxes[tree, node, 2], boxes[tree, node, 5], z)
    return dx * dx + dy * dy + dz * dz


@inline
def start_walk(forest: Forest, tree: int, near: int, stack: Array) -> int:
    """Begin a walk at the leaf of point `near`, to work outwards from there. Gives the depth of the stack.

    `stack` is `lanes.shared(STACK, np.int32)`. A good `near` makes the walk short; any gives the same result.
    """
    leaves = forest.boxes.shape[1] >> 1
    node = leaves + (near - forest.starts[tree]) // LEAF
    depth = 0
    while leaves >> depth > 1:
        depth += 1
    for level in range(depth):
        stack[depth - 1 - level] = (node >> level) ^ 1
    stack[depth] = node
    return depth + 1


@inline
def next_leaf(
    forest: Forest, tree: int, x: Value, y: Value, z: Value, reach: Value, stack: Array, depth: int
) -> tuple[int, int, int]:
    """Walk on to a leaf whose box some lane can reach; `reach` is a finite squared distance, in the points' type.

    Gives the start and stop of the leaf's points, which are equal once the walk is over, and the stack's new depth.
    """
    boxes = forest.boxes
    while depth > 0:
        depth -= 1
        node = lanes.i64(stack[depth])
        wanted = lanes.some(_box_distance(boxes, tree, node, x, y, z) <= reach)
        while wanted:
            if node >= boxes.shape[1] >> 1:
                start, stop = leaf_points(forest, tree, node)
                return start, stop, depth
            left = _box_distance(boxes, tree, 2 * node, x, y, z)
            right = _box_distance(boxes, tree, 2 * node + 1, x, y, z)
            for_left, for_right = left <= reach, right <= reach
            votes = lanes.count(for_right & (right < left)) - lanes.count(for_left & (left <= right))
            node = 2 * node + lanes.i64(votes > 0)
            stack[depth] = node ^ 1
            depth += lanes.i64(lanes.some(for_left) & lanes.some(for_right))
            wanted = lanes.some(for_left | for_right)
    return 0, 0, 0


@inline
def _trailing_zeros(number: int) -> Value:
    return (lanes.bits_of_f32(number & -number) >> 23) - 127


@inline
def next_leaf_in_order(forest: Forest, x: Value, y: Value, z: Value, reach: Value, node: int) -> tuple[int, int, int]:
    """Walk the first tree from left to right, from `node`, which is 1 at the start, to a leaf that some lane can reach.

    Each lane meets its points in the same order whatever the other lanes hold, which a sum needs. Gives the start
    and stop of the leaf's points, which are equal once the walk is over, and the node to go on from.
    """
    while node > 0:
        here = node
        wanted = lanes.some(_box_distance(forest.boxes, 0, here, x, y, z) <= reach)
        if wanted and here < forest.boxes.shape[1] >> 1:
            node = 2 * here
            continue
        node += 1
        node >>= _trailing_zeros(node)  # Up while this was a right child, then over to the right.
        node = node if node > 1 else 0
        if wanted:
            start, stop = leaf_points(forest, 0, here)
            return start, stop, node
    return 0, 0, 0
