"""PCQM counts every copy of a point. For its statistics they are one point with a weight, or each would visit all."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.spatial.index import Index
from gauge3d.spatial.neighborhoods import IndexedPoints


class Distinct(NamedTuple):
    tree: Index
    runs: Array  # Where each point's copies begin among all the points, and where the last end; empty if none repeats.


def distinct_points(every: IndexedPoints) -> Distinct:
    distinct, runs = every.distinct()
    return Distinct(distinct.index(), runs)


@inline
def copies_of(cloud: Distinct, i: Value) -> Value:
    copies = lanes.f64(1)
    if len(cloud.runs):
        copies = lanes.f64(cloud.runs[i + 1] - cloud.runs[i])
    return copies


def means_and_variances(device: Device, cloud: Distinct, values: Array) -> tuple[Array, Array]:
    """Over the copies of each point, of a value for each copy. If no point repeats, there are no variances."""
    if len(cloud.runs) == 0:
        return values, values[:0]
    means, variances = (device.empty(len(cloud.runs) - 1, np.float64) for _ in range(2))
    device.launch(_pool_copies, len(means), values, cloud.runs, means, variances)
    return means, variances


@kernel(grain=16384)
def _pool_copies(i: int, values: Array, runs: Array, means: Array, variances: Array) -> None:
    start, count, total, squares = runs[i], runs[i + 1] - runs[i], 0.0, 0.0
    for copy in range(start, start + count):
        offset = values[copy] - values[start]
        total, squares = total + offset, squares + offset * offset
    means[i], variances[i] = values[start] + total / count, squares / count - (total / count) * (total / count)
