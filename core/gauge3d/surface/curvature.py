"""Curvature tensors by normal cycles (Cohen-Steiner and Morvan), for a mesh measured in its reference's diagonals."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, angle
from gauge3d.compute.math.vec3 import Vec, cross, dot, length, minus, pick, plus, row, set_row, times, unit
from gauge3d.errors import InputError
from gauge3d.spatial.balls import launch_sums, mean_within
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.index import build_index
from gauge3d.spatial.walk import STACK, next_in_order, walk_in_order
from gauge3d.surface.slivers import steady_normals
from gauge3d.surface.topology import Surface, area_vector, around
from gauge3d.surface.weld import Welded

# Rounding to float32 moves a vertex by up to about this. A bend that it could explain is no bend.
_ROUNDING = 2.0**-22
# Where two faces fold shut, the least noise flips the bend's sign, so its last 20° fade to nothing.
_FOLDED = np.pi / 9
# A window that holds more vertices than the first, and more than one in so many of all, is no longer local.
_MANY_NEIGHBORS, _FEWEST_WINDOWS = 1000, 100
_MOST_IN_FAN = 2048


class Bends(NamedTuple):
    """For each hinge."""

    ends: Array  # (e, 2) its vertices, the lower first
    angles: Array  # (e,) between its faces' normals; positive where convex
    lengths: Array  # (e,)
    directions: Array  # (e, 3)
    normals: Array  # (e, 3)


class Curvatures(NamedTuple):
    """For each vertex: the principal curvatures as magnitudes, and their directions."""

    least: Array
    most: Array
    least_directions: Array
    most_directions: Array


def measure_bends(device: Device, surface: Surface, vectors: Array = None) -> Bends:
    """`vectors` stand in for the faces' own area vectors."""
    vectors = device.empty((0, 3), np.float64) if vectors is None else vectors
    count = len(surface.hinges)
    floats = (device.empty(shape, np.float64) for shape in (count, count, (count, 3), (count, 3)))
    bends = Bends(device.empty((count, 2), np.int64), *floats)
    device.launch(_bend_hinges, device.packets(count), surface, vectors, bends)
    return bends


def principal_curvatures(device: Device, mesh: Welded, surface: Surface, radius: float) -> Curvatures:
    """From the edges within `radius` of each vertex, cut off at that sphere."""
    neighbors = mean_within(device, mesh.points, radius)
    _check_crowding(surface, neighbors)
    vectors, normals = steady_normals(device, surface, radius / 4)
    count, bends = len(mesh.points), measure_bends(device, surface, vectors)
    edges = build_index(device, mesh.points, mesh.keys, mesh.grid, bends.ends).forest
    curvatures = Curvatures(*(device.empty(shape, np.float64) for shape in (count, count, (count, 3), (count, 3))))
    arguments, pairs = (edges, bends, normals, radius, curvatures), neighbors * len(bends.ends)
    launch_sums(device, "curvature tensors", pairs, _sum_tensors, device.packets(count), *arguments)
    return curvatures


def _check_crowding(surface: Surface, neighbors: float) -> None:
    """Refuse the meshes on which the work would grow as the square of the vertices."""
    count = len(surface.points)
    if neighbors > max(_MANY_NEIGHBORS, count / _FEWEST_WINDOWS):
        raise InputError(
            f"too crowded for curvature tensors: their windows, which are sized by the reference's box, hold about "
            f"{neighbors:,.0f} of its {count:,} vertices each, and the limit is {_MANY_NEIGHBORS:,} or 1 in "
            f"{_FEWEST_WINDOWS}. If an object stands on a large floor, score it without that",
            "too_crowded",
        )
    if (most := int((surface.fans[1:] - surface.fans[:-1]).max())) > _MOST_IN_FAN:
        detail = (
            f"too crowded for curvature tensors: {most:,} faces meet at one vertex, and the limit is {_MOST_IN_FAN:,}"
        )
        raise InputError(detail, "too_crowded")


@kernel(grain=256)
def _bend_hinges(packet: int, surface: Surface, vectors: Array, bends: Bends) -> None:
    hinge, points = lanes.minimum(lanes.ids(packet), len(surface.hinges) - 1), surface.points
    a, b, c = around(surface.faces, surface.hinges[hinge, 0])
    if len(vectors):
        one, other = row(vectors, surface.hinges[hinge, 0] // 3), row(vectors, surface.hinges[hinge, 1] // 3)
    else:
        one = area_vector(points, a, b, c)
        other = area_vector(points, b, a, around(surface.faces, surface.hinges[hinge, 1])[2])
    edge = minus(row(points, b), row(points, a))
    sine = dot(cross(unit(one), unit(other)), unit(edge))
    # A vector that stands in for a sliver's may lean along the edge. Only the turn about the edge is a bend.
    cosine = dot(unit(one), unit(other)) - dot(unit(one), unit(edge)) * dot(unit(other), unit(edge))
    bend = angle(absolute(sine), cosine)
    bend *= lanes.minimum((np.pi - bend) / _FOLDED, 1.0)
    lower_height = lanes.minimum(length(one), length(other)) / length(edge)
    bends.angles[hinge] = lanes.where(bend * lower_height >= _ROUNDING, lanes.where(sine > 0, bend, -bend), 0.0)
    bends.ends[hinge, 0], bends.ends[hinge, 1] = lanes.minimum(a, b), lanes.maximum(a, b)
    bends.lengths[hinge] = length(edge)
    set_row(bends.directions, hinge, times(unit(edge), lanes.where(a < b, 1.0, -1.0)))
    set_row(bends.normals, hinge, unit(plus(unit(one), unit(other))))


@inline
def _tangents(normal: Vec) -> tuple[Vec, Vec]:
    first = unit(cross(normal, pick(absolute(normal[0]) < 0.7, (1.0, 0.0, 0.0), (0.0, 1.0, 0.0))))
    return first, cross(normal, first)


@inline
def _length_within(offset: Vec, direction: Vec, whole: float, reach: float) -> Value:
    """How much of an edge lies in a sphere whose centre is at `offset` from the edge's start."""
    middle = dot(offset, direction)
    half = lanes.sqrt(lanes.maximum(reach - (dot(offset, offset) - middle * middle), 0.0))
    return lanes.maximum(lanes.minimum(middle + half, whole) - lanes.maximum(middle - half, 0.0), 0.0)


@kernel(grain=64)
def _sum_tensors(
    item: int, first_packet: int, edges: Forest, bends: Bends, normals: Array, radius: float, out: Curvatures
) -> None:
    """The tensor is taken in the tangent plane. In space, its normal could not be told from a flat direction."""
    vertex = lanes.minimum(lanes.ids(first_packet + item), len(normals) - 1)
    centre, normal, reach = row(edges.points, vertex), row(normals, vertex), radius * radius
    s, t = _tangents(normal)
    ss, tt, st, walk = lanes.f64(0), lanes.f64(0), lanes.f64(0), walk_in_order(lanes.shared(STACK, np.int64))
    while True:
        start, stop, walk = next_in_order(edges, centre, reach, walk)
        if start == stop:
            break
        wanted = 0
        for edge in range(start, stop):  # Many edges of a leaf are out of every lane's reach.
            arm = 0.5 * bends.lengths[edge]
            offset = minus(
                centre, plus(row(edges.points, bends.ends[edge, 0]), times(row(bends.directions, edge), arm))
            )
            wanted |= (
                lanes.i64(lanes.some(dot(offset, offset) < 1.001 * (radius + arm) * (radius + arm))) << edge - start
            )
        while wanted:
            edge, wanted = start + lanes.lowest_bit(wanted), wanted & wanted - 1
            a, direction = bends.ends[edge, 0], row(bends.directions, edge)
            inside = _length_within(minus(centre, row(edges.points, a)), direction, bends.lengths[edge], reach)
            # An edge that faces the other way is on the far side of a thin wall. From 120° to 150° away, it fades out.
            facing = lanes.minimum(
                lanes.maximum((dot(row(bends.normals, edge), normal) + 0.866) * (1 / 0.366), 0.0), 1.0
            )
            facing = lanes.where((vertex == a) | (vertex == bends.ends[edge, 1]), 1.0, facing)
            # An edge that only grazes the sphere counts as outside, as it would if the walk had not come by.
            weight = lanes.where(inside > 1e-4 * radius, facing * inside * bends.angles[edge], 0.0)
            u, v = dot(direction, s), dot(direction, t)
            ss, tt, st = ss + weight * u * u, tt + weight * v * v, st + weight * u * v

    mean, half = 0.5 * (ss + tt), 0.5 * (ss - tt)
    spread = lanes.sqrt(half * half + st * st)
    u, v = lanes.where(half < 0, st, half + spread), lanes.where(half < 0, spread - half, st)
    upper = pick(spread > 0, unit(plus(times(s, u), times(t, v))), s)  # The eigenvector of mean + spread.
    lower = cross(normal, upper)
    out.most[vertex] = (absolute(mean) + spread) / (np.pi * reach)
    out.least[vertex] = absolute(absolute(mean) - spread) / (np.pi * reach)
    # A surface bends across its sharp edges, so each eigenvector is the direction of the other curvature.
    set_row(out.least_directions, vertex, pick(mean < 0, lower, upper))
    set_row(out.most_directions, vertex, pick(mean < 0, upper, lower))
