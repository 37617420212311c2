"""MSSP (Song, Liu, Martin and Rosin): where the irregular part of the Laplacian's spectrum changes with scale."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.elementary import decay
from gauge3d.compute.math.vec3 import dot, minus, plus, row, set_row, times
from gauge3d.errors import InputError
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.ties import nearest_points
from gauge3d.spatial.walk import STACK, next_in_order, walk_in_order
from gauge3d.surface.saliency.basis import Basis, Floats, Graph, make_graph
from gauge3d.surface.simplify import simplify

_FACES, _MOST_VERTICES = 2000, 4000
_SCALES = 5
_WIDTH, _WIDTH_IN_EDGES = 0.002, 0.4  # Of the finest blur: in diagonals, and at least so many mean edges.
_AVERAGED = 9  # Eigenvalues in the moving average.
_PASSES_PER_VERTEX = 0.0015  # Smoothing passes; this many spread a value about as far on a mesh of any size.


def spectral_saliency(device: Device, basis: Basis) -> Floats:
    mesh = basis.mesh
    simple = simplify(device, mesh, _FACES) if len(mesh.faces) > _FACES else mesh
    points = device.download(simple.points)
    if len(points) > _MOST_VERTICES:
        raise InputError(
            f"it has too many parts to simplify to {_MOST_VERTICES:,} vertices, as mssp needs", "too_large"
        )
    graph = make_graph(device, points, simple.faces)
    forest = basis.tree.forest

    def at_scale(variances: Floats) -> Floats:
        blurred = device.empty(points.shape, np.float64)
        device.launch(_blur, device.packets(len(points)), forest, simple.points, device.upload(variances), blurred)
        return _irregularity(device.download(blurred), graph)

    finest = np.full(len(points), max(_WIDTH, _WIDTH_IN_EDGES * basis.graph.lengths.mean()) ** 2)
    factors = 1 + graph.lengths.mean() / _neighbor_means(graph.lengths, graph)
    total = np.sum(
        [np.abs(at_scale(t * finest * factors) - at_scale(t * finest)) for t in range(1, _SCALES + 1)], axis=0
    )

    # The logarithm comes before the smoothing, or a few huge values would cover everything around them.
    values = np.log(total + 1e-3 * np.median(total) + 1e-300)[nearest_points(device, forest.points, points)]
    for _ in range(round(_PASSES_PER_VERTEX * len(values))):
        values = _neighbor_means(values[basis.graph.neighbors], basis.graph)
    return np.asarray(values)


def _neighbor_means(on_links: Floats, graph: Graph) -> Floats:
    return np.add.reduceat(on_links, graph.starts[:-1]) / np.diff(graph.starts)


def _irregularity(points: Floats, graph: Graph) -> Floats:
    """The row sums of (B R Bᵀ) ∘ W."""
    sources = np.arange(len(points)).repeat(np.diff(graph.starts))
    squared = np.square(points[sources] - points[graph.neighbors]).sum(axis=1)
    weights = 1 / np.maximum(squared, 1e-6 * np.square(graph.lengths).mean())
    laplacian = np.diag(np.bincount(sources, weights))
    laplacian[sources, graph.neighbors] = -weights
    values, vectors = np.linalg.eigh(laplacian)

    # Each separate part of the mesh has an eigenvalue of 0, whose logarithm would be rounding noise. So they all get
    # one tiny value, and below they share one residual.
    zero = values < 1e-13 * values[-1]
    spectrum = np.log(np.where(zero, np.finfo(float).eps * values[-1], values))
    average = np.convolve(np.pad(spectrum, _AVERAGED // 2, "edge"), np.full(_AVERAGED, 1 / _AVERAGED), "valid")
    residual = np.exp(np.abs(spectrum - average))
    residual[zero] = residual[zero].max(initial=1)
    return np.bincount(sources, weights * ((vectors * residual) @ vectors.T)[sources, graph.neighbors]).astype(float)


@kernel(grain=16)
def _blur(packet: int, forest: Forest, centres: Array, variances: Array, blurred: Array) -> None:
    """The Gaussian mean of the points within 2.5 deviations of each centre; with none, the centre."""
    i = lanes.minimum(lanes.ids(packet), len(centres) - 1)
    centre, reach = row(centres, i), 6.25 * variances[i]
    total, weights, walk = times(centre, 0.0), lanes.f64(1e-9), walk_in_order(lanes.shared(STACK, np.int64))
    while True:
        start, stop, walk = next_in_order(forest, centre, reach, walk)
        if start == stop:
            break
        for j in range(start, stop):
            offset = minus(row(forest.points, j), centre)
            weight = lanes.where(dot(offset, offset) < reach, decay(3.125 * dot(offset, offset) / reach), 0.0)
            total, weights = plus(total, times(offset, weight)), weights + weight
    set_row(blurred, i, plus(centre, times(total, 1.0 / weights)))
