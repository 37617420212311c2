"""Quadrics fitted around the reference's points: where a point projects on a cloud, and the curvature there."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.elementary import absolute, clear
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.pivoted import solve_pivoted
from gauge3d.spatial.forest import STACK, next_leaf_in_order
from gauge3d.spatial.frames import FRAME, MOMENTS, add_moments, principal_frame
from gauge3d.spatial.index import Index, point_near
from gauge3d.spatial.nearest import Tags, find_nearest

NEIGHBORS = 20
_TERMS = 6  # u², v², uv, u, v, 1
_COLUMNS = _TERMS + 1  # and the height
_SYSTEM = _TERMS * _COLUMNS
_FIT = _TERMS * _TERMS  # where the coefficients end up
# A term with less than this share of its square unexplained by earlier terms counts as their combination.
_DEPENDENT = 1e-10


@inline
def _add_row(system: Array, frame: Array, weight: Value, x: Value, y: Value, z: Value) -> None:
    """Add a neighbour at this offset to the normal equations, in the lanes where `weight` is 1."""
    x, y, z = weight * x, weight * y, weight * z
    height = frame[0] * x + frame[1] * y + frame[2] * z
    v, u = frame[3] * x + frame[4] * y + frame[5] * z, frame[6] * x + frame[7] * y + frame[8] * z
    terms = u * u, v * v, u * v, u, v, weight + 0.0 * u, height
    for column in range(_COLUMNS):
        for row in range(min(column + 1, _TERMS)):
            system[column * _TERMS + row] += terms[row] * terms[column]


@inline
def _solve(system: Array, notes: Array) -> None:
    """The normal equations' Cholesky factor is the R of a QR, so it pivots as the neighbours' own rows would."""
    for row in range(_TERMS):
        whole, inverse = system[row * _TERMS + row], lanes.f64(0)
        for column in range(row, _COLUMNS):
            entry = system[column * _TERMS + row]
            for above in range(row):
                entry -= system[row * _TERMS + above] * system[column * _TERMS + above]
            if column == row:
                inverse = lanes.where(entry > _DEPENDENT * whole, 1.0 / lanes.sqrt(absolute(entry)), 0.0)
            system[column * _TERMS + row] = entry * inverse
    solve_pivoted(system, _TERMS, _TERMS, 1, _TERMS, notes)


@kernel(grain=64)
def project(packet: int, queries: Array, index: Index, tags: Tags, projections: Array, closest: Array) -> None:
    """Each query's projection on the fit to its nearest points, or the nearest one if that is closer; and that one."""
    query, points = lanes.minimum(lanes.ids(packet), len(queries) - 1), index.forest.points
    x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
    nearest, stack = lanes.local(NEIGHBORS, np.int64), lanes.shared(STACK, np.int32)
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    system, notes = lanes.local(_SYSTEM, np.float64), lanes.local(_COLUMNS, np.float64)
    find_nearest(index.forest, 0, x, y, z, point_near(index, x, y, z), NEIGHBORS, tags, nearest, stack)
    clear(moments, MOMENTS)
    clear(system, _SYSTEM)
    for fitting in range(2):
        for rank in range(min(NEIGHBORS, len(points))):
            j = nearest[rank]
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            if fitting:
                _add_row(system, frame, 1.0, dx, dy, dz)
            else:
                add_moments(moments, 1.0, dx, dy, dz)
        if not fitting:
            principal_frame(moments, frame)
    _solve(system, notes)

    j, height = nearest[0], system[_FIT + 5]
    dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
    on_fit = height * height < dx * dx + dy * dy + dz * dz
    for axis in range(3):
        projections[query, axis] = lanes.where(on_fit, queries[query, axis] + height * frame[axis], points[j, axis])
    closest[query] = j


@kernel(grain=64)
def fit_curvatures(packet: int, queries: Array, index: Index, radius: float, size: float, curvatures: Array) -> None:
    """`size` times the magnitude of the mean curvature of the fit to the points within `radius` of each query."""
    query, points = lanes.minimum(lanes.ids(packet), len(queries) - 1), index.forest.points
    x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    system, notes = lanes.local(_SYSTEM, np.float64), lanes.local(_COLUMNS, np.float64)
    reach = radius * radius
    clear(moments, MOMENTS)
    clear(system, _SYSTEM)
    for fitting in range(2):
        node = 1
        while True:
            start, stop, node = next_leaf_in_order(index.forest, x, y, z, reach, node)
            if start == stop:
                break
            for j in range(start, stop):
                dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                inside = dx * dx + dy * dy + dz * dz < reach
                if lanes.some(inside):
                    if fitting:
                        _add_row(system, frame, lanes.f64(inside), dx, dy, dz)
                    else:
                        add_moments(moments, lanes.f64(inside), dx, dy, dz)
        if not fitting:
            principal_frame(moments, frame)
    _solve(system, notes)

    a, b, c, d, e = system[_FIT], system[_FIT + 1], system[_FIT + 2], system[_FIT + 3], system[_FIT + 4]
    slope = 1.0 + d * d + e * e
    curvature = absolute(((1.0 + d * d) * b + (1.0 + e * e) * a - c * d * e) / (slope * lanes.sqrt(slope)))
    curvatures[query] = lanes.where(curvature < np.inf, size * curvature, 0.0)
