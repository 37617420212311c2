"""Ways to damage a mesh, for tests and benchmarks."""

import numpy as np
from scipy.sparse import csr_array

from gauge3d import Mesh
from gauge3d.compute import get_device
from gauge3d.surface.saliency.basis import make_graph
from gauge3d.surface.simplify import simplify
from gauge3d.surface.weld import weld


def cleaned(mesh):
    welded = weld(get_device("cpu"), mesh)
    return Mesh(welded.points, welded.faces)


def noisy(mesh, strength, where=1.0):
    """Uniform noise of up to `strength` times the longest side."""
    noise = np.random.default_rng(0).uniform(-1, 1, mesh.points.shape) * np.reshape(where, (-1, 1))
    return Mesh(mesh.points + strength * (mesh.high - mesh.low).max() * noise, mesh.faces, mesh.colors, mesh.texture)


def neighbor_means(mesh):
    starts, neighbors, _ = make_graph(get_device("cpu"), mesh.points, mesh.faces.astype(np.int64))
    return csr_array((1 / np.diff(starts).repeat(np.diff(starts)), neighbors, starts))


def smoothed(mesh, passes):
    """Taubin's filter, on a mesh with no unreferenced vertices."""
    points, means = mesh.points, neighbor_means(mesh)
    for factor in (0.6307, -0.6732) * passes:
        points = points + factor * (means @ points - points)
    return Mesh(points, mesh.faces)


def quantised(mesh, bits):
    step = (mesh.high - mesh.low).max() / (2**bits - 1)
    return Mesh(np.rint((mesh.points - mesh.low) / step) * step + mesh.low, mesh.faces)


def simplified(mesh, share):
    device, box = get_device("cpu"), mesh.box()
    simple = simplify(device, weld(device, mesh, box), int(share * len(mesh.faces)))
    return Mesh(simple.points * box.diagonal + box.low, simple.faces)


def renumbered(mesh):
    rng = np.random.default_rng(0)
    order = rng.permutation(len(mesh))
    faces = np.argsort(order)[rng.permutation(mesh.faces)]
    turns = (np.arange(3) + rng.integers(0, 3, (len(faces), 1))) % 3
    return Mesh(
        mesh.points[order], np.take_along_axis(faces, turns, 1), None if mesh.colors is None else mesh.colors[order]
    )


def subdivided(mesh):
    """One step of Loop's scheme, on a closed mesh."""
    faces, count = mesh.faces.astype(np.int64), len(mesh)
    following, opposite = faces[:, [1, 2, 0]], faces[:, [2, 0, 1]]
    _, edges = np.unique(np.minimum(faces, following) * count + np.maximum(faces, following), return_inverse=True)
    middles = np.zeros((edges.max() + 1, 3))
    np.add.at(middles, edges.reshape(-1, 3), 3 / 8 * mesh.points[faces] + mesh.points[opposite] / 8)
    pull = 5 / 8 - (3 / 8 + np.cos(2 * np.pi / np.bincount(faces.ravel())) / 4) ** 2
    corners = mesh.points + pull[:, None] * (neighbor_means(mesh) @ mesh.points - mesh.points)
    (a, b, c), (ab, bc, ca) = faces.T, count + edges.reshape(-1, 3).T
    quarters = np.column_stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca])
    return Mesh(np.vstack([corners, middles]), quarters.reshape(-1, 3))


def on_floor(mesh, size):
    """The mesh on the middle of a square floor, which is `size` times as wide."""
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * (size * mesh.longest_side / 2)
    floor = corners + np.append((mesh.low + mesh.high)[:2] / 2, mesh.low[2])
    return Mesh(np.vstack([mesh.points, floor]), np.vstack([mesh.faces, len(mesh) + np.array([(0, 1, 2), (0, 2, 3)])]))


def on_one_edge(count):
    """So many triangles round one edge, like the pages of an open book."""
    turns = np.linspace(0, 6, count)
    points = np.vstack([(0, 0, 0), (0, 0, 1), np.column_stack([np.cos(turns), np.sin(turns), np.full(count, 0.5)])])
    return Mesh(points, np.column_stack([np.zeros(count, int), np.ones(count, int), 2 + np.arange(count)]))
