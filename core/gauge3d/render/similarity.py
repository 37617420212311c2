"""Compare two whole images: the products of their colour errors, and SSIM as MPEG's program for splats defines it.

SSIM is worked out from the images' sum and difference, which keeps its digits in float32 where they are alike. Each
item takes a strip of one packet's width, and adds whole numbers to the totals, so their order does not matter.
"""

from typing import Any, NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import clear
from gauge3d.compute.math.vec3 import Vec, dot, minus, pick, plus
from gauge3d.geometry.colors import YCBCR
from gauge3d.render.scores import PRODUCTS, add_products
from gauge3d.surface.paint import HALF, ONE, ZERO

_BORDER, _STRIP = 5, 32
_BUFFER = 4 * (_STRIP + 2 * _BORDER)
# A Gaussian with a standard deviation of 1.5, from its middle outwards.
_WINDOW = tuple(map(np.float32, (0.26601172, 0.21300554, 0.10936069, 0.036000772, 0.0075987581, 0.0010283801)))
_C1, _C2 = np.float32(2.55**2), np.float32(7.65**2)
_YUV: Any = tuple(tuple(map(np.float32, weights)) for weights in YCBCR)
# The planes of sums are centred on grey, which is 0 in chroma.
_GREYS = np.float32(256)
_STEPS = 2.0**30  # Of SSIM, in the totals.


class Likeness(NamedTuple):
    products: list[int]  # for `color_errors`
    ssim: float  # the mean over Y, Cb and Cr


def compare_images(device: Device, a: Array, b: Array) -> Likeness:
    """Of two (height, width, 3) uint8 images on the device, which are at least 6 pixels wide."""
    height, width = a.shape[:2]
    padded = height + 2 * _BORDER, device.packets(width) * device.width + 2 * _BORDER
    planes, totals = device.empty((6, *padded), np.float32), device.zeros(PRODUCTS + 1, np.int64)
    columns = device.packets(padded[1])
    device.launch(_fill_planes, -(-padded[0] // _STRIP) * columns, a, b, columns, planes, totals)
    columns = device.packets(width)
    device.launch(_sum_losses, -(-height // _STRIP) * 3 * columns, planes, width, columns, totals)
    *products, loss = device.download(totals).tolist()
    return Likeness(products, 1 - loss / _STEPS / (3 * height * width))


@inline
def _pixel(image: Array, y: Value, x: Value) -> Vec:
    return lanes.f32(image[y, x, 0]), lanes.f32(image[y, x, 1]), lanes.f32(image[y, x, 2])


@kernel(grain=64)
def _fill_planes(item: int, a: Array, b: Array, columns: int, planes: Array, totals: Array) -> None:
    """The sum and the difference of Y, Cb and Cr, inside MPEG's irregular border.

    That repeats column 5 on the left, mirrors the image on the right, and repeats the bottom row above and below.
    """
    height, width, top = a.shape[0], a.shape[1], item // columns * _STRIP
    place = lanes.minimum(lanes.ids(item % columns), planes.shape[2] - 1)
    inside = (place >= _BORDER) & (place < width + _BORDER)
    x = lanes.where(place < width + _BORDER, place - _BORDER, lanes.maximum(2 * width + _BORDER - 1 - place, 0))
    x = lanes.where(place < _BORDER, _BORDER, x)
    sums = lanes.local(PRODUCTS, np.float64)
    clear(sums, PRODUCTS)
    for line in range(top, min(top + _STRIP, planes.shape[1])):
        y = min(max(line - _BORDER, 0), height - 1)
        ours, theirs = _pixel(a, y, x), _pixel(b, y, x)
        if y == line - _BORDER:
            add_products(sums, pick(inside, minus(ours, theirs), (ZERO, ZERO, ZERO)))
        else:
            ours, theirs = pick(inside, _pixel(a, height - 1, x), ours), pick(inside, _pixel(b, height - 1, x), theirs)
        for channel in range(3):
            planes[2 * channel, line, place] = dot(_YUV[channel], plus(ours, theirs)) - (ZERO if channel else _GREYS)
            planes[2 * channel + 1, line, place] = dot(_YUV[channel], minus(ours, theirs))
    for product in range(PRODUCTS):
        total = lanes.total(lanes.i64(sums[product]))
        if total:
            lanes.atomic_add(totals, product, total)


@inline
def _blur_across(planes: Array, plane: int, line: int, left: int) -> tuple[Value, Value]:
    """The means of the values and of their squares."""
    middle = lanes.consecutive(planes, (plane, line, left + _BORDER))
    mean, square = _WINDOW[0] * middle, _WINDOW[0] * (middle * middle)
    for step in range(1, _BORDER + 1):
        before = lanes.consecutive(planes, (plane, line, left + _BORDER - step))
        after = lanes.consecutive(planes, (plane, line, left + _BORDER + step))
        mean += _WINDOW[step] * (before + after)
        square += _WINDOW[step] * (before * before + after * after)
    return mean, square


@inline
def _blur_down(buffer: Array, middle: int) -> Value:
    mean = _WINDOW[0] * buffer[middle]
    for step in range(1, _BORDER + 1):
        mean += _WINDOW[step] * (buffer[middle - 4 * step] + buffer[middle + 4 * step])
    return mean


@kernel(grain=64)
def _sum_losses(item: int, planes: Array, width: int, columns: int, totals: Array) -> None:
    """Add up 1 - SSIM."""
    left, channel, top = item % columns * lanes.WIDTH, item // columns % 3, item // columns // 3 * _STRIP
    lines, buffer = min(_STRIP + 2 * _BORDER, planes.shape[1] - top), lanes.local(_BUFFER, np.float32)
    differs = False
    for line in range(lines):
        buffer[4 * line], buffer[4 * line + 1] = _blur_across(planes, 2 * channel + 1, top + line, left)
        differs |= lanes.some(buffer[4 * line + 1] > ZERO)
    if not differs:
        return
    for line in range(lines):
        buffer[4 * line + 2], buffer[4 * line + 3] = _blur_across(planes, 2 * channel, top + line, left)
    loss = 0.0
    for line in range(_BORDER, lines - _BORDER):
        gap, both = _blur_down(buffer, 4 * line), _blur_down(buffer, 4 * line + 2)
        gap_variance = _blur_down(buffer, 4 * line + 1) - gap * gap
        variances = HALF * (gap_variance + (_blur_down(buffer, 4 * line + 3) - both * both))
        means = HALF * (gap * gap + (both + _GREYS) * (both + _GREYS))
        loss += lanes.f64(ONE - (ONE - gap * gap / (means + _C1)) * (ONE - gap_variance / (variances + _C2)))
    counted = lanes.where(lanes.ids(item % columns) < width, loss, 0.0)
    lanes.atomic_add(totals, PRODUCTS, lanes.total(lanes.i64(counted * _STEPS)))
