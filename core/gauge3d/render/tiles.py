"""Project a mesh into some views, and list the faces that each tile of each view has to draw.

A tile is `ACROSS` by `DOWN` packets. A packet is eight pixels of a row on a CPU and one on a GPU, so that a core has
tiles that fill its cache, and a GPU has many. No result depends on their size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot, minus, row
from gauge3d.errors import InputError
from gauge3d.render.cameras import Camera
from gauge3d.surface.paint import ZERO, Paint, clamp
from gauge3d.surface.painted import Surface
from gauge3d.surface.spans import columns_reached

ACROSS, DOWN = 4, 32
_FARTHEST = 1e12  # Pixels. Areas within it fit a float32.
_MOST_PIXELS = 1 << 32  # How many a view's faces may cover between them, hidden or not.
_MOST_LISTED = 1 << 22  # If there are more entries than this, fewer views are drawn at a time.


class Model(NamedTuple):
    """A mesh on a device. Where two faces are equally near, the earlier one shows."""

    points: Array  # (n, 3) float64
    faces: Array  # (m, 3) int32
    paint: Paint


class Screen(NamedTuple):
    """The size of each view in pixels, and in tiles."""

    width: int
    height: int
    columns: int
    rows: int


class Scene(NamedTuple):
    """A model as some cameras see it. Tiles are numbered by view, then row, then column."""

    seen: Array  # (views * n, 3) float32: each vertex's column, row and depth. Pixels are at whole numbers.
    faces: Array
    paint: Paint
    vertices: int
    ranges: Array  # (tiles, 2) int64: where each tile's faces begin and end in `listed`
    listed: Array  # int32


class _Listing(NamedTuple):
    seen: Array
    faces: Array
    vertices: int
    starts: Array  # where the entries of each packet of faces begin, view by view
    tiles: Array  # of each entry
    owners: Array  # its face


def model_of(surface: Surface) -> Model:
    return Model(surface.device.upload(surface.mesh.points.astype(np.float64)), surface.faces, surface.paint)


def screen_of(device: Device, camera: Camera) -> Screen:
    width, height = ACROSS * device.width, DOWN
    return Screen(camera.width, camera.height, -(-camera.width // width), -(-camera.height // height))


def set_scene(device: Device, model: Model, cameras: Sequence[Camera], culling: bool) -> Scene | None:
    """For cameras of one size. With `culling`, faces show from the front only. None if there are too many cameras."""
    screen, vertices, items = screen_of(device, cameras[0]), len(model.points), len(cameras) * len(model.faces)
    if len(cameras) > 1 and max(items, len(cameras) * vertices) > _MOST_LISTED:
        return None
    rows = [[*each.scale * each.pose.axes, each.pose.position, (*each.principal, 0.5)] for each in cameras]
    seen = device.empty((len(cameras) * vertices, 3), np.float32)
    device.launch(_project, len(seen), model.points, device.upload(np.array(rows).reshape(-1, 3)), seen)

    packets = len(cameras) * device.packets(len(model.faces))
    starts, nowhere = device.zeros(packets + 1, np.int64), (device.empty(0, np.int64), device.empty(0, np.int32))
    shape = seen, model.faces, vertices
    device.launch(_list_faces, packets, _Listing(*shape, starts, *nowhere), screen, culling)
    starts = starts.cumsum(0)
    count = int(starts[-1])
    if len(cameras) > 1 and count > _MOST_LISTED:
        return None
    if (count - 4 * items) * ACROSS * DOWN * device.width > _MOST_PIXELS * len(cameras):
        raise InputError(f"its faces are too large to draw: one view has over {_MOST_PIXELS:,} pixels", "too_large")
    tiles, owners = device.empty(count, np.int64), device.empty(count, np.int32)
    if count:
        device.launch(_list_faces, packets, _Listing(*shape, starts, tiles, owners), screen, culling)
    ranges, listed = group_by_tile(device, tiles, owners, len(cameras) * screen.columns * screen.rows)
    return Scene(seen, model.faces, model.paint, vertices, ranges, listed)


def group_by_tile(device: Device, tiles: Array, owners: Array, count: int) -> tuple[Array, Array]:
    """Sort some entries' owners by tile, keeping their order. Gives each of `count` tiles' range, and that list."""
    ranges, listed = device.zeros((count, 2), np.int64), device.empty(len(owners), np.int32)
    if len(owners):
        device.launch(_mark_ranges, len(owners), *device.sort(tiles), owners, ranges, listed)
    return ranges, listed


@inline
def corners_of(seen: Array, faces: Array, first_vertex: int, face: Value) -> tuple[Vec, Vec, Vec]:
    a, b, c = row(faces, face)
    return row(seen, first_vertex + a), row(seen, first_vertex + b), row(seen, first_vertex + c)


@inline
def front_area(a: Vec, b: Vec, c: Vec) -> Value:
    """Twice the area, which is positive if the corners run anticlockwise as seen."""
    return (c[0] - a[0]) * (b[1] - a[1]) - (b[0] - a[0]) * (c[1] - a[1])


@inline
def pixels_between(a: Value, b: Value, c: Value, least: int, most: int) -> tuple[Value, Value]:
    """The first and last whole number from `least` to `most` that lies within three coordinates; all are float32."""
    low = clamp(lanes.minimum(lanes.minimum(a, b), c), lanes.f32(least), lanes.f32(most + 1))
    high = clamp(lanes.maximum(lanes.maximum(a, b), c), lanes.f32(least - 1), lanes.f32(most))
    return -lanes.floor(-low), lanes.floor(high)


@kernel(grain=16384)
def _project(item: int, points: Array, cameras: Array, seen: Array) -> None:
    first = 5 * (item // len(points))
    offset = minus(row(points, item % len(points)), row(cameras, first + 3))
    for axis in range(3):
        value = dot(row(cameras, first + axis), offset) + (cameras[first + 4, axis] - 0.5)
        seen[item, axis] = clamp(value, -_FARTHEST, _FARTHEST)


@inline
def _list_tiles(listing: _Listing, screen: Screen, face: int, view: int, bounds: tuple[int, ...], place: int) -> int:
    """List the tiles that a face reaches in one view, given its first and last pixels. Gives the next free place."""
    (left, right, top, bottom), width, height = bounds, ACROSS * lanes.WIDTH, DOWN
    for line in range(top // height, bottom // height + 1):
        first, last = left, right
        if right - left > 2 * width:
            (a, b, c), band = corners_of(listing.seen, listing.faces, view * listing.vertices, face), line * height
            first, last = columns_reached((a[0], a[1]), (b[0], b[1]), (c[0], c[1]), band, band + height, left, right)
        for column in range(first // width, last // width + 1):
            if len(listing.tiles):
                listing.tiles[place] = (view * screen.rows + line) * screen.columns + column
                listing.owners[place] = face
            place += 1
    return place


@kernel(grain=2048)
def _list_faces(item: int, listing: _Listing, screen: Screen, culling: bool) -> None:
    """List the tiles that a packet of faces reaches in one view. Without room for them, only count them."""
    place = listing.starts[item] if len(listing.tiles) else 0
    if len(listing.tiles) and place == listing.starts[item + 1]:
        return
    count = len(listing.faces)
    packets = (count + lanes.WIDTH - 1) // lanes.WIDTH
    view, face = item // packets, lanes.ids(item % packets)
    a, b, c = corners_of(listing.seen, listing.faces, view * listing.vertices, lanes.minimum(face, count - 1))
    area = front_area(a, b, c)
    left, right = pixels_between(a[0], b[0], c[0], 0, screen.width - 1)
    top, bottom = pixels_between(a[1], b[1], c[1], 0, screen.height - 1)
    facing = area > ZERO if culling else area != ZERO
    showing = lanes.bits(facing & (left <= right) & (top <= bottom) & (face < count))
    while showing:
        lane = lanes.lowest_bit(showing)
        bounds = _whole_in(left, lane), _whole_in(right, lane), _whole_in(top, lane), _whole_in(bottom, lane)
        place = _list_tiles(listing, screen, lanes.first(face) + lane, view, bounds, place)
        showing &= showing - 1
    if len(listing.tiles) == 0:
        listing.starts[item + 1] = place


@inline
def _whole_in(value: Value, lane: int) -> Value:
    return lanes.i64(lanes.of_lane(value, lane))


@kernel(grain=32768)
def _mark_ranges(i: int, tiles: Array, order: Array, owners: Array, ranges: Array, listed: Array) -> None:
    listed[i] = owners[order[i]]
    if i == 0 or tiles[i - 1] != tiles[i]:
        ranges[tiles[i], 0] = i
    if i == len(tiles) - 1 or tiles[i + 1] != tiles[i]:
        ranges[tiles[i], 1] = i + 1
