"""The 24 features of PointPCA+ (Zhou et al.) that the score uses: how neighbourhoods differ round some centres."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, ahead, clear, decay, log2
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.compute.math.vec3 import Vec, dot, length, minus, pick, plus, row, times
from gauge3d.errors import InputError
from gauge3d.geometry.base import Box
from gauge3d.metrics.subject import Subject, check_range
from gauge3d.spatial.frames import FRAME, MOMENTS, add_moments, diagonalise, sort_axes
from gauge3d.spatial.index import Index
from gauge3d.spatial.lexical import lexical_order, precedes
from gauge3d.spatial.selection import nearest_sets

NEIGHBORS = 81
CENTRES = 20_000
# On a flat surface the least variance is rounding noise. Differences in it count against at least this share of all.
FLAT_FLOOR = 0.001

# A table has a row for each centre: the features in the registry's order, and two weights of 1 or 0.
FEATURES, _COLUMNS = 24, 26
_ERROR, _SPREAD, _SHAPE, _COUNTED, _SHAPED = 9, 16, 19, 24, 25
_OVER_FIRST_VARIANCE = [19, 20, 21, 23]  # These are not defined where that is 0, and are weighted by `_SHAPED`.

_EPSILON = 2.0**-52
_LN2 = math.log(2)
# A centre this many times its neighbourhood's radius from the reference would swamp the mean lengths. The ceiling
# accounts for such points.
_STRAY = 20.0


class Colored(NamedTuple):
    """A cloud's distinct points, and their colours."""

    tree: Index
    yuv: Array  # (n, 3) uint8, or no rows


def merge_colors(subject: Subject, colors: bool) -> Colored:
    check_range(subject.cloud)
    device, every = subject.device, subject.indexed()
    distinct, runs = every.distinct()
    if (count := len(distinct.points)) < NEIGHBORS:
        detail = f"too small for gauge: a neighbourhood needs {NEIGHBORS} distinct points, and this cloud has {count}"
        raise InputError(detail, "cloud_too_small")
    yuv = device.empty((count if colors else 0, 3), np.uint8)
    if colors:
        device.launch(_convert_colors, count, subject.colors, every.order, runs, yuv)
    return Colored(distinct.index(), yuv)


def choose_centres(device: Device, distorted: Colored, box: Box, most: int = CENTRES) -> Array:
    """The points, or so many of them at even steps of their lexical order. `box` holds them all."""
    points = distorted.tree.forest.points
    if len(points) <= most:
        return points
    ranks = (2 * np.arange(most) + 1) * len(points) // (2 * most)
    chosen = device.take(lexical_order(device, points, box), device.upload(ranks))
    return device.take(points, device.sort(chosen)[0])  # In the index's order, one search warms the cache for the next.


def tabulate(
    device: Device, centres: Array, distorted: Colored, reference: Colored, floor: float = FLAT_FLOOR
) -> Array:
    own, theirs = (nearest_sets(device, centres, cloud.tree, NEIGHBORS) for cloud in (distorted, reference))
    table = device.empty((len(centres), _COLUMNS), np.float64)
    device.launch(_compare, device.packets(len(centres)), centres, distorted, own, reference, theirs, floor, table)
    return table


def pool(device: Device, table: Array) -> NDArray[np.float64]:
    """The mean of each feature over the centres."""
    return means(reduce_columns(device, table, table.shape[1]))


def means(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The features, from sums of a table's rows. One that no centre defines is 1, the most that a difference can be."""
    counts = totals[..., [_SHAPED if feature in _OVER_FIRST_VARIANCE else _COUNTED for feature in range(FEATURES)]]
    return np.asarray(np.divide(totals[..., :FEATURES], counts, out=np.ones_like(counts), where=counts > 0))


@inline
def _level(value: float) -> int:
    return min(max(lanes.i64(value + 0.5), 0), 255)


@kernel(grain=16384)
def _convert_colors(i: int, colors: Array, order: Array, runs: Array, yuv: Array) -> None:
    start, stop = (runs[i], runs[i + 1]) if len(runs) else (i, i + 1)
    red, green, blue, count = 0, 0, 0, stop - start
    for position in range(start, stop):
        lanes.prefetch(colors, order[ahead(position, len(order))])
        red += lanes.i64(colors[order[position], 0])
        green += lanes.i64(colors[order[position], 1])
        blue += lanes.i64(colors[order[position], 2])
    if count > 1:
        red, green, blue = _level(red / count), _level(green / count), _level(blue / count)
    yuv[i, 0] = _level(0.2126 * red + 0.7152 * green + 0.0722 * blue)
    yuv[i, 1] = _level(-0.1146 * red - 0.3854 * green + 0.5 * blue + 128)
    yuv[i, 2] = _level(0.5 * red - 0.4542 * green - 0.0468 * blue + 128)


@inline
def _change(a: Value, b: Value, floor: Value) -> Value:
    return absolute(a - b) / lanes.maximum(absolute(a) + absolute(b) + _EPSILON, floor)


@inline
def _ln(value: Value) -> Value:
    return _LN2 * log2(lanes.maximum(value, 1e-300))


@inline
def _color_statistics(yuv: Array, sets: Array, centre: Value) -> tuple[Vec, Vec]:
    """The means and the variances of Y, U and V. Their sums are whole numbers, so a plain patch has exactly none."""
    zero = lanes.f64(0 * centre)
    sums, squares = (zero, zero, zero), (zero, zero, zero)
    for rank in range(NEIGHBORS):
        member = sets[centre, rank]
        y, u, v = lanes.f64(yuv[member, 0]), lanes.f64(yuv[member, 1]), lanes.f64(yuv[member, 2])
        sums, squares = plus(sums, (y, u, v)), plus(squares, (y * y, u * u, v * v))
    spread = minus(times(squares, NEIGHBORS), (sums[0] * sums[0], sums[1] * sums[1], sums[2] * sums[2]))
    return times(sums, 1 / NEIGHBORS), times(spread, 1 / (NEIGHBORS * NEIGHBORS))


@inline
def _entropy(w: Vec) -> Value:
    return -(w[0] * _ln(w[0] + _EPSILON) + w[1] * _ln(w[1] + _EPSILON) + w[2] * _ln(w[2] + _EPSILON))


@inline
def _compare_colors(own: tuple[Vec, Vec], theirs: tuple[Vec, Vec], values: Array) -> None:
    a, b = own[1], theirs[1]
    for channel in range(3):
        values[channel] = _change(own[0][channel], theirs[0][channel], 0.0)
        values[3 + channel] = _change(a[channel], b[channel], 0.0)
    values[6] = _change(a[0] + a[1] + a[2], b[0] + b[1] + b[2], 0.0)
    # The change of a cube root follows from the ratio of the lesser to the greater.
    values[7] = _change(1.0, decay(absolute(_ln(a[0] * a[1] * a[2]) - _ln(b[0] * b[1] * b[2])) / 3), 0.0)
    values[8] = _change(_entropy(a), _entropy(b), 0.0)


@inline
def _gather(points: Array, sets: Array, centre: Value, position: Vec, moments: Array) -> tuple[Vec, Vec]:
    """Gives a set's centroid and its nearest point, each less the centre's `position`.

    `moments` become its covariance times `NEIGHBORS` squared. On a grid that is exact, so equal variances stay equal.
    """
    first = row(points, sets[centre, 0])
    nearest, least = first, lanes.f64(1e300)
    clear(moments, MOMENTS)
    for rank in range(NEIGHBORS):
        point = row(points, sets[centre, rank])
        add_moments(moments, 1.0, minus(point, first))
        offset = minus(position, point)
        distance = dot(offset, offset)
        nearest = pick((distance < least) | ((distance == least) & precedes(point, nearest)), point, nearest)
        least = lanes.minimum(least, distance)
    sums = moments[6], moments[7], moments[8]
    for axis in range(3):
        moments[axis] = NEIGHBORS * moments[axis] - sums[axis] * sums[axis]
        moments[3 + axis] = NEIGHBORS * moments[3 + axis] - sums[(axis + 1) % 3] * sums[(axis + 2) % 3]
    return plus(minus(first, position), times(sums, 1 / NEIGHBORS)), minus(nearest, position)


@inline
def _variance(moments: Array, frame: Array, axis: int) -> Value:
    x, y, z = frame[3 * axis], frame[3 * axis + 1], frame[3 * axis + 2]
    squares = x * x * moments[0] + y * y * moments[1] + z * z * moments[2]
    squares += 2.0 * (y * z * moments[3] + x * z * moments[4] + x * y * moments[5])
    return lanes.maximum(squares / (NEIGHBORS * NEIGHBORS), 0.0)


@inline
def _variances(moments: Array, frame: Array) -> Vec:
    """Along the frame's axes, from that of the most spread to the normal."""
    return _variance(moments, frame, 0), _variance(moments, frame, 1), _variance(moments, frame, 2)


@inline
def _compare_shapes(a: Vec, b: Vec, floor: float, values: Array) -> None:
    """From the two sets' variances."""
    total_a, total_b = a[0] + a[1] + a[2], b[0] + b[1] + b[2]
    for axis in range(3):
        values[_SPREAD + axis] = _change(a[axis], b[axis], total_a * (floor if axis == 2 else 0.0))
    shaped = (a[0] > 0) & (b[0] > 0)
    first_a, first_b = lanes.maximum(a[0], 1e-200), lanes.maximum(b[0], 1e-200)
    anisotropy = _change((a[0] - a[2]) / first_a, (b[0] - b[2]) / first_b, 0.0)
    planarity = _change((a[1] - a[2]) / first_a, (b[1] - b[2]) / first_b, 0.0)
    linearity = _change((a[0] - a[1]) / first_a, (b[0] - b[1]) / first_b, floor)
    values[_SHAPE], values[_SHAPE + 1] = lanes.where(shaped, anisotropy, 0.0), lanes.where(shaped, planarity, 0.0)
    values[_SHAPE + 2] = lanes.where(shaped, linearity, 0.0)
    values[_SHAPE + 3] = _change(a[2] / lanes.maximum(total_a, 1e-200), b[2] / lanes.maximum(total_b, 1e-200), floor)
    values[_SHAPE + 4] = lanes.where(shaped, _change(a[2] / first_a, b[2] / first_b, floor), 0.0)
    values[_SHAPED] = lanes.where(shaped, 1.0, 0.0)


@kernel(grain=16)
def _compare(
    packet: int,
    centres: Array,
    distorted: Colored,
    own: Array,
    reference: Colored,
    theirs: Array,
    floor: float,
    table: Array,
) -> None:
    centre = lanes.minimum(lanes.ids(packet), len(centres) - 1)
    position, values = row(centres, centre), lanes.local(_COLUMNS, np.float64)
    clear(values, _COLUMNS)
    if len(reference.yuv):
        colors = _color_statistics(distorted.yuv, own, centre), _color_statistics(reference.yuv, theirs, centre)
        _compare_colors(colors[0], colors[1], values)

    ours, others = lanes.local(MOMENTS, np.float64), lanes.local(MOMENTS, np.float64)
    centroid = _gather(distorted.tree.forest.points, own, centre, position, ours)[0]
    other_centroid, match = _gather(reference.tree.forest.points, theirs, centre, position, others)
    scratch, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    for i in range(MOMENTS):
        scratch[i] = -ours[i]  # So that the axes come in falling order; of two with equal spread, x or y first.
    diagonalise(scratch, frame)
    sort_axes(scratch, frame)
    normal, variances = (frame[6], frame[7], frame[8]), _variances(others, frame)
    _compare_shapes(_variances(ours, frame), variances, floor, values)

    offset, shift = minus(match, centroid), minus(other_centroid, centroid)
    values[_ERROR], values[_ERROR + 1] = length(match), absolute(dot(match, normal))
    values[_ERROR + 2] = absolute(dot(centroid, normal))
    values[_ERROR + 3], values[_ERROR + 4] = length(offset), absolute(dot(offset, normal))
    values[_ERROR + 5], values[_ERROR + 6] = length(shift), absolute(dot(shift, normal))
    values[_COUNTED] = 1.0
    counted = dot(match, match) <= _STRAY * _STRAY * (variances[0] + variances[1] + variances[2])
    for column in range(_COLUMNS):
        table[centre, column] = lanes.where(counted, values[column], 0.0)
