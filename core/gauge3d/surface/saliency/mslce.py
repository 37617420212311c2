"""MSLCE (Limper, Kuijper and Fellner): the entropy of the mean curvature within five geodesic distances."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.elementary import clear, log2
from gauge3d.spatial.ties import nearest_points
from gauge3d.surface.saliency.basis import Basis, Floats, Graph, unit_range

_BINS = 256
_LEVELS = 5
_WIDEST = 0.02  # The share of the surface in the largest window.
# A wide window's entropy varies slowly, so it is taken at vertices so spaced that about this many lie in each window.
_SOURCES_PER_WINDOW = 32


class _Scratch(NamedTuple):
    """A row for each search that runs at one time. Between searches, distances are infinite and none is waiting."""

    distances: Array
    waiting: Array
    queue: Array
    reached: Array


def curvature_entropy(device: Device, basis: Basis) -> Floats:
    count, shape = len(basis.points), (min(device.searches, len(basis.points)), len(basis.points))
    bins = (unit_range(basis.curvature) * (_BINS - 1)).astype(np.int64)
    vertices = Graph(*map(device.upload, basis.graph)), device.upload(bins), device.upload(basis.areas)
    scratch = _Scratch(*(device.zeros(shape, dtype) for dtype in (np.float32, np.bool_, np.int32, np.int32)))
    scratch.distances[...] = np.inf
    total = np.zeros(count)
    for level in range(_LEVELS):
        share = _WIDEST / 4**level
        radius, stride = (
            float(np.sqrt(share * basis.areas.sum() / np.pi)),
            max(int(share * count / _SOURCES_PER_WINDOW), 1),
        )
        table = device.empty(-(-count // stride), np.float64)
        device.launch(_entropies, shape[0], *vertices, radius, stride, scratch, table)
        entropies = device.download(table)
        total += (
            entropies
            if stride == 1
            else entropies[nearest_points(device, basis.mesh.points, basis.points[::stride].copy())]
        )
    return total


@inline
def _spread(graph: Graph, source: int, radius: float, scratch: _Scratch, slot: int) -> int:
    """List the vertices within `radius` along edges, by relaxing them in turn. Gives their number."""
    distances, waiting, queue, reached = scratch
    distances[slot, source], queue[slot, 0], reached[slot, 0] = 0.0, source, source
    size, head, tail, count = queue.shape[1], 0, 1, 1
    while head != tail:
        vertex = queue[slot, head]
        head, waiting[slot, vertex] = head + 1 if head + 1 < size else 0, False
        for link in range(graph.starts[vertex], graph.starts[vertex + 1]):
            other, distance = graph.neighbors[link], lanes.f32(distances[slot, vertex] + graph.lengths[link])
            if distance <= radius and distance < distances[slot, other]:
                if distances[slot, other] == np.inf:
                    reached[slot, count], count = other, count + 1
                distances[slot, other] = distance
                if not waiting[slot, other]:
                    queue[slot, tail], waiting[slot, other] = other, True
                    tail = tail + 1 if tail + 1 < size else 0
    return count


@kernel(grain=1)
def _entropies(
    slot: int, graph: Graph, bins: Array, areas: Array, radius: float, stride: int, scratch: _Scratch, table: Array
) -> None:
    histogram, slots = lanes.shared(_BINS, np.float64), len(scratch.queue)
    clear(histogram, _BINS)
    for item in range(slot * len(table) // slots, (slot + 1) * len(table) // slots):
        count, total, entropy = _spread(graph, item * stride, radius, scratch, slot), lanes.f64(0), lanes.f64(0)
        for position in range(count):
            vertex = scratch.reached[slot, position]
            histogram[bins[vertex]] += areas[vertex]
            total += areas[vertex]
        for position in range(count):
            vertex = scratch.reached[slot, position]
            share, scratch.distances[slot, vertex] = histogram[bins[vertex]] / total, np.inf
            if share > 0:
                entropy, histogram[bins[vertex]] = entropy - share * log2(share), 0.0
        table[item] = entropy
