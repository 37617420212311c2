"""How the faces of a welded mesh meet: around each vertex, and along each edge."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, cross, length, minus, plus, row, set_row, unit
from gauge3d.spatial.curves import find_runs
from gauge3d.surface.weld import Welded


class Surface(NamedTuple):
    """Corner c is vertex `c % 3` of face `c // 3`; it also stands for the side from there to the next vertex."""

    points: Array
    faces: Array  # turning the same way as their neighbours, wherever that is possible
    corners: Array  # (3 m,) the corners, by vertex
    fans: Array  # (n + 1,) where each vertex's corners begin
    hinges: Array  # (e, 2) the two sides of each edge that has exactly two faces, in order of its lower vertex
    normals: Array  # (n, 3) unit vectors
    areas: Array  # (n,) a third of the faces around each vertex


def connect(device: Device, mesh: Welded) -> Surface:
    faces, count = mesh.faces, len(mesh.points)
    hinges, clashes = _find_hinges(device, faces, count)
    if len(device.nonzero(clashes)):
        faces = device.upload(_orient(*map(device.download, (faces, hinges, clashes))))
        hinges, _ = _find_hinges(device, faces, count)
    vertices, corners = device.sort(faces.reshape(-1) + 0)
    normals, areas = device.empty((count, 3), np.float64), device.empty(count, np.float64)
    surface = Surface(mesh.points, faces, corners, find_runs(device, vertices), hinges, normals, areas)
    device.launch(_measure_vertices, count, surface)
    return surface


@inline
def around(faces: Array, corner: Value) -> tuple[Value, Value, Value]:
    """The vertices of a corner's face, starting with its own."""
    face, place = corner // 3, corner % 3
    return faces[face, place], faces[face, (place + 1) % 3], faces[face, (place + 2) % 3]


@inline
def area_vector(points: Array, a: Value, b: Value, c: Value) -> Vec:
    """A triangle's normal, twice as long as its area."""
    return cross(minus(row(points, b), row(points, a)), minus(row(points, c), row(points, a)))


def _find_hinges(device: Device, faces: Array, vertices: int) -> tuple[Array, Array]:
    """The hinges, and for each whether its two faces turn opposite ways."""
    count = 3 * len(faces)
    keys, paired = device.empty(count, np.int64), device.empty(count, np.bool_)
    device.launch(key_sides, count, faces, vertices, keys)
    keys, sides = device.sort(keys)
    device.launch(_flag_pairs, count, keys, paired)
    firsts = device.nonzero(paired)
    hinges, clashes = device.empty((len(firsts), 2), np.int64), device.empty(len(firsts), np.bool_)
    device.launch(_pair_sides, len(firsts), faces, sides, firsts, hinges, clashes)
    return hinges, clashes


@kernel(grain=65536)
def key_sides(side: int, faces: Array, vertices: int, keys: Array) -> None:
    """A number for each side of each face, which all the sides along one edge share."""
    a, b, _ = around(faces, side)
    keys[side] = min(a, b) * vertices + max(a, b)


@kernel(grain=65536)
def _flag_pairs(i: int, keys: Array, paired: Array) -> None:
    key, rest = keys[i], len(keys) - 1 - i
    paired[i] = (i == 0 or keys[i - 1] != key) and rest > 0 and keys[i + 1] == key and (rest < 2 or keys[i + 2] != key)


@kernel(grain=32768)
def _pair_sides(hinge: int, faces: Array, sides: Array, firsts: Array, hinges: Array, clashes: Array) -> None:
    one, other = sides[firsts[hinge]], sides[firsts[hinge] + 1]
    hinges[hinge, 0], hinges[hinge, 1] = one, other
    clashes[hinge] = around(faces, one)[0] == around(faces, other)[0]


def _orient(faces: NDArray[np.int64], hinges: NDArray[np.int64], clashes: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Flip the fewer faces of each part. In a graph of each face and its flipped twin, a part has two components."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(faces)
    one, other = hinges[:, 0] // 3, hinges[:, 1] // 3 + count * clashes
    links = np.concatenate([one, one + count]), np.concatenate([other, (other + count) % (2 * count)])
    parts, labels = connected_components(coo_array((np.ones(len(links[0])), links), (2 * count,) * 2), directed=False)
    votes = np.bincount(labels[:count], minlength=parts) * parts - np.arange(parts)
    flipped = votes[labels[count:]] > votes[labels[:count]]
    return np.where(flipped[:, None], faces[:, [0, 2, 1]], faces)


@kernel(grain=4096)
def _measure_vertices(vertex: int, surface: Surface) -> None:
    total, last, area = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), lanes.f64(0)
    for position in range(surface.fans[vertex], surface.fans[vertex + 1]):
        a, b, c = around(surface.faces, surface.corners[position])
        last = area_vector(surface.points, a, b, c)
        total, area = plus(total, last), area + length(last)
    set_row(surface.normals, vertex, unit(total if length(total) > 1e-6 * area else last))
    surface.areas[vertex] = area / 6
