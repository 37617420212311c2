"""MS (Lee, Varshney and Jacobs): where the mean curvature differs from that of its surroundings, at five scales."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.elementary import clear, decay
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.index import build_index
from gauge3d.spatial.walk import STACK, next_in_order, walk_in_order
from gauge3d.surface.saliency.basis import Basis, Floats, Graph, unit_range

_STEP = 0.003
_SCALES = (2, 3, 4, 5, 6)
_WIDTHS = (12, 10, 8, 6, 5, 4, 3, 2)  # The scales and their doubles, widest first.
_COUNT = len(_WIDTHS)
_REACHES = tuple((2 * _STEP * width) ** 2 for width in _WIDTHS)
_FALLOFFS = tuple(2 / reach for reach in _REACHES)


def mesh_saliency(device: Device, basis: Basis) -> Floats:
    mesh, count = basis.mesh, len(basis.points)
    forest, table = (
        build_index(device, mesh.points, mesh.keys, mesh.grid).forest,
        device.empty((_COUNT, count), np.float64),
    )
    device.launch(_blur, device.packets(count), forest, device.upload(basis.curvature), table)
    blurred = dict(zip(_WIDTHS, device.download(table), strict=True))
    levels = [_suppress(unit_range(np.abs(blurred[scale] - blurred[2 * scale])), basis.graph) for scale in _SCALES]
    return np.asarray(np.sum(levels, axis=0))


def _suppress(level: Floats, graph: Graph) -> Floats:
    """Favour a level with a few high peaks over one with many alike."""
    peaks = np.sort(level[level > np.maximum.reduceat(level[graph.neighbors], graph.starts[:-1]) + 1e-6])[:-1]
    return level * (1 - (peaks.mean() if len(peaks) else 0.0)) ** 2


@kernel(grain=16)
def _blur(packet: int, forest: Forest, values: Array, table: Array) -> None:
    """Gaussian means at each width, over the vertices within two widths."""
    vertex = lanes.minimum(lanes.ids(packet), len(values) - 1)
    centre, own = row(forest.points, vertex), values[vertex]
    walk = walk_in_order(lanes.shared(STACK, np.int64))
    sums, weights = lanes.local(_COUNT, np.float64), lanes.local(_COUNT, np.float64)
    clear(sums, _COUNT)
    clear(weights, _COUNT)
    while True:
        start, stop, walk = next_in_order(forest, centre, _REACHES[0], walk)
        if start == stop:
            break
        for j in range(start, stop):
            offset = minus(row(forest.points, j), centre)
            squared = dot(offset, offset)
            for width in range(_COUNT):
                if not lanes.some(squared < _REACHES[width]):
                    break
                weight = lanes.where(squared < _REACHES[width], decay(squared * _FALLOFFS[width]), 0.0)
                sums[width] += weight * (values[j] - own)
                weights[width] += weight
    for width in range(_COUNT):
        table[width, vertex] = sums[width] / weights[width]
