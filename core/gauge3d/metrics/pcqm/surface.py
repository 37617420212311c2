"""Quadrics fitted around the reference's points: where a point projects on a cloud, and the curvature there."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, clear
from gauge3d.compute.math.pivoted import solve_pivoted
from gauge3d.compute.math.vec3 import Vec, dot, minus, row, times
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.frames import FRAME, MOMENTS, add_moments, fit_frame, principal_frame
from gauge3d.spatial.index import Index
from gauge3d.spatial.nearest import Tags, find_nearest
from gauge3d.spatial.walk import STACK, next_in_order, walk_in_order

NEIGHBORS = 20
_TERMS = 6  # u², v², uv, u, v, 1
_COLUMNS = _TERMS + 1  # and the height
_SYSTEM = _TERMS * _COLUMNS
_FIT = _TERMS * _TERMS  # where the coefficients end up
# A term with less than this share of its square unexplained by earlier terms counts as their combination.
_DEPENDENT = 1e-10


@inline
def _add_row(system: Array, frame: Array, weight: Value, offset: Vec) -> None:
    """Add a neighbour at this offset to the normal equations, in the lanes where `weight` is 1."""
    x, y, z = times(offset, weight)
    height = frame[0] * x + frame[1] * y + frame[2] * z
    v, u = frame[3] * x + frame[4] * y + frame[5] * z, frame[6] * x + frame[7] * y + frame[8] * z
    terms = u * u, v * v, u * v, u, v, weight + 0.0 * u, height
    for column in range(_COLUMNS):
        for term in range(min(column + 1, _TERMS)):
            system[column * _TERMS + term] += terms[term] * terms[column]


@inline
def _solve(system: Array, notes: Array) -> None:
    """Solve the normal equations as MEPP's program solves the neighbours' own rows: by pivoted QR.

    The equations' Cholesky factor is the R of those rows, so a QR of that factor picks the same pivots.
    """
    for term in range(_TERMS):
        whole, inverse = system[term * _TERMS + term], lanes.f64(0)
        for column in range(term, _COLUMNS):
            entry = system[column * _TERMS + term]
            for above in range(term):
                entry -= system[term * _TERMS + above] * system[column * _TERMS + above]
            if column == term:
                inverse = lanes.where(entry > _DEPENDENT * whole, 1.0 / lanes.sqrt(absolute(entry)), 0.0)
            system[column * _TERMS + term] = entry * inverse
    solve_pivoted(system, _TERMS, _TERMS, 1, _TERMS, notes)


@kernel(grain=64)
def project(
    packet: int, queries: Array, index: Index, starts: Array, tags: Tags, projections: Array, closest: Array
) -> None:
    """Each query's projection on the fit to its nearest points, or the nearest one if that is closer; and that one."""
    query, points = lanes.minimum(lanes.ids(packet), len(queries) - 1), index.forest.points
    position, nearest = row(queries, query), lanes.local(NEIGHBORS, np.int64)
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    system, notes = lanes.local(_SYSTEM, np.float64), lanes.local(_COLUMNS, np.float64)
    find_nearest(index.forest, 0, position, starts[packet], NEIGHBORS, tags, nearest)
    fit_frame(points, position, nearest, 0, NEIGHBORS, moments, frame)
    clear(system, _SYSTEM)
    for rank in range(min(NEIGHBORS, len(points))):
        _add_row(system, frame, 1.0, minus(row(points, nearest[rank]), position))
    _solve(system, notes)

    j, height = nearest[0], system[_FIT + 5]
    offset = minus(row(points, j), position)
    on_fit = height * height < dot(offset, offset)
    for axis in range(3):
        projections[query, axis] = lanes.where(on_fit, queries[query, axis] + height * frame[axis], points[j, axis])
    closest[query] = j


@inline
def _add_neighbors(forest: Forest, position: Vec, reach: float, sums: Array, frame: Array) -> None:
    """Add the points within reach to the normal equations in a frame or, with no frame, to the moments."""
    walk = walk_in_order(lanes.shared(STACK, np.int64))
    while True:
        start, stop, walk = next_in_order(forest, position, reach, walk)
        if start == stop:
            break
        for j in range(start, stop):
            offset = minus(row(forest.points, j), position)
            inside = dot(offset, offset) < reach
            if frame is None:
                add_moments(sums, lanes.where(inside, 1.0, 0.0), offset)
            elif lanes.some(inside):
                _add_row(sums, frame, lanes.where(inside, 1.0, 0.0), offset)


@kernel(grain=64)
def fit_curvatures(packet: int, queries: Array, index: Index, radius: float, size: float, curvatures: Array) -> None:
    """`size` times the magnitude of the mean curvature of the fit to the points within `radius` of each query."""
    query = lanes.minimum(lanes.ids(packet), len(queries) - 1)
    position = row(queries, query)
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    system, notes = lanes.local(_SYSTEM, np.float64), lanes.local(_COLUMNS, np.float64)
    clear(moments, MOMENTS)
    clear(system, _SYSTEM)
    _add_neighbors(index.forest, position, radius * radius, moments, None)
    principal_frame(moments, frame)
    _add_neighbors(index.forest, position, radius * radius, system, frame)
    _solve(system, notes)

    a, b, c, d, e = system[_FIT], system[_FIT + 1], system[_FIT + 2], system[_FIT + 3], system[_FIT + 4]
    slope = 1.0 + d * d + e * e
    curvature = absolute(((1.0 + d * d) * b + (1.0 + e * e) * a - c * d * e) / (slope * lanes.sqrt(slope)))
    curvatures[query] = lanes.where(curvature < np.inf, size * curvature, 0.0)
