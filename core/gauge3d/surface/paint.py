"""A mesh's colours on a device, as the sampler and the rasteriser read them.

Each corner of a face has three values, which are interpolated across it and then given to `shade`. They are red, green
and blue; or, on a textured face, u, v and -1 minus the number of its image. All arithmetic is float32, as in mmetric.

A tinted texture needs six values. Its corners have two barycentric weights and -1 minus the face's number instead, and
`shade` interpolates the six itself.
"""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, pick, plus, times
from gauge3d.errors import InputError
from gauge3d.geometry.colors import linear_from_srgb, srgb_from_linear
from gauge3d.geometry.mesh import CLAMP, MIRROR, REPEAT, Mesh, Texture

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_LARGEST = np.float32(2**21)  # For `lanes.floor`.
# Lossy coding leaves some texture coordinates a little outside 0..1. A texture repeats only if they go further.
_OVERSHOOT = 1 / 64
_MOST_TINTED = 2**23  # Faces, whose numbers must be exact in float32.
# Tables turn sRGB into linear light, and the square root of that back, in so many steps.
_STEPS = 16 * 255
_LEVELS = np.linspace(0, 1, _STEPS + 1)
_CURVES = np.array([linear_from_srgb(_LEVELS), 255 * srgb_from_linear(_LEVELS**2)], np.float32)


class Paint(NamedTuple):
    corners: Array  # (faces, 3, 3) float32; no rows for a mesh without colour
    images: Array  # (images, 5) float64: where each begins among the texels, its width and height, and how each wraps
    texels: Array  # int32, red lowest. Each image has its bottom row first, and a border of one texel all round.
    next_texels: Array  # the same from the second on, so that one index serves for two neighbours
    wraps: bool  # false if all the images continue their edges
    tinted: Array  # (faces, 3, 6) float32: the usual values, and the tint; no rows unless the texture is tinted
    curves: Array
    bilinear: bool = True


def paint_of(device: Device, mesh: Mesh, may_repeat: bool = True) -> Paint:
    texture, tinted = mesh.texture, np.empty((0, 3, 6), np.float32)
    corners = np.full((len(mesh.faces) if mesh.has("colors") else 0, 3, 3), 255, np.float32)
    if mesh.colors is not None:
        corners[...] = mesh.colors.take(mesh.faces, axis=0)
    images, wraps = texture.images if texture else [], np.empty((0, 2), np.int32)
    if texture:
        uvs, plain = np.nan_to_num(texture.uvs, posinf=0, neginf=0), np.flatnonzero(texture.image_of < 0)
        colors = corners[plain]
        corners[..., 0], corners[..., 1], corners[..., 2] = uvs[..., 0], uvs[..., 1], -1 - texture.image_of[:, None]
        corners[plain], uvs[plain] = colors, 0
        wraps = np.full((len(images), 2), CLAMP)
        if may_repeat and (uvs.min() < -_OVERSHOOT or uvs.max() > 1 + _OVERSHOOT):
            wraps[...] = REPEAT if texture.wraps is None else texture.wraps
        if texture.tints is not None:
            tinted = np.concatenate([corners, texture.tints], axis=2, dtype=np.float32)
            _refer_to_faces(corners, texture)
    starts = np.cumsum([0, *((image.shape[0] + 2) * (image.shape[1] + 2) for image in images)]).tolist()
    texels, table = device.empty(starts[-1], np.int32), np.empty((len(images), 5))
    for number, (image, (across, up)) in enumerate(zip(images, wraps.tolist(), strict=True)):
        rows = device.upload(np.require(image, np.uint8, ["C", "W"]).reshape(len(image), -1))
        device.launch(_pack_row, len(image) + 2, rows, across, up, starts[number], texels)
        table[number] = starts[number], image.shape[1], len(image), across, up
    upload = device.upload
    return Paint(
        upload(corners),
        upload(table),
        texels,
        texels[1:],
        bool((wraps != CLAMP).any()),
        upload(tinted),
        upload(_CURVES),
    )


def _refer_to_faces(corners: Array, texture: Texture) -> None:
    if len(corners) > _MOST_TINTED:
        raise InputError(f"it has both a texture and vertex colours on over {_MOST_TINTED:,} faces", "too_large")
    faces = np.flatnonzero(texture.image_of >= 0)
    corners[faces, :, :2], corners[faces, :, 2] = ((0, 0), (1, 0), (0, 1)), -1 - faces[:, None]


@kernel(grain=32)
def _pack_row(item: int, image: Array, across: int, up: int, start: int, texels: Array) -> None:
    height, width = len(image), image.shape[1] // 3
    row = (2 * height - item) % height if up == REPEAT else min(max(height - item, 0), height - 1)
    first = start + item * (width + 2) + 1
    for x in range(width):
        red, green, blue = image[row, 3 * x], image[row, 3 * x + 1], image[row, 3 * x + 2]
        texels[first + x] = lanes.i64(red) | lanes.i64(green) << 8 | lanes.i64(blue) << 16
    left, right = texels[first], texels[first + width - 1]
    texels[first - 1], texels[first + width] = (right, left) if across == REPEAT else (left, right)


@inline
def clamp(value: Value, least: Value, most: Value) -> Value:
    """NaN becomes `least`."""
    return lanes.minimum(lanes.maximum(value, least), most)


@inline
def whole(value: Value) -> Value:
    """A whole float64 that is not negative, as int64. Few CPUs can convert a register of them directly."""
    return lanes.bits_of_f64(value + 2.0**52) & (1 << 52) - 1


@inline
def _wrapped(coordinate: Value, wrap: Value) -> Value:
    coordinate = clamp(coordinate, -_LARGEST, _LARGEST)
    half = coordinate * HALF - lanes.floor(coordinate * HALF)
    mirrored = lanes.minimum(half, ONE - half) / HALF
    return lanes.where(
        wrap == REPEAT, coordinate - lanes.floor(coordinate), lanes.where(wrap == MIRROR, mirrored, coordinate)
    )


@inline
def _place(paint: Paint, coordinate: Value, size: Value) -> tuple[Value, Value]:
    """The texel before a coordinate, counted from the border, and the weight of the next one."""
    position = clamp(coordinate * size - (HALF if paint.bilinear else ZERO), -_LARGEST, _LARGEST)
    before = lanes.floor(position)
    return clamp(before + ONE, ZERO, size), (position - before) * (ONE if paint.bilinear else ZERO)


@inline
def _texel(texels: Array, place: Value) -> Vec:
    packed = lanes.i64(texels[place])
    return lanes.f32(packed & 255), lanes.f32(packed >> 8 & 255), lanes.f32(packed >> 16 & 255)


@inline
def _blend(a: Vec, b: Vec, share: Value) -> Vec:
    return plus(times(a, ONE - share), times(b, share))


@inline
def _number(code: Value, count: int) -> Value:
    """The number of which `code` is -1 minus."""
    return whole(lanes.f64(lanes.floor(clamp(-HALF - code, ZERO, lanes.f32(count - 1)))))


@inline
def _look_up(paint: Paint, u: Value, v: Value, code: Value) -> Vec:
    start, width, height = lanes.f64(0), lanes.f32(paint.images[0, 1]), lanes.f32(paint.images[0, 2])
    if len(paint.images) > 1 or paint.wraps:
        image = _number(code, len(paint.images))
        start, width = paint.images[image, 0], lanes.f32(paint.images[image, 1])
        height = lanes.f32(paint.images[image, 2])
        if paint.wraps:
            u, v = _wrapped(u, paint.images[image, 3]), _wrapped(v, paint.images[image, 4])
    (x, across), (y, up) = _place(paint, u, width), _place(paint, v, height)
    stride = lanes.f64(width) + 2.0
    place = start + lanes.f64(y) * stride + lanes.f64(x)
    below, above = whole(place), whole(place + stride)
    lower = _blend(_texel(paint.texels, below), _texel(paint.next_texels, below), across)
    upper = _blend(_texel(paint.texels, above), _texel(paint.next_texels, above), across)
    return _blend(lower, upper, up)


@inline
def _tinted_value(paint: Paint, values: Vec, column: int) -> Value:
    face = _number(values[2], len(paint.tinted))
    a, b, c = paint.tinted[face, 0, column], paint.tinted[face, 1, column], paint.tinted[face, 2, column]
    return a + (b - a) * values[0] + (c - a) * values[1]


@inline
def _tint(paint: Paint, level: Value, factor: Value) -> Value:
    light = paint.curves[0, lanes.i64(clamp(lanes.f64(level) * (_STEPS / 255) + 0.5, 0.0, _STEPS + 0.0))]
    return paint.curves[1, lanes.i64(lanes.sqrt(lanes.f64(clamp(light * factor, ZERO, ONE))) * _STEPS + 0.5)]


@inline
def shade(paint: Paint, values: Vec) -> Vec:
    """The colour, from 0 to 255 and not rounded, for interpolated values. Any values are safe to give."""
    textured = values[2] < -HALF
    if len(paint.images) == 0 or not lanes.some(textured):
        return values
    u, v, code = values
    if len(paint.tinted):
        u, v, code = _tinted_value(paint, values, 0), _tinted_value(paint, values, 1), _tinted_value(paint, values, 2)
    red, green, blue = _look_up(paint, u, v, code)
    if len(paint.tinted):
        for channel in range(3):
            red, green, blue = green, blue, _tint(paint, red, _tinted_value(paint, values, 3 + channel))
    return pick(textured, (red, green, blue), values)


@inline
def prefetch_texels(paint: Paint, values: Vec) -> None:
    """Say that these values will soon be shaded. That gains only on a CPU, and for one image that does not repeat."""
    if lanes.WIDTH > 1 and len(paint.images) == 1:
        width, height = lanes.f32(paint.images[0, 1]), lanes.f32(paint.images[0, 2])
        place = lanes.floor(values[1] * height + HALF) * (width + ONE + ONE) + values[0] * width
        place = lanes.i32(clamp(place, ZERO, lanes.f32(2**30)))
        for lane in range(lanes.WIDTH):  # Neighbours share most cache lines, so each asks for one of its two rows.
            lanes.prefetch(paint.texels, lanes.of_lane(place, lane) + (lane & 1) * (lanes.i64(width) + 2))


@inline
def corner_values(paint: Paint, face: int, corner: int) -> Vec:
    return paint.corners[face, corner, 0], paint.corners[face, corner, 1], paint.corners[face, corner, 2]


@inline
def rounded(color: Vec) -> Vec:
    """To the nearest 8-bit value, halves up; still float32."""
    return lanes.floor(color[0] + HALF), lanes.floor(color[1] + HALF), lanes.floor(color[2] + HALF)
