"""Small functions for kernels. Unlike a library's, they fill SIMD lanes and give the same bits on every device."""

import math

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.lanes import Value

# Below exp(-NEGLIGIBLE_DECAY), a weight is lost in rounding beside a weight of 1.
NEGLIGIBLE_DECAY = 40.0

# ln 2 in two parts, of which the first has so few bits that its small multiples are exact.
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
_AHEAD = 48
_ROOT_2 = math.sqrt(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))
# For `bells`: exp(-x) is the 32nd power of y^5 + a y^4 + ... + e, where y is x times the scale. These coefficients make
# the largest error for x from 0 to 40 the least.
_BELL_SCALE, _SQUARINGS, _AT_ONCE = -0.011778479292637159, 5, 4
_BELL = (2.0579431153436425, 3.1124634715041064, 3.519583916715914, 2.653143850278504, 0.9999999999956335)


@inline
def clear(values: Array, size: int) -> None:
    for i in range(size):
        values[i] = 0.0


@inline
def ahead(i: int, count: int) -> int:
    """The item whose data to prefetch during item `i`."""
    return min(i + _AHEAD, count - 1)


@inline
def swap(values: Array, a: int, b: int, mask: Value) -> None:
    values[a], values[b] = lanes.where(mask, values[b], values[a]), lanes.where(mask, values[a], values[b])


@inline
def absolute(value: Value) -> Value:
    return lanes.maximum(value, -value)


@inline
def _cubic(first: int, x: Value, square: Value) -> Value:
    """Four terms of the series. Summed in such groups, few operations wait for one another."""
    return (_TAYLOR[first] + _TAYLOR[first + 1] * x) + square * (_TAYLOR[first + 2] + _TAYLOR[first + 3] * x)


@inline
def decay(amount: Value) -> Value:
    """exp(-amount) for a float64 `amount` of 0 or more; exactly 0 from `NEGLIGIBLE_DECAY` on."""
    capped = lanes.minimum(amount, NEGLIGIBLE_DECAY)
    halvings = lanes.i32(capped * (1 / _LN2_HEAD) + 0.5)
    rest = (lanes.f64(halvings) * _LN2_HEAD - capped) + lanes.f64(halvings) * _LN2_TAIL
    square = rest * rest
    fourth = square * square
    series = _cubic(0, rest, square) + fourth * _cubic(4, rest, square)
    series += fourth * fourth * (_cubic(8, rest, square) + fourth * _TAYLOR[12])
    return lanes.where(amount < NEGLIGIBLE_DECAY, series * lanes.f64_of_bits(1023 - lanes.i64(halvings) << 52), 0.0)


@inline
def bells(amounts: Array, count: int, factor: float, weights: Array) -> None:
    """exp(-amount * factor) for each of a local array's first values, with an error of under 2e-10.

    That serves for weights, and takes a third of the time of `decay`. Several are worked out side by side, since each
    step waits for the one before.
    """
    rests, values = lanes.local(_AT_ONCE, np.float64), lanes.local(_AT_ONCE, np.float64)
    scale = factor * _BELL_SCALE
    for first in range(0, count, _AT_ONCE):
        for n in range(_AT_ONCE):
            rests[n] = lanes.maximum(amounts[min(first + n, count - 1)] * scale, NEGLIGIBLE_DECAY * _BELL_SCALE)
            values[n] = rests[n] + _BELL[0]
        for term in range(1, len(_BELL)):
            for n in range(_AT_ONCE):
                values[n] = values[n] * rests[n] + _BELL[term]
        for _ in range(_SQUARINGS):
            for n in range(_AT_ONCE):
                values[n] *= values[n]
        for n in range(_AT_ONCE):
            weights[min(first + n, count - 1)] = values[n]


@inline
def angle(sine: Value, cosine: Value) -> Value:
    """atan2, for numbers that are not both 0 and where `sine` is not negative: from 0 to pi."""
    along = absolute(cosine)
    for _ in range(4):  # Halve the angle, until a short series will do.
        along += lanes.sqrt(sine * sine + along * along)
    tangent = sine / along
    series = 0.0
    for power in range(13, 0, -2):
        series = 1.0 / power - tangent * tangent * series
    return lanes.where(cosine < 0, math.pi - 16.0 * tangent * series, 16.0 * tangent * series)


@inline
def log2(value: Value) -> Value:
    """For a positive, normal float64."""
    exponent = (lanes.bits_of_f64(value * _ROOT_2) >> 52) - 1023
    rest = lanes.f64_of_bits(lanes.bits_of_f64(value) - (exponent << 52))
    ratio, series = (rest - 1.0) / (rest + 1.0), 0.0
    for power in range(15, 0, -2):
        series = 1.0 / power + ratio * ratio * series
    return lanes.f64(lanes.i32(exponent)) + ratio * series * (2 / (_LN2_HEAD + _LN2_TAIL))
