"""What the saliency methods share: a mesh's graph and its mean curvature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array
from gauge3d.spatial.curves import find_runs
from gauge3d.spatial.index import Index, build_index
from gauge3d.spatial.ties import find_ties
from gauge3d.surface.curvature import measure_bends
from gauge3d.surface.topology import Surface, key_sides
from gauge3d.surface.weld import Welded

Floats = NDArray[np.float64]

# The windows cover a fixed share of the surface, so their cost grows as the square of the points. This is about the
# size of the paper's meshes.
MOST_POINTS = 50_000


class Graph(NamedTuple):
    """Vertex i's neighbours are `neighbors[starts[i] : starts[i + 1]]`, and there is always one."""

    starts: NDArray[np.int64]
    neighbors: NDArray[np.int64]
    lengths: Floats


class Basis(NamedTuple):
    """A mesh's vertices or, of a large mesh, some that stand for those nearest to them. The arrays are the host's."""

    mesh: Welded
    tree: Index  # of the points, on the device
    owners: NDArray[np.int64]  # the point that stands for each vertex of the mesh
    points: Floats
    areas: Floats
    graph: Graph
    curvature: Floats  # signed mean curvature, from the edges at each point's vertices


def unit_range(values: Floats) -> Floats:
    """Rescaled to run from 0 to 1; all 0 if they differ by no more than rounding."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 * max(np.abs(values).max(), 1e-6) else 0 * values


def make_graph(device: Device, points: Floats, faces: Array) -> Graph:
    """Of the faces' sides, each once. A point that has no other neighbour is its own."""
    count = len(points)
    links = device.empty(3 * len(faces), np.int64)
    device.launch(key_sides, len(links), faces, count, links)
    links = device.sort(links)[0]
    lower, upper = np.divmod(device.download(device.take(links, find_runs(device, links)[:-1])), count)
    lower, upper = lower[lower < upper], upper[lower < upper]
    lone = np.flatnonzero(np.bincount(np.append(lower, upper), minlength=count) == 0)
    links = np.sort(np.concatenate([lower * count + upper, upper * count + lower, lone * (count + 1)]))
    sources, neighbors = np.divmod(links, count)
    offsets = points.take(sources, axis=0) - points.take(neighbors, axis=0)
    starts = np.append(0, np.bincount(sources).cumsum())
    return Graph(starts, neighbors, np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))


def make_basis(device: Device, mesh: Welded, surface: Surface, most: int = MOST_POINTS) -> Basis:
    """Of more than `most` vertices, so many are kept, at even steps along the index's curve.

    Area and bending add up, so a point that stands for several vertices has the curvature of their whole patch.
    """
    count, faces = min(len(mesh.points), most), mesh.faces
    kept = device.upload(np.arange(count) * len(mesh.points) // count)
    index = build_index(device, device.take(mesh.points, kept), device.take(mesh.keys, kept), mesh.grid)
    owners = kept
    if count < len(mesh.points):
        owners = find_ties(device, mesh.points, index, most=1).members[0] + device.zeros(len(mesh.points), np.int64)
        faces = device.take(owners, faces.reshape(-1)).reshape(-1, 3)
    bends, points = measure_bends(device, surface), device.download(index.forest.points)
    ends = device.download(device.take(owners, bends.ends.reshape(-1)))
    owners, bending = device.download(owners), device.download(bends.angles * bends.lengths).repeat(2)
    areas = np.bincount(owners, device.download(surface.areas), count).astype(np.float64)
    curvature = np.bincount(ends, bending, count) / (4 * areas)
    return Basis(mesh, index, owners, points, areas, make_graph(device, points, faces), curvature)
