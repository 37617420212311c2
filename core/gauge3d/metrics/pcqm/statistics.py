"""The three features that make up the score, from statistics over each reference point's neighbourhood."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, bells, clear
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.metrics.pcqm.duplicates import Distinct, copies_of
from gauge3d.spatial.balls import BATCH, next_batch
from gauge3d.spatial.walk import STACK, walk_in_order

WEIGHTS = {"f3": 0.0057, "f4": 0.9771, "f6": 0.0172}
_SUMS, _LIGHT = 7, 6  # The sums of 1, a, b, aa, bb and ab; and of lightness, where a and b are curvatures.


class Side(NamedTuple):
    """What one cloud has at each of the reference's distinct points."""

    points: Array
    curvatures: Array
    lightness: Array


@inline
def _add_pair(sums: Array, weight: Value, a: Value, b: Value) -> None:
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
def local_features(
    item: int, first_packet: int, cloud: Distinct, scatter: Array, one: Side, two: Side, radius: float, features: Array
) -> None:
    """F3, F4 and F6, times the copies of each point. `scatter` is the variance of those copies' lightness.

    Values are summed as differences from the centre's, which keeps the variances accurate. Each set of sums has a loop
    of its own, so that they fit a CPU's registers.
    """
    i = lanes.minimum(lanes.ids(first_packet + item), len(one.points) - 1)
    centre1, centre2 = row(one.points, i), row(two.points, i)
    curvature1, curvature2, light1, light2 = one.curvatures[i], two.curvatures[i], one.lightness[i], two.lightness[i]
    reach, falloff = radius * radius, 2.0 / (radius * radius)

    # Curvatures and lightness with each side's weights, and lightness unweighted.
    first, second = lanes.local(_SUMS, np.float64), lanes.local(_SUMS, np.float64)
    plain = lanes.local(_SUMS, np.float64)
    clear(first, _SUMS)
    clear(second, _SUMS)
    clear(plain, _SUMS)
    listed, squares = lanes.shared(BATCH, np.int32), lanes.local(BATCH, np.float64)
    inside, weights = lanes.local(BATCH, np.float64), squares
    goes_on, walk = True, walk_in_order(lanes.shared(STACK, np.int64))
    while goes_on:
        count, goes_on, walk = next_batch(cloud.tree.forest, centre1, reach, walk, listed, squares)
        for n in range(count):
            inside[n] = lanes.where(squares[n] < reach, copies_of(cloud, listed[n]), 0.0)
        for n in range(count):
            _add_pair(plain, inside[n], one.lightness[listed[n]] - light1, two.lightness[listed[n]] - light2)
        for n in range(count if len(scatter) else 0):
            plain[3] += inside[n] * scatter[listed[n]]
        bells(squares, count, falloff, weights)
        for n in range(count):
            j, weight = listed[n], inside[n] * weights[n]
            first[0] += weight
            _add_pair(first, weight, one.curvatures[j] - curvature1, two.curvatures[j] - curvature2)
        for n in range(count):
            plain[0] += inside[n]
            first[_LIGHT] += inside[n] * weights[n] * (one.lightness[listed[n]] - light1)
            offset = minus(row(two.points, listed[n]), centre2)
            squares[n] = dot(offset, offset)
        bells(squares, count, falloff, weights)
        for n in range(count):
            j, weight = listed[n], inside[n] * weights[n]
            second[0] += weight
            _add_pair(second, weight, one.curvatures[j] - curvature1, two.curvatures[j] - curvature2)
            second[_LIGHT] += weight * (two.lightness[j] - light2)

    spread, copies = lanes.sqrt(_variance(first, 0) * _variance(second, 1)), copies_of(cloud, i)
    features[i, 0] = copies * lanes.minimum(absolute(spread - _covariance(first)) / (spread + 1.0), 1.0)
    gap = (light1 + first[_LIGHT] / first[0]) - (light2 + second[_LIGHT] / second[0])
    features[i, 1] = copies * (1.0 - 1.0 / (1.0 + 0.002 * gap * gap))
    spread = lanes.sqrt(_variance(plain, 0) * _variance(plain, 1))
    features[i, 2] = copies * (1.0 - (_covariance(plain) + 0.1) / (spread + 0.1))
