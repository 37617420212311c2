"""Project splats into a view: each becomes a footprint, a Gaussian on the screen with one colour."""

import math
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, decay, log2
from gauge3d.compute.math.vec3 import Vec, cross, dot, minus, plus, row, times, unit
from gauge3d.geometry.splats import C0, Splats
from gauge3d.render.cameras import Pinhole
from gauge3d.surface.paint import clamp

TILE = 32  # Pixels on a side.

# The columns of a footprint, which are float32. Pixels are at whole numbers. At an offset (dx, dy) from (X, Y), its
# opacity is OPACITY exp(-s), where s = (NARROW dx)² + (FLAT (dy - SLOPE dx))². Unlike the inverse of a covariance,
# this form keeps its digits for a long, thin splat. It shows where s is at most LIMIT, within the box from LEFT to
# BOTTOM. In each row, that is within HALF_WIDTH of X + LEAN dy.
X, Y, NARROW, SLOPE, FLAT, LIMIT, OPACITY, RED, GREEN, BLUE, LEFT, RIGHT, TOP, BOTTOM, LEAN, HALF_WIDTH = range(16)

_BLUR = 0.3  # The variance, in square pixels, that is added to every splat.
_BEYOND_VIEW = 1.3  # Further out than so many half-widths, a splat is not stretched any more.
_FAINTEST = 1 / 255
_LN2 = math.log(2)
_LARGEST_LOG, _BRIGHTEST = 39.0, 1e30


class SplatModel(NamedTuple):
    """The arrays of `Splats` on a device."""

    points: Array  # float64
    scales: Array
    rotations: Array
    opacities: Array
    harmonics: Array


def splat_model(device: Device, splats: Splats) -> SplatModel:
    attributes: list[Array] = [splats.scales, splats.rotations, splats.opacities, splats.harmonics]
    return SplatModel(*map(device.upload, [splats.points.astype(np.float64, copy=False), *attributes]))


def project(device: Device, model: SplatModel, camera: Pinhole) -> tuple[Array, Array, Array]:
    """The footprints; the numbers of those that show, nearest first; and how many tiles each of their boxes reaches."""
    count = len(model.points)
    footprints = device.empty((count, HALF_WIDTH + 1), np.float32)
    depths, tiles = device.empty(count, np.int64), device.empty(count, np.int64)
    numbers = device.upload(camera.numbers())
    device.launch(_project, device.packets(count), model, numbers, camera.near, footprints, depths, tiles)
    order = device.nonzero(tiles > 0)
    if len(order):
        order = device.take(order, device.sort(device.take(depths, order))[1])
    return footprints, order, device.take(tiles, order)


@inline
def _exp(value: Value) -> Value:
    small = decay(lanes.minimum(absolute(lanes.f64(value)), _LARGEST_LOG))
    return lanes.where(value > 0, 1.0 / small, small)


@inline
def _floor(value: Value, size: Value) -> Value:
    """The pixel at a coordinate, or one that is just off the screen."""
    return lanes.i64(clamp(value, -1.0, size) + 1.0) - 1


@inline
def _span(centre: Value, radius: Value, reach: Value, size: Value) -> tuple[Value, Value]:
    """The first and last pixel along one axis. MPEG's box has the `radius`; beyond `reach` the splat is too faint."""
    first = lanes.maximum(_floor(centre - radius, size), _floor(centre + 0.49 - reach, size))
    last = lanes.minimum(_floor(centre + radius + 1.0, size), _floor(centre - 0.49 + reach, size))
    return lanes.maximum(first, 0), lanes.minimum(last, lanes.i64(size) - 1)


@inline
def _in_own_axes(model: SplatModel, i: Value, a: Vec, b: Vec) -> tuple[Vec, Vec]:
    """The products of two vectors with a splat's three axes, which are as long as its standard deviations."""
    w = lanes.f64(model.rotations[i, 0])
    axis = lanes.f64(model.rotations[i, 1]), lanes.f64(model.rotations[i, 2]), lanes.f64(model.rotations[i, 3])
    twice = 2.0 / lanes.maximum(w * w + dot(axis, axis), 1e-100)
    x, y, z = _exp(model.scales[i, 0]), _exp(model.scales[i, 1]), _exp(model.scales[i, 2])
    a, b = _turned_back(a, w, axis, twice), _turned_back(b, w, axis, twice)
    return (a[0] * x, a[1] * y, a[2] * z), (b[0] * x, b[1] * y, b[2] * z)


@inline
def _turned_back(vector: Vec, w: Value, axis: Vec, twice: Value) -> Vec:
    across = cross(axis, vector)
    return plus(vector, times(minus(cross(axis, across), times(across, w)), twice))


@inline
def _term(harmonics: Array, i: Value, term: int, basis: Value, color: Vec) -> Vec:
    own = lanes.f64(harmonics[i, term, 0]), lanes.f64(harmonics[i, term, 1]), lanes.f64(harmonics[i, term, 2])
    return plus(color, times(own, basis))


@inline
def _color(harmonics: Array, i: Value, direction: Vec) -> Vec:
    x, y, z = direction
    xx, yy, zz = x * x, y * y, z * z
    color = _term(harmonics, i, 0, C0, (0.5, 0.5, 0.5))
    if harmonics.shape[1] > 1:
        color = _term(harmonics, i, 1, -0.4886025119029199 * y, color)
        color = _term(harmonics, i, 2, 0.4886025119029199 * z, color)
        color = _term(harmonics, i, 3, -0.4886025119029199 * x, color)
    if harmonics.shape[1] > 4:
        color = _term(harmonics, i, 4, 1.0925484305920792 * x * y, color)
        color = _term(harmonics, i, 5, -1.0925484305920792 * y * z, color)
        color = _term(harmonics, i, 6, 0.31539156525252005 * (2.0 * zz - xx - yy), color)
        color = _term(harmonics, i, 7, -1.0925484305920792 * x * z, color)
        color = _term(harmonics, i, 8, 0.5462742152960396 * (xx - yy), color)
    if harmonics.shape[1] > 9:
        color = _term(harmonics, i, 9, -0.5900435899266435 * y * (3.0 * xx - yy), color)
        color = _term(harmonics, i, 10, 2.890611442640554 * x * y * z, color)
        color = _term(harmonics, i, 11, -0.4570457994644658 * (4.0 * zz - xx - yy) * y, color)
        color = _term(harmonics, i, 12, 0.3731763325901154 * z * (2.0 * zz - 3.0 * (xx + yy)), color)
        color = _term(harmonics, i, 13, -0.4570457994644658 * (4.0 * zz - xx - yy) * x, color)
        color = _term(harmonics, i, 14, 1.445305721320277 * z * (xx - yy), color)
        color = _term(harmonics, i, 15, -0.5900435899266435 * x * (xx - 3.0 * yy), color)
    return color


@inline
def _on_screen(camera: Array, axis: int, offset: Vec, nearness: Value) -> tuple[Value, Vec]:
    """A splat's column or row, and the gradient of that in the world's axes."""
    focal, principal, size = row(camera, 4 + axis)
    tangent, widest = dot(row(camera, axis), offset) * nearness, _BEYOND_VIEW * size / (2.0 * focal)
    gradient = minus(row(camera, axis), times(row(camera, 2), clamp(tangent, -widest, widest)))
    return focal * tangent + principal, times(gradient, focal * nearness)


@kernel(grain=256)
def _project(
    packet: int, model: SplatModel, camera: Array, near: float, footprints: Array, depths: Array, tiles: Array
) -> None:
    i = lanes.minimum(lanes.ids(packet), len(model.points) - 1)
    offset = minus(row(model.points, i), row(camera, 3))
    depth = dot(row(camera, 2), offset)
    nearness = 1.0 / lanes.maximum(depth, near)
    (x, across), (y, down) = _on_screen(camera, 0, offset, nearness), _on_screen(camera, 1, offset, nearness)
    across, down = _in_own_axes(model, i, across, down)
    xx, xy, yy = dot(across, across) + _BLUR, dot(across, down), dot(down, down) + _BLUR
    determinant = dot(cross(across, down), cross(across, down)) + _BLUR * (xx + yy - _BLUR)
    mean = 0.5 * (xx + yy)
    radius = 3.0 * lanes.sqrt(mean + lanes.sqrt(lanes.maximum(mean * mean - determinant, 0.1)))
    radius = lanes.f64(lanes.i64(clamp(radius, 0.0, 1e15)) + 1)

    opacity = 1.0 / (1.0 + _exp(-model.opacities[i]))
    limit = lanes.maximum(_LN2 * log2(opacity / _FAINTEST), 0.0)
    left, right = _span(x, radius, lanes.sqrt(2.0 * limit * xx), camera[4, 2])
    top, bottom = _span(y, radius, lanes.sqrt(2.0 * limit * yy), camera[5, 2])
    shows = (depth > near) & (limit > 0.0) & (left <= right) & (top <= bottom)
    reached = (right // TILE - left // TILE + 1) * (bottom // TILE - top // TILE + 1)
    tiles[i] = lanes.where(shows, reached, 0)
    if not lanes.some(shows):
        return

    depths[i] = lanes.bits_of_f32(depth)
    footprints[i, X], footprints[i, Y] = lanes.f32(x - 0.5), lanes.f32(y - 0.5)
    footprints[i, NARROW], footprints[i, SLOPE] = lanes.f32(lanes.sqrt(0.5 / xx)), lanes.f32(xy / xx)
    footprints[i, FLAT] = lanes.f32(lanes.sqrt(0.5 * xx / determinant))
    footprints[i, LIMIT], footprints[i, OPACITY] = lanes.f32(limit), lanes.f32(opacity)
    footprints[i, LEFT], footprints[i, RIGHT] = lanes.f32(lanes.f64(left)), lanes.f32(lanes.f64(right))
    footprints[i, TOP], footprints[i, BOTTOM] = lanes.f32(lanes.f64(top)), lanes.f32(lanes.f64(bottom))
    footprints[i, LEAN] = lanes.f32(xy / yy)
    footprints[i, HALF_WIDTH] = lanes.f32(lanes.sqrt(2.0 * limit * determinant / yy))
    color = _color(model.harmonics, i, unit(offset))
    for channel in range(3):
        footprints[i, RED + channel] = lanes.f32(clamp(255.0 * color[channel], 0.0, _BRIGHTEST))
