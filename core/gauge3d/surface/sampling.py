"""Sample a surface where the lines of a grid meet it, with the float32 arithmetic of MPEG's mmetric.

Each face is seen along an axis, in coordinates turned to (depth, row, column). An item of work is a band of its rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, cross, dot, minus, plus, row, set_row, times
from gauge3d.errors import InputError
from gauge3d.geometry.base import Box
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.grid import Grid, Sampling, lay_grid
from gauge3d.surface.paint import HALF, ONE, ZERO, Paint, clamp, corner_values, prefetch_texels, shade, whole
from gauge3d.surface.painted import Surface
from gauge3d.surface.repeats import Hits, count_normal, room_to_count_normals, without_repeats
from gauge3d.surface.spans import columns_reached

# Raise this whenever the samples change. Results record it, and a baseline must share it.
VERSION = 2
MOST_SAMPLES = 50_000_000
# mmetric leaves out a face if twice its area, seen along the axis, is under the first, or its area under the second.
LEAST_PROJECTED, _LEAST_AREA = 1e-6, 2.0**-52
_BAND = 16  # Rows.
_AHEAD = 4  # Packets, for prefetching.
# In units of the grid. A face does not begin at a corner beyond the first, and corners are drawn in to the second.
_DISTANT, _FARTHEST = np.float32(2**20), 2.0**30


@dataclass(frozen=True)
class Samples:
    cloud: PointCloud  # with the faces' normals, and with colours if the mesh has any
    floored_colors: Array  # on the device: the colours rounded down, as mmetric's PCQM takes them
    grid: Grid
    flat_faces: int  # how many have no area
    small_faces: int  # how many more were left out for their size
    repeats: int  # how many samples were dropped because they equal another in every way


class _Rules(NamedTuple):
    grid: Array  # float32: the lowest line on each axis, the step, and the least of `D` and of twice the area
    first_line: int
    last_line: int
    axes: int  # a bit for each one that may be used
    views: int  # of each face: 1, or 3 to use every axis
    oriented: bool


class _Face(NamedTuple):
    """As seen along its axis."""

    axis: int
    corners: tuple[int, int, int]
    start: Vec
    e1: Vec
    e2: Vec
    normal: Vec  # not turned
    first: tuple[int, int, int]  # the lines that enclose it
    last: tuple[int, int, int]
    determinant: Value  # D: twice its area as seen, with a sign; 0 if it has none at all


def sample_surface(surface: Surface, box: Box, sampling: Sampling) -> Samples:
    """Sample on the grid over `box`, unless `sampling` has a box of its own."""
    device, mesh, paint, grid = surface.device, surface.mesh, surface.paint, lay_grid(box, sampling)
    shape = _in_units(device, mesh, grid), surface.faces, _rules(device, grid, sampling)
    views, skipped = len(mesh.faces) * shape[2].views, device.zeros(2, np.int64)
    bands, normal_counts = device.zeros(views + 1, np.int64), room_to_count_normals(device, views)
    device.launch(_count_bands, views, *shape, bands, skipped, normal_counts)
    bands = bands.cumsum(0)
    starts = device.zeros(_within_limit(bands) + 1, np.int64)
    owners = device.empty(len(starts) - 1, np.int32)
    device.launch(_own_bands, views, bands, owners)
    device.launch(_trace_band, len(owners), *shape, paint, (bands, owners), starts, _room_for(device, 0, paint))
    starts = starts.cumsum(0)
    count, (flat, small) = _within_limit(starts), device.download(skipped).tolist()
    if count == 0:
        cause = f"{small:,} of its faces are under mmetric's least size, and no other" if small else "none of its faces"
        raise InputError(f"{cause} meets the sampling grid, {sampling.size} lines across the reference", "no_surface")
    hits = _room_for(device, count, paint)
    device.launch(_trace_band, len(owners), *shape, paint, (bands, owners), starts, hits)

    colors, floored = (device.empty((len(hits.values), 3), np.uint8) for _ in range(2))
    shading = paint._replace(bilinear=sampling.bilinear), hits.values, colors, floored
    device.launch(_shade_hits, device.packets(len(colors)), *shading)
    arrays = [hits.points, hits.normals, colors, floored]
    if (kept := without_repeats(device, hits, normal_counts)) is not None:
        arrays = [device.take(array, kept) if len(array) else array for array in arrays]
    (points, normals, colors), floored = map(device.download, arrays[:3]), arrays[3]
    if grid.origin.any() or not 1e-20 < grid.unit < 1e20:
        points = points.astype(np.float64) * grid.unit + grid.origin
    else:
        points *= np.float32(grid.unit)
    cloud = PointCloud(points, colors if len(colors) else None, normals)
    return Samples(cloud, floored, grid, flat, small, count - len(points))


def _in_units(device: Device, mesh: Mesh, grid: Grid) -> Array:
    offsets = mesh.points - grid.origin
    if np.abs(offsets).max() > _FARTHEST * grid.unit:  # Near the grid, a spike stays as it was.
        offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True) / (_FARTHEST * grid.unit), 1)
    return device.upload((offsets / grid.unit).astype(np.float32))


def _rules(device: Device, grid: Grid, sampling: Sampling) -> _Rules:
    lines, least, axes = (-sampling.size, 2 * sampling.size), [1e-30, 1e-18], 0b111
    if sampling.faults:
        lines, least = (-(2**21), 2**21), [LEAST_PROJECTED / grid.unit**2, 2 * _LEAST_AREA / grid.unit**2]
        axes = sum(1 << axis for axis in range(3) if np.delete(grid.high - grid.low, axis).all())
    numbers = np.array([*grid.low, grid.step, *np.clip(least, (1e-30, 1e-18), 1e30)], np.float32)
    return _Rules(device.upload(numbers), *lines, axes, 3 if sampling.every_axis else 1, sampling.mmetric)


def _room_for(device: Device, count: int, paint: Paint) -> Hits:
    return Hits(*(device.empty((rows, 3), np.float32) for rows in (count, count, count if len(paint.corners) else 0)))


def _within_limit(running_total: Array) -> int:
    total = int(running_total[-1])
    if total > MOST_SAMPLES:
        raise InputError(f"its surface is too large to sample: the limit is {MOST_SAMPLES:,} points", "too_large")
    return total


@inline
def _size(point: Vec) -> Value:
    return max(abs(point[0]), abs(point[1]), abs(point[2]))


@inline
def _corner_order(points: Array, faces: Array, face: int, oriented: bool) -> tuple[int, int, int]:
    p, q, r = row(points, faces[face, 0]), row(points, faces[face, 1]), row(points, faces[face, 2])
    i, j, k = 0, 1, 2
    if not oriented and (r[0] < q[0] or (r[0] == q[0] and (r[1] < q[1] or (r[1] == q[1] and r[2] < q[2])))):
        j, k, q, r = 2, 1, r, q
    if _size(p) > _DISTANT and min(_size(q), _size(r)) < _size(p):
        return (j, k, i) if _size(q) <= _size(r) else (k, i, j)
    return i, j, k


@inline
def _turned(a: Vec, axis: int) -> Vec:
    return a if axis == 0 else (a[1], a[2], a[0]) if axis == 1 else (a[2], a[0], a[1])


@inline
def _lines(rules: _Rules, low: float, a: float, b: float, c: float) -> tuple[int, int]:
    """The lines at or before the least of three coordinates, and at or after the greatest."""
    limit = lanes.f32(2**22)
    first, last = (min(a, b, c) - low) / rules.grid[3], (max(a, b, c) - low) / rules.grid[3]
    return lanes.i64(lanes.floor(clamp(first, -limit, limit))), -lanes.i64(lanes.floor(clamp(-last, -limit, limit)))


@inline
def _lows(rules: _Rules, axis: int) -> Vec:
    return _turned((rules.grid[0], rules.grid[1], rules.grid[2]), axis)


@inline
def _view(points: Array, faces: Array, rules: _Rules, view: int) -> _Face:
    face = view if rules.views == 1 else view // 3
    i, j, k = _corner_order(points, faces, face, rules.oriented)
    p, q, r = row(points, faces[face, i]), row(points, faces[face, j]), row(points, faces[face, k])
    normal = cross(minus(q, p), minus(r, p))
    length = lanes.f32(lanes.sqrt(lanes.f64(dot(normal, normal))))
    normal = times(normal, ONE / max(length, rules.grid[5]))
    # A face at 45° is as steep along two axes. Unless mmetric's rules hold, a slight bias chooses, and not rounding.
    bias = ONE if rules.oriented else lanes.f32(0.999)
    x, y, z = abs(normal[0]), abs(normal[1]) * bias, abs(normal[2]) * bias * bias
    axis = view % 3 if rules.views == 3 else 0 if x >= y and x >= z else 1 if y >= z else 2
    if not rules.oriented and _turned(normal, axis)[0] < 0:
        normal = times(normal, -ONE)
    p, q, r, low = _turned(p, axis), _turned(q, axis), _turned(r, axis), _lows(rules, axis)
    e1, e2 = minus(q, p), minus(r, p)
    depths = _lines(rules, low[0], p[0], q[0], r[0])
    rows, columns = _lines(rules, low[1], p[1], q[1], r[1]), _lines(rules, low[2], p[2], q[2], r[2])
    first = max(depths[0], rules.first_line), max(rows[0], rules.first_line), max(columns[0], rules.first_line)
    last = depths[1], min(rows[1], rules.last_line), min(columns[1], rules.last_line)
    determinant = e1[2] * e2[1] - e1[1] * e2[2] if length >= rules.grid[5] else ZERO
    return _Face(axis, (i, j, k), p, e1, e2, normal, first, last, determinant)


@kernel(grain=2048)
def _count_bands(
    view: int, points: Array, faces: Array, rules: _Rules, bands: Array, skipped: Array, normal_counts: Array
) -> None:
    face = _view(points, faces, rules, view)
    if abs(face.determinant) >= rules.grid[4]:
        if rules.axes >> face.axis & 1 and face.first[2] <= face.last[2]:
            bands[view + 1] = max((face.last[1] - face.first[1]) // _BAND + 1, 0)
            count_normal(normal_counts, face.normal)
    elif abs(_turned(face.normal, face.axis)[0]) > 0.57 and face.determinant != 0:  # This is its steepest axis.
        lanes.atomic_add(skipped, 1, 1)
    elif dot(face.normal, face.normal) < 0.99 and view % rules.views == 0:
        lanes.atomic_add(skipped, 0, 1)


@kernel(grain=32768)
def _own_bands(view: int, bands: Array, owners: Array) -> None:
    for band in range(bands[view], bands[view + 1]):
        owners[band] = view


@inline
def _depth(face: _Face, w: Vec, scale: Value) -> Value:
    """How far a ray runs to the face's plane. The three terms are added in the order x, y, z."""
    g = cross(w, face.e1)
    x, y, z = _turned((face.e2[0] * g[0], face.e2[1] * g[1], face.e2[2] * g[2]), (3 - face.axis) % 3)
    return (x + y + z) * scale


@inline
def _in_lane(a: Vec, lane: int) -> Vec:
    return lanes.of_lane(a[0], lane), lanes.of_lane(a[1], lane), lanes.of_lane(a[2], lane)


@inline
def _columns(face: _Face, low: Vec, step: float, top: int, bottom: int) -> tuple[int, int]:
    if face.last[2] - face.first[2] < 2 * _BAND:
        return face.first[2], face.last[2]
    a = (face.start[2] - low[2]) / step, (face.start[1] - low[1]) / step
    b, c = (a[0] + face.e1[2] / step, a[1] + face.e1[1] / step), (a[0] + face.e2[2] / step, a[1] + face.e2[1] / step)
    return columns_reached(a, b, c, top, bottom, face.first[2], face.last[2])


@kernel(grain=256)
def _trace_band(
    band: int,
    points: Array,
    faces: Array,
    rules: _Rules,
    paint: Paint,
    banding: tuple[Array, Array],
    starts: Array,
    hits: Hits,
) -> None:
    """Cast a band's rays, by the method of Möller and Trumbore. Without room for the hits, only count them."""
    if len(hits.points) and starts[band] == starts[band + 1]:
        return
    bands, view = banding[0], lanes.i64(banding[1][band])
    face, number = _view(points, faces, rules, view), view if rules.views == 1 else view // 3
    low, step, scale = _lows(rules, face.axis), rules.grid[3], ONE / face.determinant
    top = face.first[1] + (band - bands[view]) * _BAND
    bottom = min(top + _BAND - 1, face.last[1])
    first, last = _columns(face, low, step, top, bottom)
    place = starts[band] if len(hits.points) else 0
    depth, offsets = low[0] + lanes.f32(face.first[0]) * step, lanes.f32(lanes.ids(0))
    for line in range(top, bottom + 1):
        across = low[1] + lanes.f32(line) * step
        for start in range(first, last + 1, lanes.WIDTH):
            column = lanes.f32(start) + offsets
            along = low[2] + column * step
            w = minus((depth, across, along), face.start)
            u = (w[2] * face.e2[1] - w[1] * face.e2[2]) * scale
            v = (w[1] * face.e1[2] - w[2] * face.e1[1]) * scale
            found = lanes.bits((u >= ZERO) & (v >= ZERO) & (u + v <= ONE) & (column <= lanes.f32(last)))
            if len(hits.points) == 0:
                found = (found & 0x55) + (found >> 1 & 0x55)
                found = (found & 0x33) + (found >> 2 & 0x33)
                place += (found & 15) + (found >> 4)
                continue
            w = w[0] + ZERO * u, w[1] + ZERO * u, w[2]
            position = _turned((depth + _depth(face, w, scale), across + ZERO * u, along), (3 - face.axis) % 3)
            values = position
            if len(hits.values):
                values = times(corner_values(paint, number, face.corners[0]), ONE - u - v)
                values = plus(values, times(corner_values(paint, number, face.corners[1]), u))
                values = plus(values, times(corner_values(paint, number, face.corners[2]), v))
                if paint.corners[number, 0, 2] < ZERO:  # The number of an image must not be rounded.
                    values = values[0], values[1], paint.corners[number, 0, 2] + ZERO * u
            while found:
                lane = lanes.lowest_bit(found)
                set_row(hits.points, place, _in_lane(position, lane))
                set_row(hits.normals, place, face.normal)
                if len(hits.values):
                    set_row(hits.values, place, _in_lane(values, lane))
                place, found = place + 1, found & found - 1
    if len(hits.points) == 0:
        starts[band + 1] = place


@kernel(grain=1024)
def _shade_hits(packet: int, paint: Paint, values: Array, colors: Array, floored: Array) -> None:
    """Turn the paint's values into colours, and round those both ways."""
    i = lanes.minimum(lanes.ids(packet), len(values) - 1)
    prefetch_texels(paint, row(values, lanes.minimum(i + _AHEAD * lanes.WIDTH, len(values) - 1)))
    color = shade(paint, row(values, i))
    set_row(values, i, color)
    for channel in range(3):
        below = lanes.maximum(lanes.floor(color[channel]), ZERO)  # A weight may be a rounding error below 0.
        floored[i, channel] = whole(lanes.f64(below))
        colors[i, channel] = whole(lanes.f64(lanes.where(color[channel] - below < HALF, below, below + ONE)))
