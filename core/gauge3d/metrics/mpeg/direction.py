"""The errors in one direction: each point of one cloud against its tie set in the other."""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import ahead, clear
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.compute.math.vec3 import Vec, dot, minus, row, widened
from gauge3d.geometry.colors import YCBCR
from gauge3d.metrics.mpeg.conditions import ColorSpace, Conditions, TiedColor
from gauge3d.metrics.mpeg.merging import Attributes, Merged
from gauge3d.spatial.ties import Ties

# The columns of errors: means first, then in the same order the largest.
D1, D2, COLOR, REFLECTANCE, KINDS = 0, 1, 2, 5, 6
_COLUMNS = 2 * KINDS
_POINTS_PER_ROW = 8
_NOTED = 3 * _POINTS_PER_ROW * 8  # Three numbers for each point of the widest packet's rows.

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
    device.launch(_measure, device.packets(len(table)), *sides, normals, ties, modes, table)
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
    return total / count if count > 1 else total


@inline
def _rgb(colors: Array, i: int) -> tuple[int, int, int]:
    return lanes.i64(colors[i, 0]), lanes.i64(colors[i, 1]), lanes.i64(colors[i, 2])


@inline
def _black() -> tuple[int, int, int]:
    return lanes.i64(0), lanes.i64(0), lanes.i64(0)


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
def _convert(color: Vec, space: int) -> Vec:
    red, green, blue = color
    if space == _BT709:
        levels = widened(color)
        return (
            lanes.f32(dot(YCBCR[0], levels) * (1 / 255)),
            lanes.f32(dot(YCBCR[1], levels) * (1 / 255) + 0.5),
            lanes.f32(dot(YCBCR[2], levels) * (1 / 255) + 0.5),
        )
    if space == _YCOCG_R:
        between = blue + (red - blue >> 1)
        return lanes.f32(between + (green - between >> 1)), lanes.f32(red - blue), lanes.f32(green - between)
    return lanes.f32(red), lanes.f32(green), lanes.f32(blue)


@inline
def _look_up(
    i: int, source: _Side, target: _Side, normals: Array, ties: Ties, modes: tuple[int, ...]
) -> tuple[Vec, Vec, Vec]:
    """A point's squared errors of D1, D2 and reflectance; its colour; and the colour that it is compared with."""
    nearest, coming = ties.members[0, i], ties.members[0, ahead(i, len(source.points))]
    lanes.prefetch(target.points, coming)
    lanes.prefetch(normals, coming)
    lanes.prefetch(target.attributes.colors, coming)
    offset, plane, reflectance = minus(row(source.points, i), row(target.points, nearest)), 0.0, 0.0
    own = other = _black()
    if len(normals):
        plane = _plane_error(source, i, target, normals, ties, lanes.i64(ties.counts[i]) if modes[0] else 1)
    if len(target.attributes.colors) and len(source.attributes.colors):
        own = _rgb(source.attributes.colors, i)
        other = _tied_color(own, target.attributes, ties, i, modes[1])
    if len(target.attributes.reflectance) and len(source.attributes.reflectance):
        reflectance = source.attributes.reflectance[i, 0] - target.attributes.reflectance[nearest, 0]
    return (dot(offset, offset), plane, reflectance * reflectance), own, other


@inline
def _in_lanes(noted: Array, first: int) -> Vec:
    return (
        lanes.consecutive(noted, first * lanes.WIDTH),
        lanes.consecutive(noted, (first + 1) * lanes.WIDTH),
        lanes.consecutive(noted, (first + 2) * lanes.WIDTH),
    )


@kernel(grain=128)
def _measure(
    packet: int, source: _Side, target: _Side, normals: Array, ties: Ties, modes: tuple[int, ...], table: Array
) -> None:
    """Each lane sums a row of the table. Tie sets differ in size, so their points are looked up one by one."""
    space, points_per_row = modes[2], modes[3]
    errors, own, other = (
        lanes.shared(_NOTED, np.float64),
        lanes.shared(_NOTED, np.int32),
        lanes.shared(_NOTED, np.int32),
    )
    totals = lanes.local(_COLUMNS, np.float64)
    clear(totals, _COLUMNS)
    for lane in range(lanes.WIDTH):
        for step in range(points_per_row):
            i, place = (packet * lanes.WIDTH + lane) * points_per_row + step, step * 3 * lanes.WIDTH + lane
            found, ours, theirs = (0.0, 0.0, 0.0), _black(), _black()
            if i < len(source.points):
                found, ours, theirs = _look_up(i, source, target, normals, ties, modes)
            for k in range(3):
                errors[place + k * lanes.WIDTH] = found[k]
                own[place + k * lanes.WIDTH], other[place + k * lanes.WIDTH] = ours[k], theirs[k]
    for step in range(points_per_row):
        distance, plane, reflectance = _in_lanes(errors, 3 * step)
        _note(totals, D1, distance, distance)
        _note(totals, D2, plane, plane)
        _note(totals, REFLECTANCE, reflectance, reflectance)
        one, two = _in_lanes(own, 3 * step), _in_lanes(other, 3 * step)
        a, b = _convert(one, space), _convert(two, space)
        for channel in range(3):
            gap, raw = a[channel] - b[channel], lanes.f32(one[channel]) - lanes.f32(two[channel])
            _note(totals, COLOR + channel, gap * gap, raw * raw)
    for lane in range(min(lanes.WIDTH, len(table) - packet * lanes.WIDTH)):
        for column in range(_COLUMNS):
            table[packet * lanes.WIDTH + lane, column] = lanes.of_lane(totals[column], lane)
