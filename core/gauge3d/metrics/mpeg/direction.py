"""The errors in one direction: each point of one cloud against its tie set in the other."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import ahead, clear
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.compute.math.vec3 import dot, minus, row
from gauge3d.metrics.mpeg.conditions import ColorSpace, Conditions, TiedColor
from gauge3d.metrics.mpeg.merging import Attributes, Merged
from gauge3d.spatial.ties import Ties

# The columns of errors: means first, then in the same order the largest.
D1, D2, COLOR, REFLECTANCE, KINDS = 0, 1, 2, 5, 6
_COLUMNS = 2 * KINDS
_POINTS_PER_ROW = 8
# The shares of red, green and blue in Y, Cb and Cr, as pc_error rounds those of BT.709.
YCBCR = (0.2126, 0.7152, 0.0722), (-0.1146, -0.3854, 0.5), (0.5, -0.4542, -0.0458)

_FIRST, _WEIGHTED_MEAN, _CLOSEST = int(TiedColor.FIRST), int(TiedColor.WEIGHTED_MEAN), int(TiedColor.CLOSEST)
_BT709, _YCOCG_R = int(ColorSpace.BT709), int(ColorSpace.YCOCG_R)


class Errors(NamedTuple):
    """Squared errors, indexed by `D1`, `D2`, `COLOR + channel` and `REFLECTANCE`; 0 where not measured.

    The largest colour errors are always those of red, green and blue.
    """

    mean: list[float]
    largest: list[float]


class _Side(NamedTuple):
    points: Array
    attributes: Attributes


def measure(device: Device, source: Merged, target: Merged, normals: Array, ties: Ties, rules: Conditions) -> Errors:
    """`normals` are the target's. An attribute is measured if both clouds have rows for it."""
    totals = reduce_columns(device, tabulate(device, source, target, normals, ties, rules, _POINTS_PER_ROW), KINDS)
    return Errors((totals[:KINDS] / len(source.points)).tolist(), totals[KINDS:].tolist())


def tabulate(
    device: Device, source: Merged, target: Merged, normals: Array, ties: Ties, rules: Conditions, points_per_row: int
) -> Array:
    """The sums of the squared errors, then the largest, over each so many points."""
    table = device.empty((-(-len(source.points) // points_per_row), _COLUMNS), np.float64)
    sides = (_Side(cloud.points, cloud.attributes) for cloud in (source, target))
    modes = int(rules.average_normals), int(rules.tied_color), int(rules.color_space), points_per_row
    device.launch(_measure, len(table), *sides, normals, ties, modes, table)
    return table


@inline
def _note(totals: Array, kind: int, error: Value, largest: Value) -> None:
    totals[kind] += lanes.f64(error)
    totals[KINDS + kind] = lanes.maximum(totals[KINDS + kind], lanes.f64(largest))


@inline
def _plane_error(source: _Side, i: int, target: _Side, normals: Array, ties: Ties, count: int) -> Value:
    """A neighbour that has no normal counts with its whole distance."""
    total = lanes.f64(0)
    for rank in range(count):
        j = ties.members[rank, i]
        offset = minus(row(source.points, i), row(target.points, j))
        along = dot((lanes.f32(offset[0]), lanes.f32(offset[1]), lanes.f32(offset[2])), row(normals, j))
        total += lanes.f64(along * along) if along == along else dot(offset, offset)
    return total / count


@inline
def _rgb(colors: Array, i: int) -> tuple[int, int, int]:
    return lanes.i64(colors[i, 0]), lanes.i64(colors[i, 1]), lanes.i64(colors[i, 2])


@inline
def _tied_color(own: tuple[int, int, int], target: Attributes, ties: Ties, i: int, mode: int) -> tuple[int, int, int]:
    chosen, count = _rgb(target.colors, ties.members[0, i]), lanes.i64(ties.counts[i])
    if mode == _FIRST or count == 1:
        return chosen
    red, green, blue, total, best = 0, 0, 0, 0, 1 << 30
    for rank in range(count):
        j = ties.members[rank, i]
        color = _rgb(target.colors, j)
        if mode < _CLOSEST:
            weighted = mode == _WEIGHTED_MEAN and len(target.weights) > 0
            weight = target.weights[j + 1] - target.weights[j] if weighted else 1
            red, green, blue = red + weight * color[0], green + weight * color[1], blue + weight * color[2]
            total += weight
        else:
            gap = (color[0] - own[0]) ** 2 + (color[1] - own[1]) ** 2 + (color[2] - own[2]) ** 2
            gap = gap if mode == _CLOSEST else -gap
            if gap < best:
                best, chosen = gap, color
    if total == 0:
        return chosen
    return lanes.i64(red / total + 0.5), lanes.i64(green / total + 0.5), lanes.i64(blue / total + 0.5)


@inline
def _convert(color: tuple[int, int, int], space: int) -> tuple[Value, Value, Value]:
    red, green, blue = color
    if space == _BT709:
        return (
            lanes.f32(dot(YCBCR[0], color) / 255.0),
            lanes.f32(dot(YCBCR[1], color) / 255.0 + 0.5),
            lanes.f32(dot(YCBCR[2], color) / 255.0 + 0.5),
        )
    if space == _YCOCG_R:
        between = blue + (red - blue >> 1)
        return lanes.f32(between + (green - between >> 1)), lanes.f32(red - blue), lanes.f32(green - between)
    return lanes.f32(red), lanes.f32(green), lanes.f32(blue)


@kernel(grain=1024)
def _measure(
    item: int, source: _Side, target: _Side, normals: Array, ties: Ties, modes: tuple[int, ...], table: Array
) -> None:
    average_normals, tied_color, space, points_per_row = modes
    totals = lanes.shared(_COLUMNS, np.float64)
    clear(totals, _COLUMNS)
    for i in range(item * points_per_row, min((item + 1) * points_per_row, len(source.points))):
        nearest, coming = ties.members[0, i], ties.members[0, ahead(i, len(source.points))]
        lanes.prefetch(target.points, coming)
        lanes.prefetch(normals, coming)
        lanes.prefetch(target.attributes.colors, coming)
        offset = minus(row(source.points, i), row(target.points, nearest))
        error = dot(offset, offset)
        _note(totals, D1, error, error)
        if len(normals):
            error = _plane_error(source, i, target, normals, ties, lanes.i64(ties.counts[i]) if average_normals else 1)
            _note(totals, D2, error, error)
        if len(target.attributes.colors) and len(source.attributes.colors):
            own = _rgb(source.attributes.colors, i)
            other = _tied_color(own, target.attributes, ties, i, tied_color)
            a, b = _convert(own, space), _convert(other, space)
            for channel in range(3):
                gap, raw = a[channel] - b[channel], own[channel] - other[channel]
                _note(totals, COLOR + channel, gap * gap, raw * raw)
        if len(target.attributes.reflectance) and len(source.attributes.reflectance):
            error = lanes.f64(source.attributes.reflectance[i, 0] - target.attributes.reflectance[nearest, 0])
            _note(totals, REFLECTANCE, error * error, error * error)
    for column in range(_COLUMNS):
        table[item, column] = totals[column]
