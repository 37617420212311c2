"""MS (Lee, Varshney and Jacobs): where the mean curvature differs from that of its surroundings, at five scales."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.elementary import bells, clear
from gauge3d.compute.math.vec3 import row
from gauge3d.spatial.balls import BATCH, mean_within, next_batch
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.index import index_points
from gauge3d.spatial.walk import STACK, walk_in_order
from gauge3d.surface.saliency.basis import Basis, Floats, Graph, unit_range

_STEP = 0.003
_SCALES = (2, 3, 4, 5, 6)
_WIDTHS = (12, 10, 8, 6, 5, 4, 3, 2)  # The scales and their doubles, widest first.
_COUNT = len(_WIDTHS)
_REACHES = tuple((2 * _STEP * width) ** 2 for width in _WIDTHS)
# Where the widest window holds more points than the first number, as on an object that stands on a large floor, those
# in each cell of a grid are blurred as one. A cell is a third of the narrowest width.
_CROWD, _CELL = 4000, _STEP * _WIDTHS[-1] / 3


class _Sources(NamedTuple):
    forest: Forest
    values: Array
    counts: Array  # the points that each stands for


def mesh_saliency(device: Device, basis: Basis) -> Floats:
    count, points, own = len(basis.points), basis.tree.forest.points, device.upload(basis.curvature)
    sources = _Sources(basis.tree.forest, own, device.upload(np.ones(count)))
    if mean_within(device, points, _REACHES[0] ** 0.5) > _CROWD:
        sources = _merge_cells(device, basis)
    table = device.empty((_COUNT, count), np.float64)
    device.launch(_blur, device.packets(count), points, own, sources, table)
    blurred = dict(zip(_WIDTHS, device.download(table), strict=True))
    graph = Graph(*map(device.upload, basis.graph))
    levels = [_suppress(device, unit_range(np.abs(blurred[scale] - blurred[2 * scale])), graph) for scale in _SCALES]
    return np.asarray(np.sum(levels, axis=0))


def _merge_cells(device: Device, basis: Basis) -> _Sources:
    cells = np.unique(np.floor(basis.points / _CELL), axis=0, return_inverse=True)[1].reshape(-1)
    counts = np.bincount(cells).astype(np.float64)
    *axes, values = (np.bincount(cells, column) / counts for column in (*basis.points.T, basis.curvature))
    index, order = index_points(device, np.column_stack(axes))
    return _Sources(index.forest, *(device.take(device.upload(array), order) for array in (values, counts)))


def _suppress(device: Device, level: Floats, graph: Graph) -> Floats:
    """Favour a level with a few high peaks over one with many alike. `graph` is on the device."""
    is_peak = device.empty(len(level), np.bool_)
    device.launch(_find_peaks, len(level), device.upload(level), graph, is_peak)
    peaks = np.sort(level[device.download(is_peak)])[:-1]
    return level * (1 - (peaks.mean() if len(peaks) else 0.0)) ** 2


@kernel(grain=16384)
def _find_peaks(i: int, level: Array, graph: Graph, is_peak: Array) -> None:
    highest = 0.0
    for link in range(graph.starts[i], graph.starts[i + 1]):
        highest = lanes.maximum(highest, level[graph.neighbors[link]])
    is_peak[i] = level[i] > highest + 1e-6


@kernel(grain=16)
def _blur(packet: int, points: Array, values: Array, sources: _Sources, table: Array) -> None:
    """Gaussian means at each width, over the sources within two widths, less the point's own value."""
    vertex = lanes.minimum(lanes.ids(packet), len(values) - 1)
    centre, own = row(points, vertex), values[vertex]
    sums, totals = lanes.local(_COUNT, np.float64), lanes.local(_COUNT, np.float64)
    clear(sums, _COUNT)
    clear(totals, _COUNT)
    listed, squares, weights = (
        lanes.shared(BATCH, np.int32),
        lanes.local(BATCH, np.float64),
        lanes.local(BATCH, np.float64),
    )
    goes_on, walk = True, walk_in_order(lanes.shared(STACK, np.int64))
    while goes_on:
        count, goes_on, walk = next_batch(sources.forest, centre, _REACHES[0], walk, listed, squares)
        for width in range(_COUNT):
            bells(squares, count, 2 / _REACHES[width], weights)
            weighted, total, narrower, kept = sums[width], totals[width], _REACHES[min(width + 1, _COUNT - 1)], 0
            for n in range(count):
                j, squared = listed[n], squares[n]
                weight = lanes.where(squared < _REACHES[width], weights[n] * sources.counts[j], 0.0)
                weighted, total = weighted + weight * (sources.values[j] - own), total + weight
                listed[kept], squares[kept] = j, squared
                kept += lanes.i64(lanes.some(squared < narrower))
            sums[width], totals[width], count = weighted, total, kept
    for width in range(_COUNT):
        table[width, vertex] = sums[width] / totals[width]
