"""The k nearest points in a forest of float32 points. Of points at the same distance, the earlier one is nearer."""

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.lanes import Value
from gauge3d.spatial.forest import Forest, next_leaf, start_walk

# A candidate is one integer: the bits of its squared distance above its position. This one is as far as float32 goes.
_NOBODY = 0x7F7FFFFF << 32


@inline
def find_nearest(
    forest: Forest, tree: int, x: Value, y: Value, z: Value, near: int, k: int, nearest: Array, stack: Array
) -> None:
    """Fill `nearest[:k]` with positions, nearest first. If the tree has under `k` points, the rest are 0."""
    for rank in range(k):
        nearest[rank] = _NOBODY
    points = forest.points
    depth = start_walk(forest, tree, near, stack)
    while True:
        start, stop, depth = next_leaf(forest, tree, x, y, z, lanes.f32_of_bits(nearest[k - 1] >> 32), stack, depth)
        if start == stop:
            break
        for i in range(start, stop):
            dx, dy, dz = x - points[i, 0], y - points[i, 1], z - points[i, 2]
            candidate = lanes.bits_of_f32(dx * dx + dy * dy + dz * dz) << 32 | i
            if lanes.some(candidate < nearest[k - 1]):
                for rank in range(k - 1, 0, -1):
                    nearest[rank] = lanes.minimum(nearest[rank], lanes.maximum(nearest[rank - 1], candidate))
                nearest[0] = lanes.minimum(nearest[0], candidate)
    for rank in range(k):
        nearest[rank] = nearest[rank] & 0xFFFFFFFF
