"""Sample a surface on a grid, as MPEG's mmetric does: where the lines along the axis nearest to a face's normal hit it.

The samples depend on the triangles' positions alone, not on their numbering, welding or which way they turn.
"""

import math
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.vec3 import Vec, cross, minus, plus, row, set_row, times, unit
from gauge3d.errors import InputError
from gauge3d.geometry.base import Box
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.spatial.curves import lower_bound

GRID = 1024  # Lines across the longest side of the reference's box.
MOST_SAMPLES = 50_000_000
# A spike is sampled as far as one box beyond the reference's.
_FARTHEST = 1e100  # In steps of the grid. Far beyond it, positions along an edge are not numbers.
_FIRST_LINE, _LAST_LINE = -1.0 * GRID, 2.0 * GRID


class _Triangles(NamedTuple):
    points: Array  # in steps of the grid, whose lines lie at whole numbers
    faces: Array


class _Paint(NamedTuple):
    """Arrays that a mesh lacks have no rows."""

    colors: Array
    uvs: Array
    image_of: Array
    images: Array  # (images, 3) the first pixel, height and width of each
    pixels: Array  # (pixels, 3)


def sample_surface(device: Device, mesh: Mesh, box: Box) -> PointCloud:
    """Points with their faces' normals, and with colours if the mesh has any."""
    step = float((box.high - box.low).max()) / GRID
    origin = box.low + step / 2
    if not float(np.abs([mesh.low, mesh.high]).max()) / _FARTHEST < step < math.inf:
        raise InputError("a vertex is too far from the reference's others for its faces to be sampled", "too_large")
    triangles = _Triangles(device.upload((mesh.points - origin) / step), device.upload(mesh.faces))
    lines = device.zeros(len(mesh.faces) + 1, np.int64)
    device.launch(_count_lines, len(mesh.faces), triangles, lines)
    lines = lines.cumsum(0)
    samples = device.zeros(_within_limit(lines, 4 * MOST_SAMPLES) + 1, np.int64)
    device.launch(_count_samples, len(samples) - 1, triangles, lines, samples)
    samples = samples.cumsum(0)
    count = _within_limit(samples, MOST_SAMPLES)
    if count == 0:
        raise InputError(f"none of its faces meets the sampling grid, {GRID} lines across the reference", "no_surface")

    points, normals = device.empty((count, 3), np.float64), device.empty((count, 3), np.float32)
    colors = device.empty((count if mesh.texture or mesh.colors is not None else 0, 3), np.uint8)
    device.launch(
        _sample_lines, len(samples) - 1, triangles, _paint(device, mesh), lines, samples, points, normals, colors
    )
    points = device.download(points * step + device.upload(origin))
    return PointCloud(points, device.download(colors) if len(colors) else None, device.download(normals))


def _within_limit(running_total: Array, limit: int) -> int:
    total = int(running_total[-1])
    if total > limit:
        raise InputError(f"its surface is too large to sample: the limit is {MOST_SAMPLES:,} points", "too_large")
    return total


def _paint(device: Device, mesh: Mesh) -> _Paint:
    texture = mesh.texture
    images = texture.images if texture else []
    starts = np.cumsum([0, *(image.shape[0] * image.shape[1] for image in images)])
    arrays: tuple[Array, ...] = (
        np.empty((0, 3), np.uint8) if mesh.colors is None else mesh.colors,
        np.nan_to_num(texture.uvs).astype(np.float32, order="C") if texture else np.empty((0, 3, 2), np.float32),
        texture.image_of.astype(np.int32) if texture else np.empty(0, np.int32),
        np.array([(start, *image.shape[:2]) for start, image in zip(starts, images, strict=False)], int).reshape(-1, 3),
        np.concatenate([np.empty((0, 3), np.uint8), *(image.reshape(-1, 3) for image in images)]),
    )
    return _Paint(*map(device.upload, arrays))


@inline
def _turned(triangles: _Triangles, face: int, corner: int, axis: int) -> Vec:
    """A corner as (row, column, depth), where depth is along `axis`."""
    points, vertex = triangles.points, triangles.faces[face, corner]
    return points[vertex, (axis + 1) % 3], points[vertex, (axis + 2) % 3], points[vertex, axis]


@inline
def _ordered(triangles: _Triangles, face: int, axis: int) -> tuple[int, int, int]:
    """A face's corners by row, then column, then depth."""
    a, b, c = 0, 1, 2
    for step in range(3):
        one, other = (b, c) if step == 1 else (a, b)
        p, q = _turned(triangles, face, one, axis), _turned(triangles, face, other, axis)
        if q[0] < p[0] or (q[0] == p[0] and (q[1] < p[1] or (q[1] == p[1] and q[2] < p[2]))):
            a, b, c = (a, c, b) if step == 1 else (b, a, c)
    return a, b, c


@inline
def _normal(triangles: _Triangles, face: int) -> Vec:
    i, j, k = _ordered(triangles, face, 2)
    a = _turned(triangles, face, i, 2)
    return cross(minus(_turned(triangles, face, j, 2), a), minus(_turned(triangles, face, k, 2), a))


@inline
def _view(triangles: _Triangles, face: int) -> tuple[int, tuple[int, int, int], tuple[Vec, Vec, Vec]]:
    """The axis along which to look at a face, and its ordered corners: their numbers, and their positions."""
    x, y, z = _normal(triangles, face)
    # A face at 45° is as steep along two axes. A slight bias, not rounding, then chooses between them.
    x, y, z = abs(x), abs(y) * (1 + 1e-5), abs(z) * (1 + 2e-5)
    axis = 0 if x > y and x > z else 1 if y > z else 2
    i, j, k = _ordered(triangles, face, axis)
    corners = _turned(triangles, face, i, axis), _turned(triangles, face, j, axis), _turned(triangles, face, k, axis)
    return axis, (i, j, k), corners


@inline
def _first_from(position: float) -> lanes.Value:
    """The first line at or after a position. Spans leave out their far end, so neighbours share no sample."""
    position = min(max(position, _FIRST_LINE), _LAST_LINE)
    return lanes.i64(position) + (1 if lanes.i64(position) < position else 0)


@inline
def _span(corners: tuple[Vec, Vec, Vec], line: int) -> tuple[float, float, Vec, Vec]:
    """The columns at which a row enters and leaves a triangle, and the barycentric weights there."""
    a, b, c = corners
    share = (line - a[0]) / (c[0] - a[0])
    one, at_one = a[1] + share * (c[1] - a[1]), (1.0 - share, 0.0, share)
    if line < b[0]:
        share = (line - a[0]) / (b[0] - a[0])
        other, at_other = a[1] + share * (b[1] - a[1]), (1.0 - share, share, 0.0)
    else:
        share = (line - b[0]) / (c[0] - b[0])
        other, at_other = b[1] + share * (c[1] - b[1]), (0.0, 1.0 - share, share)
    return (one, other, at_one, at_other) if one < other else (other, one, at_other, at_one)


@kernel(grain=4096)
def _count_lines(face: int, triangles: _Triangles, lines: Array) -> None:
    corners = _view(triangles, face)[2]
    lines[face + 1] = _first_from(corners[2][0]) - _first_from(corners[0][0])


@kernel(grain=4096)
def _count_samples(item: int, triangles: _Triangles, lines: Array, samples: Array) -> None:
    face = lower_bound(lines, 0, len(lines), item + 1) - 1
    corners = _view(triangles, face)[2]
    enters, leaves, _, _ = _span(corners, _first_from(corners[0][0]) + item - lines[face])
    samples[item + 1] = _first_from(leaves) - _first_from(enters)


@inline
def _color(values: Array, i: int) -> Vec:
    return lanes.f64(values[i, 0]), lanes.f64(values[i, 1]), lanes.f64(values[i, 2])


@inline
def _texel(coordinate: float, size: int) -> tuple[int, int, float]:
    """The two pixels on either side of a repeating coordinate, and the weight of the second."""
    position = min(max(coordinate, -1e6), 1e6) * size - 0.5
    before = lanes.i64(position) - (1 if position < lanes.i64(position) else 0)
    return before % size, (before + 1) % size, position - before


@inline
def _shade(triangles: _Triangles, paint: _Paint, face: int, order: tuple[int, int, int], weights: Vec) -> Vec:
    color = 0.0, 0.0, 0.0
    if len(paint.image_of) and paint.image_of[face] >= 0:
        u, v = lanes.f64(0), lanes.f64(0)
        for k in range(3):
            u += weights[k] * lanes.f64(paint.uvs[face, order[k], 0])
            v += weights[k] * lanes.f64(paint.uvs[face, order[k], 1])
        start, height, width = row(paint.images, paint.image_of[face])
        (left, right, across), (top, bottom, down) = _texel(u, width), _texel(1.0 - v, height)
        for k in range(4):
            pixel = start + (bottom if k >> 1 else top) * width + (right if k & 1 else left)
            weight = (down if k >> 1 else 1.0 - down) * (across if k & 1 else 1.0 - across)
            color = plus(color, times(_color(paint.pixels, pixel), weight))
    elif len(paint.colors):
        for k in range(3):
            color = plus(color, times(_color(paint.colors, triangles.faces[face, order[k]]), weights[k]))
    else:
        color = 255.0, 255.0, 255.0
    return color


@kernel(grain=1024)
def _sample_lines(
    item: int,
    triangles: _Triangles,
    paint: _Paint,
    lines: Array,
    samples: Array,
    points: Array,
    normals: Array,
    colors: Array,
) -> None:
    if samples[item] == samples[item + 1]:
        return
    face = lower_bound(lines, 0, len(lines), item + 1) - 1
    axis, order, corners = _view(triangles, face)
    line, normal = _first_from(corners[0][0]) + item - lines[face], unit(_normal(triangles, face))
    enters, leaves, at_entry, at_exit = _span(corners, line)
    rise = corners[1][2] - corners[0][2], corners[2][2] - corners[0][2]
    for i in range(samples[item], samples[item + 1]):
        column = _first_from(enters) + i - samples[item]
        weights = plus(at_entry, times(minus(at_exit, at_entry), (column - enters) / (leaves - enters)))
        points[i, (axis + 1) % 3], points[i, (axis + 2) % 3] = line, column
        points[i, axis] = corners[0][2] + weights[1] * rise[0] + weights[2] * rise[1]
        set_row(normals, i, normal)
        if len(colors):
            color = _shade(triangles, paint, face, order, weights)
            for channel in range(3):
                colors[i, channel] = lanes.i64(color[channel] + 0.5)
