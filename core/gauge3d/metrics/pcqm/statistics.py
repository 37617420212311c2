"""The three features that make up the score, from statistics over each reference point's neighbourhood."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, clear, decay
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.spatial.forest import Forest
from gauge3d.spatial.walk import STACK, next_in_order, walk_in_order

WEIGHTS = {"f3": 0.0057, "f4": 0.9771, "f6": 0.0172}
_SUMS = 6


class Side(NamedTuple):
    """What one cloud has at each reference point."""

    points: Array
    curvatures: Array
    lightness: Array


@inline
def _add_pair(sums: Array, weight: Value, a: Value, b: Value) -> None:
    sums[0] += weight
    sums[1] += weight * a
    sums[2] += weight * b
    sums[3] += weight * a * a
    sums[4] += weight * b * b
    sums[5] += weight * a * b


@inline
def _variance(sums: Array, which: int) -> Value:
    mean = sums[1 + which] / sums[0]
    return lanes.maximum(sums[3 + which] / sums[0] - mean * mean, 0.0)


@inline
def _covariance(sums: Array) -> Value:
    return sums[5] / sums[0] - sums[1] / sums[0] * (sums[2] / sums[0])


@kernel(grain=32)
def local_features(packet: int, forest: Forest, one: Side, two: Side, radius: float, features: Array) -> None:
    """F3, F4 and F6. Values are summed as differences from the centre's, which keeps the variances accurate."""
    i = lanes.minimum(lanes.ids(packet), len(one.points) - 1)
    centre1, centre2 = row(one.points, i), row(two.points, i)
    curvature1, curvature2, light1, light2 = one.curvatures[i], two.curvatures[i], one.lightness[i], two.lightness[i]
    reach, falloff = radius * radius, 2.0 / (radius * radius)

    # Curvatures with each side's weights, and lightness unweighted.
    first, second = lanes.local(_SUMS, np.float64), lanes.local(_SUMS, np.float64)
    plain = lanes.local(_SUMS, np.float64)
    clear(first, _SUMS)
    clear(second, _SUMS)
    clear(plain, _SUMS)
    lit1, lit2, walk = lanes.f64(0), lanes.f64(0), walk_in_order(lanes.shared(STACK, np.int64))
    while True:
        start, stop, walk = next_in_order(forest, centre1, reach, walk)
        if start == stop:
            break
        for j in range(start, stop):
            offset = minus(row(one.points, j), centre1)
            squared = dot(offset, offset)
            if lanes.some(squared < reach):
                inside = lanes.f64(squared < reach)
                offset = minus(row(two.points, j), centre2)
                weight1 = inside * decay(squared * falloff)
                weight2 = inside * decay(dot(offset, offset) * falloff)
                k1, k2 = one.curvatures[j] - curvature1, two.curvatures[j] - curvature2
                l1, l2 = one.lightness[j] - light1, two.lightness[j] - light2
                _add_pair(first, weight1, k1, k2)
                _add_pair(second, weight2, k1, k2)
                _add_pair(plain, inside, l1, l2)
                lit1, lit2 = lit1 + weight1 * l1, lit2 + weight2 * l2

    spread = lanes.sqrt(_variance(first, 0) * _variance(second, 1))
    features[i, 0] = lanes.minimum(absolute(spread - _covariance(first)) / (spread + 1.0), 1.0)
    gap = (light1 + lit1 / first[0]) - (light2 + lit2 / second[0])
    features[i, 1] = 1.0 - 1.0 / (1.0 + 0.002 * gap * gap)
    features[i, 2] = 1.0 - (_covariance(plain) + 0.1) / (lanes.sqrt(_variance(plain, 0) * _variance(plain, 1)) + 0.1)
