"""Quadrics fitted around the reference's points: where a point projects on a cloud, and the curvature there."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, clear
from gauge3d.compute.math.pivoted import solve_pivoted
from gauge3d.compute.math.vec3 import Vec, dot, minus, row
from gauge3d.spatial.balls import BATCH, next_batch
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.frames import FRAME, MOMENTS, add_moments, fit_frame, principal_frame
from gauge3d.spatial.index import walk_starts
from gauge3d.spatial.nearest import BLUR, Tags, find_along, hashed_tags
from gauge3d.spatial.neighborhoods import IndexedPoints
from gauge3d.spatial.shortlists import Queries, Shortlists, Wanted, find_listed, has_queries, search, start_listed
from gauge3d.spatial.walk import STACK, Walk, walk_from, walk_in_order

NEIGHBORS = 20
_TERMS, _CONSTANT = 6, 5  # u², v², uv, u, v, 1
_COLUMNS = _TERMS + 1  # and the height
_SYSTEM = _TERMS * _COLUMNS
_ROWS = 40  # So many neighbours are noted before they are added.
_NOTES_OF_ROWS = 4 * _ROWS
_FIT = _TERMS * _TERMS  # where the coefficients end up
# A term with less than this share of its square unexplained by earlier terms counts as their combination.
_DEPENDENT = 1e-10


class _Projecting(NamedTuple):
    queries: Queries
    forest: Forest
    tags: Tags
    projections: Array
    closest: Array


def project(device: Device, queries: Array, cloud: IndexedPoints) -> tuple[Array, Array]:
    """Each query's projection on the fit to its nearest points, or the nearest one if that is closer; and that one."""
    count, index = len(queries), cloud.index(NEIGHBORS)
    starts = walk_starts(device, queries, index)
    asking = Queries(queries, device.upload(np.array([0, count])), len(starts))
    found = device.empty((count, 3), np.float64), device.empty(count, np.int64)
    task = _Projecting(asking, index.forest, hashed_tags(device, cloud.points), *found)

    def walk(pending: Array, patience: int) -> None:
        device.launch(_project, len(starts), task, starts, pending, patience)

    def go_through(packets: int, shortlists: Shortlists) -> None:
        device.launch(_project_listed, packets, task, shortlists)

    search(device, index.forest, asking, Wanted(NEIGHBORS, blur=BLUR), walk, go_through)
    return found


@inline
def _set_row(rows: Array, n: int, frame: Array, weight: Value, offset: Vec) -> None:
    """Note a neighbour at this offset, to count `weight` times: its height, v, u and that weight."""
    for axis in range(3):
        rows[4 * n + axis] = dot((frame[3 * axis], frame[3 * axis + 1], frame[3 * axis + 2]), offset)
    rows[4 * n + 3] = weight


@inline
def _add_products(system: Array, rows: Array, count: int, term: int, start: int, stop: int) -> None:
    """Add to some columns of one term's equation."""
    for n in range(count):
        height, v, u, weight = rows[4 * n], rows[4 * n + 1], rows[4 * n + 2], rows[4 * n + 3]
        terms = u * u, v * v, u * v, u, v, height, height
        weighted = terms[term] * weight if term != _CONSTANT else weight
        for column in range(start, stop):
            system[column * _TERMS + term] += weighted * terms[column] if column != _CONSTANT else weighted


@inline
def _add_rows(system: Array, rows: Array, count: int) -> None:
    """Add the noted neighbours to the normal equations, in loops with so few sums that they fit a CPU's registers."""
    _add_products(system, rows, count, 0, 0, 3)
    _add_products(system, rows, count, 0, 3, _COLUMNS)
    _add_products(system, rows, count, 1, 1, 3)
    _add_products(system, rows, count, 1, 3, _COLUMNS)
    _add_products(system, rows, count, 2, 2, 4)
    _add_products(system, rows, count, 2, 4, _COLUMNS)
    _add_products(system, rows, count, 3, 3, _COLUMNS)
    _add_products(system, rows, count, 4, 4, _COLUMNS)
    _add_products(system, rows, count, 5, 5, _COLUMNS)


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
def _project(packet: int, task: _Projecting, starts: Array, pending: Array, patience: int) -> None:
    if pending[packet]:
        walk = walk_from(task.forest, 0, starts[packet], lanes.shared(STACK, np.int64))
        pending[packet] = _project_packet(packet, task, walk, patience)


@kernel(grain=64)
def _project_listed(item: int, task: _Projecting, shortlists: Shortlists) -> None:
    _, packet, is_listed = find_listed(item, shortlists)
    if is_listed and has_queries(task.queries, 0, packet):
        _project_packet(packet, task, start_listed(item, shortlists), 1 << 62)


@inline
def _project_packet(packet: int, task: _Projecting, walk: Walk, patience: int) -> bool:
    """Tells whether the walk gave up."""
    queries, points, projections, closest = task.queries.points, task.forest.points, task.projections, task.closest
    query = lanes.minimum(lanes.ids(packet), len(queries) - 1)
    position, nearest = row(queries, query), lanes.local(NEIGHBORS, np.int64)
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    system, notes = lanes.local(_SYSTEM, np.float64), lanes.local(_COLUMNS, np.float64)
    gave_up = find_along(task.forest, 0, position, walk, patience, NEIGHBORS, task.tags, nearest, None)[1]
    fit_frame(points, position, nearest, 0, NEIGHBORS, moments, frame)
    clear(system, _SYSTEM)
    rows, count = lanes.local(_NOTES_OF_ROWS, np.float64), min(NEIGHBORS, len(points))
    for rank in range(count):
        _set_row(rows, rank, frame, 1.0, minus(row(points, nearest[rank]), position))
    _add_rows(system, rows, count)
    _solve(system, notes)

    j, height = nearest[0], system[_FIT + 5]
    offset = minus(row(points, j), position)
    on_fit = height * height < dot(offset, offset)
    for axis in range(3):
        projections[query, axis] = lanes.where(on_fit, queries[query, axis] + height * frame[axis], points[j, axis])
    closest[query] = j
    return gave_up


@inline
def _add_batch(
    forest: Forest, position: Vec, reach: float, batch: tuple[Array, Array], count: int, sums: Array, frame: Array
) -> None:
    """Add the listed points within reach to the normal equations in a frame or, with no frame, to the moments."""
    (listed, squares), rows = batch, lanes.local(_NOTES_OF_ROWS, np.float64)
    for first in range(0, count, _ROWS):
        for n in range(first, min(first + _ROWS, count)):
            weight = lanes.where(squares[n] < reach, 1.0, 0.0)
            offset = minus(row(forest.points, listed[n]), position)
            if frame is None:
                add_moments(sums, weight, offset)
            else:
                _set_row(rows, n - first, frame, weight, offset)
        if frame is not None:
            _add_rows(sums, rows, min(_ROWS, count - first))


@inline
def _add_neighbors(
    forest: Forest, position: Vec, reach: float, batch: tuple[Array, Array], sums: Array, frame: Array
) -> int:
    """Add all the batches. Gives the length of the only one, or -1 if there were several."""
    goes_on, walk, count, batches = True, walk_in_order(lanes.shared(STACK, np.int64)), 0, 0
    while goes_on:
        count, goes_on, walk = next_batch(forest, position, reach, walk, batch[0], batch[1])
        _add_batch(forest, position, reach, batch, count, sums, frame)
        batches += 1
    return count if batches == 1 else -1


@kernel(grain=64)
def fit_curvatures(
    item: int, first_packet: int, queries: Array, forest: Forest, radius: float, size: float, curvatures: Array
) -> None:
    """`size` times the magnitude of the mean curvature of the fit to the points within `radius` of each query."""
    query = lanes.minimum(lanes.ids(first_packet + item), len(queries) - 1)
    position, reach = row(queries, query), radius * radius
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    system, notes = lanes.local(_SYSTEM, np.float64), lanes.local(_COLUMNS, np.float64)
    batch = lanes.shared(BATCH, np.int32), lanes.local(BATCH, np.float64)
    clear(moments, MOMENTS)
    clear(system, _SYSTEM)
    count = _add_neighbors(forest, position, reach, batch, moments, None)
    principal_frame(moments, frame)
    if count >= 0:
        _add_batch(forest, position, reach, batch, count, system, frame)
    else:
        _add_neighbors(forest, position, reach, batch, system, frame)
    _solve(system, notes)

    a, b, c, d, e = system[_FIT], system[_FIT + 1], system[_FIT + 2], system[_FIT + 3], system[_FIT + 4]
    slope = 1.0 + d * d + e * e
    curvature = absolute(((1.0 + d * d) * b + (1.0 + e * e) * a - c * d * e) / (slope * lanes.sqrt(slope)))
    curvatures[query] = lanes.where(curvature < np.inf, size * curvature, 0.0)
