"""Normals that a tiny movement cannot swing round.

A sliver's normal hangs on the last digits of its corners: quantising them can turn it over, with no change that anyone
could see. So a face that is far lower than those around it takes on their normal, by degrees.
"""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.elementary import clear
from gauge3d.compute.math.vec3 import Vec, dot, length, minus, plus, row, set_row, times, unit
from gauge3d.surface.topology import Surface, area_vector

_LOW = 0.5  # A face is a sliver below this share of the mean height in the two rings of faces round it.
_SUMS, _AREA, _AREA_BY_HEIGHT = 5, 3, 4  # The columns of sums over faces. The first three are of area vectors.


def steady_normals(device: Device, surface: Surface, highest: float) -> tuple[Array, Array]:
    """The faces' area vectors, and the vertices' unit normals. No face higher than `highest` is a sliver."""
    faces, vertices = len(surface.faces), len(surface.points)
    by_face, by_vertex = device.empty((faces, _SUMS), np.float64), device.empty((vertices, _SUMS), np.float64)
    device.launch(_measure_faces, faces, surface, by_face)
    for _ in range(2):
        device.launch(_sum_fans, vertices, surface, by_face, by_vertex)
        device.launch(_sum_corners, faces, surface, by_vertex, by_face)
    vectors, normals = device.empty((faces, 3), np.float64), device.empty((vertices, 3), np.float64)
    device.launch(_steady_faces, faces, surface, by_face, highest, vectors)
    device.launch(_steady_vertices, vertices, surface, vectors, normals)
    return vectors, normals


@inline
def _shape(surface: Surface, face: int) -> tuple[Vec, float]:
    """A face's area vector and its longest side."""
    a, b, c = row(surface.faces, face)
    u, v = minus(row(surface.points, b), row(surface.points, a)), minus(row(surface.points, c), row(surface.points, a))
    longest = lanes.sqrt(max(dot(u, u), dot(v, v), dot(minus(u, v), minus(u, v))))
    return area_vector(surface.points, a, b, c), longest


@kernel(grain=16384)
def _measure_faces(face: int, surface: Surface, sums: Array) -> None:
    vector, longest = _shape(surface, face)
    set_row(sums, face, vector)
    sums[face, _AREA], sums[face, _AREA_BY_HEIGHT] = length(vector), dot(vector, vector) / longest


@kernel(grain=8192)
def _sum_fans(vertex: int, surface: Surface, by_face: Array, by_vertex: Array) -> None:
    totals = lanes.shared(_SUMS, np.float64)
    clear(totals, _SUMS)
    for position in range(surface.fans[vertex], surface.fans[vertex + 1]):
        for column in range(_SUMS):
            totals[column] += by_face[surface.corners[position] // 3, column]
    for column in range(_SUMS):
        by_vertex[vertex, column] = totals[column]


@kernel(grain=16384)
def _sum_corners(face: int, surface: Surface, by_vertex: Array, by_face: Array) -> None:
    a, b, c = row(surface.faces, face)
    for column in range(_SUMS):
        by_face[face, column] = by_vertex[a, column] + by_vertex[b, column] + by_vertex[c, column]


@kernel(grain=8192)
def _steady_faces(face: int, surface: Surface, around: Array, highest: float, vectors: Array) -> None:
    vector, longest = _shape(surface, face)
    limit = min(_LOW * around[face, _AREA_BY_HEIGHT] / around[face, _AREA], highest)
    share = length(vector) / (longest * limit)
    if share < 1:
        mixed = plus(times(unit(vector), share * share), times(unit(row(around, face)), 1 - share * share))
        vector = times(unit(mixed), longest * limit)
    set_row(vectors, face, vector)


@kernel(grain=8192)
def _steady_vertices(vertex: int, surface: Surface, vectors: Array, normals: Array) -> None:
    total, area = (0.0, 0.0, 0.0), lanes.f64(0)
    for position in range(surface.fans[vertex], surface.fans[vertex + 1]):
        vector = row(vectors, surface.corners[position] // 3)
        total, area = plus(total, vector), area + length(vector)
    set_row(normals, vertex, unit(total) if length(total) > 1e-6 * area else row(surface.normals, vertex))
