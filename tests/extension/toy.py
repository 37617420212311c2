"""The worked metric of docs/kernels.md: how far the decode's normals have turned."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.elementary import absolute, angle
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.compute.math.vec3 import cross, dot, length, row
from gauge3d.metrics.base import Measurement, OptionValues, Prepared
from gauge3d.metrics.subject import Subject


@kernel(grain=1024)
def _turns(packet: int, own: Array, other: Array, nearest: Array, ignored: float, out: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(own) - 1)
    a, b = row(own, i), row(other, nearest[i, 0])
    degrees = angle(length(cross(a, b)), absolute(dot(a, b)) + 1e-30) * (180 / np.pi)
    out[i, 0] = lanes.where(degrees > ignored, degrees, 0.0)


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._reference, self._ignored = reference, options["least_turn"]
        reference.indexed().index()  # Built once, for all the decodes.

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        device, count = distorted.device, len(distorted.cloud)
        nearest, turns = distorted.nearest_in(self._reference), device.empty((count, 1), np.float64)
        normals = distorted.normals, self._reference.normals
        device.launch(_turns, device.packets(count), *normals, nearest, self._ignored, turns)
        return Measurement({"turn": float(reduce_columns(device, turns, 1)[0]) / count})
