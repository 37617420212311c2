"""Blend footprints into an image, nearest first.

One item of work has a part of a tile, in columns that are one packet wide. A CPU core takes the whole tile, which fits
its cache. A GPU thread takes four pixels of a column, so that a warp reads each footprint once for 128 pixels.
"""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.render.splats.projection import (
    BLUE,
    BOTTOM,
    FLAT,
    GREEN,
    LEFT,
    LIMIT,
    NARROW,
    OPACITY,
    RED,
    RIGHT,
    SLOPE,
    TILE,
    TOP,
    X,
    Y,
)
from gauge3d.render.tiles import Screen
from gauge3d.surface.paint import ONE, ZERO, clamp

_MOST_COLUMNS = 4
_ROWS_OF_THREAD = 4
# For each packet, a buffer holds the share of light that still gets through, and then red, green and blue.
_BUFFER = 4 * _MOST_COLUMNS * TILE
_ENDS = 2 * _MOST_COLUMNS  # For a pair of values to each column, such as its first and last rows.
_MOST_OPAQUE, _LEAST_LIGHT = np.float32(0.999), np.float32(1e-4)
_FAR, _WHITE, _ROUNDER = np.float32(1e5), np.float32(255), np.float32(2**23)
# These keep rounding from leaving out a row that a splat reaches.
_GENEROUS, _SLIGHT = np.float32(1.001), np.float32(0.01)
# exp(-s / 8) from s = 0 to ln 255, where a splat fades out. Its eighth power is within 0.0024% of exp(-s).
_A, _B, _C, _D = map(np.float32, (-0.12498496, 0.0077875144, -0.00031216249, 7.2273902e-06))


class Part(NamedTuple):
    """The share of a tile that one item has, in packets."""

    columns: int
    rows: int


class _Layer(NamedTuple):
    footprints: Array
    ranges: Array
    listed: Array


def part_for(device: Device) -> Part:
    return Part(TILE // device.width, TILE) if device.width > 1 else Part(1, _ROWS_OF_THREAD)


class Canvas:
    """An image that is being drawn. One that is `layered` keeps what it needs to blend more splats behind the rest."""

    def __init__(self, device: Device, width: int, height: int, layered: bool) -> None:
        self._device, self._part = device, part_for(device)
        self.screen = Screen(width, height, -(-width // TILE), -(-height // TILE))
        self.image = device.zeros((height, width, 3), np.uint8)
        self._saved = device.zeros((height if layered else 0, width, 4), np.float32)
        self._saved[:, :, 0] = 1
        parts = TILE * TILE // (self._part.columns * device.width * self._part.rows)
        self._covered = device.zeros((self.screen.columns * self.screen.rows, parts), np.uint8)

    def open_tiles(self) -> Array:
        """For each tile, whether light still gets through to any of its pixels."""
        return (self._covered == 0).any(1)

    def blend(self, footprints: Array, ranges: Array, listed: Array) -> None:
        layer, items = _Layer(footprints, ranges, listed), len(self._covered) * self._covered.shape[1]
        self._device.launch(_blend, items, layer, self.screen, self._part, self._saved, self._covered, self.image)


@inline
def _fading(s: Value) -> Value:
    square = s * s
    root = (ONE + _A * s) + square * ((_B + _C * s) + _D * square)
    root *= root
    root *= root
    return root * root


@inline
def _level(value: Value) -> Value:
    """The nearest 8-bit level. The sum rounds to a whole number, which is then in its low bits."""
    return lanes.bits_of_f32(lanes.minimum(value, _WHITE) + _ROUNDER) & 255


@inline
def _pixel_columns(screen: Screen, left: int, column: int) -> Value:
    """Lanes that are beyond the image repeat its last column."""
    return lanes.minimum(left + lanes.ids(column), screen.width - 1)


@inline
def _cross_section(footprints: Array, splat: int, x: Value) -> tuple[Value, Value, int, int]:
    """A footprint in some columns: the least s of each and the row where that is; and the first and last row of all."""
    dx, limit = x - footprints[splat, X], footprints[splat, LIMIT]
    across, middle = dx * footprints[splat, NARROW], footprints[splat, Y] + dx * footprints[splat, SLOPE]
    across = lanes.where((x >= footprints[splat, LEFT]) & (x <= footprints[splat, RIGHT]), across * across, _FAR)
    reach = lanes.f32(lanes.sqrt(lanes.f64(lanes.maximum(limit * _GENEROUS - across, ZERO))))
    reach = reach * (ONE / footprints[splat, FLAT]) + _SLIGHT
    first = lanes.first(lanes.least(lanes.where(across <= limit, middle - reach, _FAR))) + ONE
    last = lanes.first(lanes.greatest(lanes.where(across <= limit, middle + reach, ZERO)))
    first, last = clamp(first, footprints[splat, TOP], _FAR), clamp(last, ZERO, footprints[splat, BOTTOM])
    return across, middle, lanes.i64(first), lanes.i64(last)


@inline
def _blend_column(
    footprints: Array, splat: int, across: Value, middle: Value, first: int, last: int, buffer: Array, origin: int
) -> None:
    """Blend a footprint into some rows of a column. Row y of the image is packet `origin + y` of the buffer."""
    limit, flat, opacity = footprints[splat, LIMIT], footprints[splat, FLAT], footprints[splat, OPACITY]
    red, green, blue = footprints[splat, RED], footprints[splat, GREEN], footprints[splat, BLUE]
    y = lanes.where(across <= limit, lanes.f32(first), ZERO)  # In every lane that matters.
    for packet in range(origin + first, origin + last + 1):
        down = (y - middle) * flat
        s = across + down * down
        alpha = lanes.where((s <= limit) & (s > ZERO), lanes.minimum(opacity * _fading(s), _MOST_OPAQUE), ZERO)
        weight = alpha * buffer[4 * packet]
        light = buffer[4 * packet] - weight
        # A pixel that this splat would leave with too little light is finished without it.
        weight = lanes.where(light > _LEAST_LIGHT, weight, ZERO)
        buffer[4 * packet] = lanes.where(light > _LEAST_LIGHT, light, ZERO)
        buffer[4 * packet + 1] += weight * red
        buffer[4 * packet + 2] += weight * green
        buffer[4 * packet + 3] += weight * blue
        y += ONE


@inline
def _narrow(buffer: Array, origin: int, unfinished: Array, column: int) -> bool:
    """Leave out the finished rows at each end of a column's. Gives whether that finished the column."""
    first, last = unfinished[2 * column], unfinished[2 * column + 1]
    while first <= last and not lanes.some(buffer[4 * (origin + first)] > ZERO):
        first += 1
    while first <= last and not lanes.some(buffer[4 * (origin + last)] > ZERO):
        last -= 1
    unfinished[2 * column], unfinished[2 * column + 1] = first, last
    return bool(first > last)


@kernel(grain=4)
def _blend(item: int, layer: _Layer, screen: Screen, part: Part, saved: Array, covered: Array, image: Array) -> None:
    tile, number, width = item // covered.shape[1], item % covered.shape[1], part.columns * lanes.WIDTH
    left = tile % screen.columns * TILE + number % (TILE // width) * width
    top = tile // screen.columns * TILE + number // (TILE // width) * part.rows
    right, bottom = min(left + width, screen.width) - 1, min(top + part.rows, screen.height) - 1
    if left > right or top > bottom:
        covered[tile, number] = 1
    if covered[tile, number] or layer.ranges[tile, 1] == 0:
        return
    columns, footprints = (right - left) // lanes.WIDTH + 1, layer.footprints
    buffer, unfinished = lanes.local(_BUFFER, np.float32), lanes.shared(_ENDS, np.int64)
    xs, sections = lanes.local(_MOST_COLUMNS, np.float32), lanes.local(_ENDS, np.float32)
    reached = lanes.shared(_ENDS, np.int64)
    for column in range(columns):
        x, unfinished[2 * column], unfinished[2 * column + 1] = _pixel_columns(screen, left, column), top, bottom
        xs[column] = lanes.f32(x)
        for y in range(top, bottom + 1):
            for value in range(4):
                blank = ZERO if value else ONE
                buffer[4 * (column * TILE + y - top) + value] = saved[y, x, value] if len(saved) else blank

    columns_left = columns
    for entry in range(layer.ranges[tile, 0], layer.ranges[tile, 1]):
        splat = layer.listed[entry]
        lanes.prefetch(footprints, layer.listed[min(entry + 4, len(layer.listed) - 1)])
        if lanes.i64(footprints[splat, TOP]) > bottom or lanes.i64(footprints[splat, BOTTOM]) < top:
            continue
        start, stop = max(lanes.i64(footprints[splat, LEFT]), left), min(lanes.i64(footprints[splat, RIGHT]), right)
        start, stop = (start - left) // lanes.WIDTH, (stop - left) // lanes.WIDTH + 1
        # A cross-section is a long chain of steps. In a loop of their own, a core works on several at once.
        for column in range(start, stop):
            section = _cross_section(footprints, splat, xs[column])
            sections[2 * column], sections[2 * column + 1], reached[2 * column], reached[2 * column + 1] = section
        for column in range(start, stop):
            first = max(reached[2 * column], unfinished[2 * column])
            last, origin = min(reached[2 * column + 1], unfinished[2 * column + 1]), column * TILE - top
            if first <= last:
                _blend_column(
                    footprints, splat, sections[2 * column], sections[2 * column + 1], first, last, buffer, origin
                )
                columns_left -= _narrow(buffer, origin, unfinished, column)
        if columns_left == 0:
            covered[tile, number] = 1
            break

    for column in range(columns):
        x = _pixel_columns(screen, left, column)
        for y in range(top, bottom + 1):
            place = 4 * (column * TILE + y - top)
            for channel in range(3):
                image[y, x, channel] = _level(buffer[place + 1 + channel])
            for value in range(4 if len(saved) else 0):
                saved[y, x, value] = buffer[place + value]
