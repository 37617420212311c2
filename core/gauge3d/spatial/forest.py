"""Implicit box trees over points in the order of a space-filling curve.

A leaf is `LEAF` consecutive points. Node 0 is the root, node n has the `fan` children from n * fan + 1 on, and all
leaves are on one level. Several trees share one set of arrays, so that one launch searches them all.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import row
from gauge3d.spatial.crowding import differ
from gauge3d.spatial.curves import lower_bound

LEAF = 8


class Forest(NamedTuple):
    points: Array  # (n, 3)
    keys: Array  # (trees * leaves,) the place on the curve of each leaf's last point
    starts: Array  # (trees + 1,) where each tree's points begin
    boxes: Array  # (trees, nodes, 6, fan) each child's lower and upper corners; infinite and inside out if it is empty
    first_leaf: int


@inline
def fan_of(width: int) -> int:
    """The children of a node, on a device with packets this wide. A walk tests a packet's worth of them at a time."""
    return max(2 * width, 4)


def build_forest(
    device: Device, points: Array, keys: Array, starts: Sequence[int], dtype: type, corners: Array = None, most: int = 0
) -> Forest:
    """With `corners`, (n, k) numbers of points, the leaves hold those edges or triangles in place of the points.

    With `most`, the trees serve searches for no more than so many neighbours. Those need only the first so many of a
    run of equal points, so the leaves that hold nothing but later ones count as empty.
    """
    trees, fan = len(starts) - 1, fan_of(device.width)
    counts = [max(-(-max(stop - start for start, stop in pairwise(starts)) // (LEAF * fan)), 1)]
    while counts[-1] > 1:
        counts.append(-(-counts[-1] // fan))
    # The levels above the leaves, from the lowest: the first node of each, and how many of its nodes are in use.
    levels = [((fan ** (len(counts) - 1 - height) - 1) // (fan - 1), count) for height, count in enumerate(counts)]
    first, count = levels[0]
    boxes = device.empty((trees, first + count, 6, fan), dtype)
    leaf_keys = device.empty(trees * count * fan, np.int64)
    forest = Forest(points, leaf_keys, device.upload(np.array(starts)), boxes, first * fan + 1)
    corners = device.empty((0, 1), np.int64) if corners is None else corners
    device.launch(_bound_leaves, len(leaf_keys), forest, keys, corners, most)
    for (below, used), (_, count) in pairwise(levels):
        device.launch(_bound_nodes, trees * count * fan, boxes, count * fan, below, used)
    return forest


def in_float32(device: Device, forest: Forest) -> Forest:
    """A copy of a forest whose points float32 holds exactly. A CPU walks it in half the time."""
    points, boxes = (device.empty(tuple(array.shape), np.float32) for array in (forest.points, forest.boxes))
    for source, target in (forest.points, points), (forest.boxes, boxes):
        device.launch(_copy, len(source := source.reshape(-1)), source, target.reshape(-1))
    return forest._replace(points=points, boxes=boxes)


@kernel(grain=131072)
def _copy(i: int, source: Array, target: Array) -> None:
    target[i] = source[i]


@inline
def parent_of(node: int) -> tuple[int, int]:
    """A node's parent, and which of its children the node is."""
    fan = fan_of(lanes.WIDTH)
    return node - 1 >> lanes.lowest_bit(fan), node - 1 & fan - 1


@inline
def leaf_points(forest: Forest, tree: int, node: int) -> tuple[int, int]:
    start = forest.starts[tree] + (node - forest.first_leaf) * LEAF
    return start, min(start + LEAF, forest.starts[tree + 1])


@kernel(grain=8192)
def _bound_leaves(item: int, forest: Forest, keys: Array, corners: Array, most: int) -> None:
    leaves = len(forest.keys) // len(forest.boxes)
    tree, node = item // leaves, forest.first_leaf + item % leaves
    start, stop = leaf_points(forest, tree, node)
    parent, child = parent_of(node)
    forest.keys[item] = keys[stop - 1] if start < stop else 0
    points = forest.points
    if most and forest.starts[tree] + most <= start < stop and not differ(points, start - most, stop - 1):
        stop = start
    far = type(points[0, 0])(np.inf)
    low, high = (far, far, far), (-far, -far, -far)
    for i in range(start, stop):
        for corner in range(corners.shape[1]):
            x, y, z = row(points, corners[i, corner] if len(corners) else i)
            low = lanes.minimum(low[0], x), lanes.minimum(low[1], y), lanes.minimum(low[2], z)
            high = lanes.maximum(high[0], x), lanes.maximum(high[1], y), lanes.maximum(high[2], z)
    for axis in range(3):
        forest.boxes[tree, parent, axis, child], forest.boxes[tree, parent, axis + 3, child] = low[axis], high[axis]


@kernel(grain=4096)
def _bound_nodes(item: int, boxes: Array, nodes: int, first: int, used: int) -> None:
    """Bound so many `nodes` of a level from the `first` on. Those beyond the `used` ones are empty."""
    tree, node = item // nodes, first + item % nodes
    parent, child = parent_of(node)
    for axis in range(3):
        low, high = lanes.f32(np.inf), lanes.f32(-np.inf)
        if node < first + used:
            for part in range(fan_of(lanes.WIDTH)):
                low = lanes.minimum(low, boxes[tree, node, axis, part])
                high = lanes.maximum(high, boxes[tree, node, axis + 3, part])
        boxes[tree, parent, axis, child], boxes[tree, parent, axis + 3, child] = low, high


@inline
def locate(forest: Forest, tree: int, key: Value) -> Value:
    """The position of a point that is near `key` on the curve."""
    start, first = forest.starts[tree], tree * (len(forest.keys) // len(forest.boxes))
    last = first + (forest.starts[tree + 1] - start - 1) // LEAF
    return start + (lower_bound(forest.keys, first, last, key) - first) * LEAF
