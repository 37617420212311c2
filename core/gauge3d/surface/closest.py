"""The exact closest point on a mesh."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, cross, dot, minus, pick, row, set_row, times
from gauge3d.spatial.index import Index, build_index, walk_starts
from gauge3d.spatial.walk import STACK, next_leaf, walk_from
from gauge3d.surface.weld import Welded

_FAR = 1e300


class Closest(NamedTuple):
    faces: Array  # (n,) int64
    weights: Array  # (n, 3) barycentric


def closest_points(device: Device, queries: Array, mesh: Welded) -> Closest:
    """Of faces at one distance, one that has the point as a corner wins, and then the earlier one."""
    index = build_index(device, mesh.points, mesh.keys, mesh.grid, mesh.faces)
    closest = Closest(device.empty(len(queries), np.int64), device.empty((len(queries), 3), np.float64))
    starts = walk_starts(device, queries, index)
    device.launch(_find_closest, len(starts), queries, index, starts, mesh.faces, closest)
    return closest


@inline
def _on_segment(offset: Vec, side: Vec) -> tuple[Value, Value]:
    """The squared distance to a segment, and how far along it the closest point is."""
    share = lanes.minimum(lanes.maximum(dot(offset, side) / dot(side, side), 0.0), 1.0)
    gap = minus(offset, times(side, share))
    return dot(gap, gap), share


@inline
def _on_triangle(point: Vec, a: Vec, b: Vec, c: Vec) -> tuple[Value, Vec]:
    offset, u, v = minus(point, a), minus(b, a), minus(c, a)
    distance, share = _on_segment(offset, u)
    weights = 1.0 - share, share, 0.0 * share
    other, share = _on_segment(offset, v)
    distance, weights = (
        lanes.minimum(other, distance),
        pick(other < distance, (1.0 - share, 0.0 * share, share), weights),
    )
    other, share = _on_segment(minus(point, b), minus(c, b))
    distance, weights = (
        lanes.minimum(other, distance),
        pick(other < distance, (0.0 * share, 1.0 - share, share), weights),
    )

    normal = cross(u, v)
    inverse = 1.0 / dot(normal, normal)
    second, third = dot(offset, cross(v, normal)) * inverse, dot(offset, cross(normal, u)) * inverse
    height = dot(offset, normal)
    within = (second > 0) & (third > 0) & (second + third < 1) & (height * height * inverse < distance)
    weights = pick(within, (1.0 - second - third, second, third), weights)
    return lanes.where(within, height * height * inverse, distance), weights


@inline
def _to_box(point: Vec, a: Vec, b: Vec, c: Vec) -> Value:
    """The squared distance to a triangle's box, which rules most out in a fraction of the time."""
    total = lanes.f64(0)
    for axis in range(3):
        low, high = (
            lanes.minimum(lanes.minimum(a[axis], b[axis]), c[axis]),
            lanes.maximum(lanes.maximum(a[axis], b[axis]), c[axis]),
        )
        gap = point[axis] - lanes.minimum(lanes.maximum(point[axis], low), high)
        total += gap * gap
    return total


@kernel(grain=64)
def _find_closest(packet: int, queries: Array, index: Index, starts: Array, faces: Array, closest: Closest) -> None:
    query, points = lanes.minimum(lanes.ids(packet), len(queries) - 1), index.forest.points
    x, y, z = row(queries, query)
    least, best_rank, best_weights = lanes.f64(_FAR), lanes.i64(0), (0.0 * x + 1.0, 0.0 * x, 0.0 * x)
    # The walk reaches a little farther than the best so far, so that rounding hides neither of two equally near faces.
    rounding = 1e-10 / (index.grid.scale * index.grid.scale)
    walk = walk_from(index.forest, 0, starts[packet], lanes.shared(STACK, np.int64))
    while True:
        reach = least * (1 + 1e-6) + rounding
        start, stop, walk = next_leaf(index.forest, 0, (x, y, z), reach, walk)
        if start == stop:
            break
        wanted = 0
        for face in range(start, stop):
            a, b, c = row(faces, face)
            gap = _to_box((x, y, z), row(points, a), row(points, b), row(points, c))
            wanted |= lanes.i64(lanes.some(gap <= reach)) << face - start
        while wanted:
            face, wanted = start + lanes.lowest_bit(wanted), wanted & wanted - 1
            a, b, c = row(faces, face)
            distance, weights = _on_triangle((x, y, z), row(points, a), row(points, b), row(points, c))
            at_corner = (weights[0] == 1) | (weights[1] == 1) | (weights[2] == 1)
            rank = lanes.where(at_corner, face, face + (1 << 32))
            better = (distance < least) | ((distance == least) & (rank < best_rank))
            least, best_rank = lanes.where(better, distance, least), lanes.where(better, rank, best_rank)
            best_weights = pick(better, weights, best_weights)
    closest.faces[query] = best_rank & 0xFFFFFFFF
    set_row(closest.weights, query, best_weights)
