"""What the saliency methods share: a mesh's graph and its mean curvature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.device import Device
from gauge3d.surface.curvature import measure_bends
from gauge3d.surface.topology import Surface
from gauge3d.surface.weld import Welded

Floats = NDArray[np.float64]


class Graph(NamedTuple):
    """Vertex i's neighbours are `neighbors[starts[i] : starts[i + 1]]`, and there is always one."""

    starts: NDArray[np.int64]
    neighbors: NDArray[np.int64]
    lengths: Floats


class Basis(NamedTuple):
    """All but `mesh` is in host memory."""

    mesh: Welded
    points: Floats
    areas: Floats
    graph: Graph
    curvature: Floats  # signed mean curvature, from the edges at each vertex


def unit_range(values: Floats) -> Floats:
    """Rescaled to run from 0 to 1; all 0 if they differ by no more than rounding."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 * max(np.abs(values).max(), 1e-6) else 0 * values


def make_graph(points: Floats, faces: NDArray[np.int64]) -> Graph:
    count, following = len(points), faces[:, [1, 2, 0]]
    links = np.sort(np.concatenate([faces * count + following, following * count + faces], axis=None))
    sources, neighbors = np.divmod(links[np.diff(links, prepend=-1) > 0], count)
    offsets = points[sources] - points[neighbors]
    return Graph(
        np.searchsorted(sources, np.arange(count + 1)), neighbors, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    )


def make_basis(device: Device, mesh: Welded, surface: Surface) -> Basis:
    points, areas, bends = device.download(mesh.points), device.download(surface.areas), measure_bends(device, surface)
    bending = device.download(bends.angles * bends.lengths).repeat(2)
    curvature = np.bincount(device.download(bends.ends).ravel(), bending, len(points)) / (4 * areas)
    return Basis(mesh, points, areas, make_graph(points, device.download(mesh.faces)), curvature)
