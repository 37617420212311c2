"""The Chamfer distance, by each of its three common definitions. As in those, duplicate points are not merged."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.metrics.base import Measurement, OptionValues, Prepared
from gauge3d.metrics.subject import Subject, check_range
from gauge3d.spatial.index import Index
from gauge3d.spatial.ties import find_ties


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._reference, self._index = reference, _index_of(reference)

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        there, back = _means(self._reference, _index_of(distorted)), _means(distorted, self._index)
        scores = {
            "chamfer": there["mean_squared"] + back["mean_squared"],
            "chamfer_unsquared_mean": (there["mean"] + back["mean"]) / 2,
            "chamfer_unsquared_max": max(there["mean"], back["mean"]),
        }
        return Measurement(scores, {"chamfer": {"reference_to_distorted": there, "distorted_to_reference": back}})


def _index_of(subject: Subject) -> Index:
    check_range(subject.cloud)
    index: Index = subject.indexed().distinct()[0].index()
    return index


def _means(source: Subject, target: Index) -> dict[str, float]:
    """Of the distances from each point of a subject to the nearest in an index."""
    device, points = source.device, source.indexed().points
    nearest, table = find_ties(device, points, target, most=1).members, device.empty((len(points), 2), np.float64)
    device.launch(_distances, len(points), points, target.forest.points, nearest, table)
    squared, plain = (reduce_columns(device, table, 2) / len(points)).tolist()
    return {"mean_squared": squared, "mean": plain}


@kernel(grain=32768)
def _distances(i: int, points: Array, targets: Array, nearest: Array, table: Array) -> None:
    offset = minus(row(points, i), row(targets, nearest[0, i]))
    table[i, 0], table[i, 1] = dot(offset, offset), lanes.sqrt(dot(offset, offset))
