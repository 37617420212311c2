"""The mesh rasteriser: depth, bilinear textures and vertex colours, with no lighting or antialiasing.

One item of work draws one tile, face by face in the mesh's order, into a buffer of its own. So the result does not
depend on threads, and two meshes can be compared without ever holding a whole image of either.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.elementary import clear
from gauge3d.compute.math.vec3 import Vec, minus, pick, plus, row, set_row, times
from gauge3d.render.cameras import Camera
from gauge3d.render.scores import PRODUCTS, add_products
from gauge3d.render.tiles import (
    ACROSS,
    DOWN,
    Model,
    Scene,
    Screen,
    corners_of,
    front_area,
    pixels_between,
    screen_of,
    set_scene,
)
from gauge3d.surface.paint import ONE, ZERO, Paint, corner_values, prefetch_texels, rounded, shade

# A tile's buffer has four float32 for each packet: the depth, and then the paint's three values. Packets are
# numbered down each column in turn.
_PACKETS = ACROSS * DOWN
_BUFFER = 4 * _PACKETS
_NOTHING = np.float32(np.inf)
# The sums of a comparison, after the products of the colour errors. The last has the high bits of the depth errors.
_MATCHED, _UNMATCHED, _DEPTH, _DEPTH_HIGH = range(PRODUCTS, PRODUCTS + 4)
_SUMS = _DEPTH_HIGH + 1
# Depth errors are counted in these steps of the image's width, and squared. Whole numbers give one sum in any order.
_DEPTH_STEPS, _LOW_BITS = 2.0**21, 26
# A vertex is drawn in to this many widths of a view. Near the view its spike stays as it was, and float32 can draw it.
_FARTHEST = 64
_VIEWS_AT_ONCE = 16
_AHEAD = 8  # Of the packet or the face at hand, for prefetching.


class View(NamedTuple):
    colors: NDArray[np.uint8]  # (height, width, 3), top row first; black where the mesh has none
    depths: NDArray[np.float32]  # (height, width), in pixels; infinite where nothing shows


class Differences(NamedTuple):
    """Sums over all views. Errors count only where both meshes show."""

    matched: int  # pixels that both cover
    unmatched: int  # pixels that only one covers
    depth: float  # squared, in widths of the image
    products: list[int]  # for `color_errors`; zeros unless both have colour


def draw(device: Device, model: Model, camera: Camera, culling: bool = False) -> View:
    """With `culling`, a face shows only from the side on which its corners run anticlockwise."""
    screen, size = screen_of(device, camera), (camera.height, camera.width)
    colors, depths = device.zeros((*size, 3), np.uint8), device.empty(size, np.float32)
    ((scene,),) = _scenes(device, [_near(device, model, [camera])], [camera], culling)
    device.launch(_draw_tile, len(scene.ranges), scene, screen, colors, depths)
    return View(device.download(colors), device.download(depths))


def compare(device: Device, a: Model, b: Model, cameras: Sequence[Camera], culling: bool) -> Differences:
    """Draw two meshes with cameras of one size, and sum their differences."""
    screen, totals = screen_of(device, cameras[0]), device.zeros(_SUMS, np.int64)
    models = [_near(device, model, cameras) for model in (a, b)]
    for start in range(0, len(cameras), _VIEWS_AT_ONCE):
        for scenes in _scenes(device, models, cameras[start : start + _VIEWS_AT_ONCE], culling):
            device.launch(_compare_tile, len(scenes[0].ranges), *scenes, screen, totals)
    sums = device.download(totals).tolist()
    depth = ((sums[_DEPTH_HIGH] << _LOW_BITS) + sums[_DEPTH]) / _DEPTH_STEPS**2
    return Differences(sums[_MATCHED], sums[_UNMATCHED], depth, sums[:PRODUCTS])


def _near(device: Device, model: Model, cameras: Sequence[Camera]) -> Model:
    """The model with its far vertices drawn in."""
    positions, points = (
        np.array([camera.pose.position for camera in cameras]),
        device.empty((len(model.points), 3), np.float64),
    )
    widest = max(max(camera.width, camera.height) / camera.scale for camera in cameras)
    reach = float(_FARTHEST * (widest + np.ptp(positions, axis=0).max()))
    device.launch(_draw_in, len(points), model.points, tuple(positions[0].tolist()), reach, points)
    return model._replace(points=points)


@kernel(grain=32768)
def _draw_in(i: int, points: Array, centre: Vec, reach: float, near: Array) -> None:
    offset = minus(row(points, i), centre)
    distance = max(abs(offset[0]), abs(offset[1]), abs(offset[2]))
    set_row(near, i, plus(centre, times(offset, reach / distance)) if distance > reach else row(points, i))


def _scenes(device: Device, models: list[Model], cameras: Sequence[Camera], culling: bool) -> Iterator[list[Scene]]:
    """A scene of each model, for as many of the cameras at a time as there is room for."""
    scenes = [scene for model in models if (scene := set_scene(device, model, cameras, culling))]
    if len(scenes) == len(models):
        yield scenes
    else:
        del scenes
        for half in cameras[: len(cameras) // 2], cameras[len(cameras) // 2 :]:
            yield from _scenes(device, models, half, culling)


@inline
def _corner_of_tile(screen: Screen, tile: int) -> tuple[int, int]:
    return tile % screen.columns * ACROSS * lanes.WIDTH, tile // screen.columns % screen.rows * DOWN


@inline
def _values(buffer: Array, packet: int) -> Vec:
    return buffer[4 * packet + 1], buffer[4 * packet + 2], buffer[4 * packet + 3]


@inline
def _fill(scene: Scene, screen: Screen, tile: int, buffer: Array) -> None:
    """Draw a tile's faces. A pixel on an edge belongs to both of its faces."""
    for packet in range(_PACKETS):
        buffer[4 * packet] = _NOTHING
        for value in range(1, 4):
            buffer[4 * packet + value] = ZERO
    (left, top), first_vertex = _corner_of_tile(screen, tile), tile // (screen.columns * screen.rows) * scene.vertices
    right, bottom = min(left + ACROSS * lanes.WIDTH, screen.width) - 1, min(top + DOWN, screen.height) - 1
    last = len(scene.listed) - 1
    for entry in range(scene.ranges[tile, 0], scene.ranges[tile, 1]):
        face, coming = scene.listed[entry], scene.listed[min(entry + _AHEAD, last)]
        lanes.prefetch(scene.faces, coming)
        lanes.prefetch(scene.paint.corners, coming)
        for corner in range(3):
            lanes.prefetch(scene.seen, first_vertex + scene.faces[scene.listed[min(entry + 2, last)], corner])
        a, b, c = corners_of(scene.seen, scene.faces, first_vertex, face)
        x_first, x_last = pixels_between(a[0], b[0], c[0], left, right)
        y_first, y_last = pixels_between(a[1], b[1], c[1], top, bottom)
        e1, e2, scale = minus(b, a), minus(c, a), ONE / front_area(a, b, c)
        base = rise1 = rise2 = ZERO, ZERO, ZERO
        if len(scene.paint.corners):
            base = corner_values(scene.paint, face, 0)
            rise1 = minus(corner_values(scene.paint, face, 1), base)
            rise2 = minus(corner_values(scene.paint, face, 2), base)
        for column in range((lanes.i64(x_first) - left) // lanes.WIDTH, (lanes.i64(x_last) - left) // lanes.WIDTH + 1):
            x, y = lanes.f32(left + column * lanes.WIDTH) + lanes.f32(lanes.ids(0)), y_first
            most = lanes.where((x >= x_first) & (x <= x_last), ONE, -ONE)  # No pixel outside the face's box is drawn.
            u_of_x, v_of_x = (x - a[0]) * e2[1], (x - a[0]) * e1[1]
            for packet in range(column * DOWN + lanes.i64(y_first) - top, column * DOWN + lanes.i64(y_last) - top + 1):
                u, v = ((y - a[1]) * e2[0] - u_of_x) * scale, (v_of_x - (y - a[1]) * e1[0]) * scale
                inside = (u >= ZERO) & (v >= ZERO) & (u + v <= most)
                depth = lanes.where(inside, a[2] + u * e1[2] + v * e2[2], _NOTHING)
                nearest, old = buffer[4 * packet], _values(buffer, packet)
                shows, buffer[4 * packet] = depth < nearest, lanes.minimum(depth, nearest)
                values = pick(shows, plus(plus(base, times(rise1, u)), times(rise2, v)), old)
                buffer[4 * packet + 1], buffer[4 * packet + 2], buffer[4 * packet + 3] = values
                y += ONE


@kernel(grain=16)
def _draw_tile(tile: int, scene: Scene, screen: Screen, colors: Array, depths: Array) -> None:
    buffer, (left, top) = lanes.local(_BUFFER, np.float32), _corner_of_tile(screen, tile)
    _fill(scene, screen, tile, buffer)
    for packet in range(_PACKETS):
        color = rounded(shade(scene.paint, _values(buffer, packet)))
        for lane in range(lanes.WIDTH):
            x, y = left + packet // DOWN * lanes.WIDTH + lane, top + packet % DOWN
            if x < screen.width and y < screen.height:
                depths[y, x] = lanes.of_lane(buffer[4 * packet], lane)
                for channel in range(3):
                    colors[y, x, channel] = lanes.i64(lanes.of_lane(color[channel], lane))


@inline
def _shade_packets(paint: Paint, buffer: Array, listed: Array, count: int) -> None:
    """Turn the values of some packets into colours."""
    for n in range(count):
        prefetch_texels(paint, _values(buffer, listed[min(n + _AHEAD, count - 1)]))
        packet = listed[n]
        buffer[4 * packet + 1], buffer[4 * packet + 2], buffer[4 * packet + 3] = shade(paint, _values(buffer, packet))


@kernel(grain=64)
def _compare_tile(tile: int, a: Scene, b: Scene, screen: Screen, totals: Array) -> None:
    if a.ranges[tile, 1] == 0 and b.ranges[tile, 1] == 0:
        return
    ours, theirs = lanes.local(_BUFFER, np.float32), lanes.local(_BUFFER, np.float32)
    _fill(a, screen, tile, ours)
    _fill(b, screen, tile, theirs)
    sums, depth, steps = lanes.local(_DEPTH, np.float32), lanes.f64(0), _DEPTH_STEPS / screen.width
    clear(sums, _DEPTH)
    shared, count = lanes.shared(_PACKETS, np.int32), 0  # The packets in which both show.
    for packet in range(_PACKETS):
        one, other = ours[4 * packet] < _NOTHING, theirs[4 * packet] < _NOTHING
        both = one & other
        sums[_UNMATCHED] += lanes.where(one ^ other, ONE, ZERO)
        if lanes.some(both):
            shared[count], count = packet, count + 1
            sums[_MATCHED] += lanes.where(both, ONE, ZERO)
            gap = lanes.f64(lanes.where(both, ours[4 * packet], ZERO) - lanes.where(both, theirs[4 * packet], ZERO))
            depth += (lanes.minimum((gap * steps) * (gap * steps), _DEPTH_STEPS * _DEPTH_STEPS) + 2.0**52) - 2.0**52
    if len(a.paint.corners) and len(b.paint.corners):
        _shade_packets(a.paint, ours, shared, count)
        _shade_packets(b.paint, theirs, shared, count)
        for n in range(count):
            packet = shared[n]
            both = (ours[4 * packet] < _NOTHING) & (theirs[4 * packet] < _NOTHING)
            error = minus(rounded(_values(ours, packet)), rounded(_values(theirs, packet)))
            add_products(sums, pick(both, error, (ZERO, ZERO, ZERO)))
    for place in range(_DEPTH):
        lanes.atomic_add(totals, place, lanes.total(lanes.i64(sums[place])))
    total = lanes.total(lanes.i64(depth))
    lanes.atomic_add(totals, _DEPTH, total & (1 << _LOW_BITS) - 1)
    lanes.atomic_add(totals, _DEPTH_HIGH, total >> _LOW_BITS)
