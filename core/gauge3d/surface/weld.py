"""Turn a mesh as a file has it into a clean one, whose numbering depends on its shape alone."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.vec3 import cross, dot, minus, row
from gauge3d.geometry.base import Box
from gauge3d.geometry.mesh import Mesh, no_surface
from gauge3d.spatial.index import Grid, distinct_runs, sort_points

# A triangle whose height is under this share of its longest side counts as a line: its normal is rounding noise.
_SLIVER = 1e-6


class Welded(NamedTuple):
    """Vertices in the order of the spatial index, and triangles in the order of their first and lowest vertex."""

    points: Array  # (n, 3) float64
    faces: Array  # (m, 3) int64
    keys: Array
    grid: Grid


def weld(device: Device, mesh: Mesh, frame: Box | None = None, seams: bool = False) -> Welded:
    """Merge equal vertices, then drop repeated faces, those with no area, and the vertices that no face uses.

    With `frame`, coordinates are measured from that box's corner, in its diagonals. With `seams`, a face whose three
    corners lie in a line stays if other faces use them all: without it, the surface would have a crack there.
    """
    points, box = device.upload(mesh.points), frame or mesh.box()
    low, side = box.low, box.longest_side
    if frame is not None:
        points = (points - device.upload(low)) * (1 / box.diagonal)
        low, side = np.zeros(3), side / box.diagonal
    ordered = sort_points(device, points, low, side)
    runs = distinct_runs(device, ordered.points)
    numbers = device.empty(len(mesh), np.int64)
    device.launch(_number_vertices, len(runs) - 1, runs, ordered.order, numbers)
    points, keys = device.take(ordered.points, runs[:-1]), device.take(ordered.keys, runs[:-1])

    count = len(mesh.faces)
    faces, ranks = device.empty((count, 3), np.int64), device.empty(count, np.int64)
    device.launch(_renumber_faces, count, points, numbers, device.upload(mesh.faces), faces, ranks)
    order = device.sort(ranks)[1]
    order = device.take(order, device.sort(faces[:, 0][order])[1])
    kept, used = device.empty(count, np.bool_), device.zeros(len(points), np.bool_)
    device.launch(_choose_faces, count, points, faces, order, kept, used)
    if seams:
        device.launch(_keep_seams, count, faces, order, used, kept)
    faces = device.take(faces, device.take(order, device.nonzero(kept)))
    if len(faces) == 0:
        raise no_surface()
    remaining = device.nonzero(used)
    if len(remaining) < len(points):
        points, keys, faces = points[remaining], keys[remaining], (used.cumsum(0) - 1)[faces]
    return Welded(points, faces, keys, ordered.grid)


@kernel(grain=32768)
def _number_vertices(vertex: int, runs: Array, order: Array, numbers: Array) -> None:
    for position in range(runs[vertex], runs[vertex + 1]):
        numbers[order[position]] = vertex


@kernel(grain=16384)
def _renumber_faces(face: int, points: Array, numbers: Array, given: Array, faces: Array, ranks: Array) -> None:
    """Start each face at its lowest vertex. Its rank orders it by the other two, and then by which way it turns."""
    a, b, c = numbers[given[face, 0]], numbers[given[face, 1]], numbers[given[face, 2]]
    for _ in range(2):
        if b < a or c < a:
            a, b, c = b, c, a
    faces[face, 0], faces[face, 1], faces[face, 2] = a, b, c
    ranks[face] = (min(b, c) * len(points) + max(b, c)) * 2 + (1 if b > c else 0)


@inline
def _is_repeated(faces: Array, order: Array, position: int) -> bool:
    (a, b, c), (first, second, third) = row(faces, order[position]), row(faces, order[max(position - 1, 0)])
    return bool(position > 0 and a == first and min(b, c) == min(second, third) and b + c == second + third)


@kernel(grain=65536)
def _keep_seams(position: int, faces: Array, order: Array, used: Array, kept: Array) -> None:
    if not kept[position] and not _is_repeated(faces, order, position):
        a, b, c = row(faces, order[position])
        kept[position] = a != b and b != c and c != a and used[a] and used[b] and used[c]


@kernel(grain=16384)
def _choose_faces(position: int, points: Array, faces: Array, order: Array, kept: Array, used: Array) -> None:
    a, b, c = row(faces, order[position])
    repeated = _is_repeated(faces, order, position)
    u, v = minus(row(points, b), row(points, a)), minus(row(points, c), row(points, a))
    normal, longest = cross(u, v), max(dot(u, u), dot(v, v), dot(minus(u, v), minus(u, v)))
    kept[position] = not repeated and dot(normal, normal) > _SLIVER * _SLIVER * longest * longest
    if kept[position]:
        used[a], used[b], used[c] = True, True, True
