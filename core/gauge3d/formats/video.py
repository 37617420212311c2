"""Textures that are frames of a raw 8-bit video, named as for mmetric: NAME_WxH_FORMAT.yuv or .rgb."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import get_device, lanes
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.formats.limits import MAX_PIXELS, check_limit, truncated, unreadable, unsupported

SUFFIXES = (".yuv", ".rgb")
_NAME = re.compile(r"_([1-9][0-9]{0,8})x([1-9][0-9]{0,8})_([^_]+)\.(yuv|rgb)$")
# A format that names another depth or another subsampling would otherwise be read as noise.
_OTHER_FORMAT = re.compile(r"p(9|1[0-9])|1[0-9]b|4[012][012]|nv[0-9]")


def read_frame(path: Path, number: int) -> NDArray[np.uint8]:
    """(height, width, 3) RGB. YUV is BT.709 at full range: 4:2:0 if the format is `yuv420p`, and otherwise 4:4:4."""
    name = _NAME.search(path.name)
    if name is None:
        raise unsupported("a video's name must end in its size and format, as in texture_2048x2048_yuv420p.yuv")
    width, height, halved = int(name[1]), int(name[2]), int(name[3] == "yuv420p")
    if not halved and _OTHER_FORMAT.search(name[3]):
        raise unsupported(f"video in the format {name[3]} is not read; use 8 bits, and yuv420p or 4:4:4")
    if halved and (width | height) & 1:
        raise unsupported("a 4:2:0 video must have an even width and height")
    check_limit(width * height, MAX_PIXELS, "pixels")
    size = width * height + 2 * (width * height >> 2 * halved)
    try:
        if (frames := path.stat().st_size // size) <= number:
            raise truncated(f"it holds {frames:,} frames of {width} x {height}, and the run needs {number + 1:,}")
        planes = np.fromfile(path, np.uint8, size, offset=number * size)
    except OSError as error:
        raise unreadable(error) from None
    first, others = planes[: width * height].reshape(height, width), planes[width * height :]
    others = others.reshape(2, height >> halved, width >> halved)
    if name[4] == "rgb":
        if halved:
            raise unsupported("an .rgb video has three whole planes, and cannot be yuv420p")
        return np.stack([others[1], first, others[0]], axis=2)
    return rgb_from_yuv(first, others)


def rgb_from_yuv(luma: NDArray[np.uint8], chroma: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`chroma` is two planes, of the luma's size or of half its width and height."""
    image = np.empty((*luma.shape, 3), np.uint8)
    get_device("cpu").launch(_to_rgb, len(luma), luma, chroma, int(chroma.shape[1] < len(luma)), image)
    return image


@inline
def _level(value: float) -> lanes.Value:
    return lanes.i64(lanes.minimum(lanes.maximum(value, 0.0), 255.0) + 0.5)


@kernel(grain=16)
def _to_rgb(y: int, luma: Array, chroma: Array, halved: int, image: Array) -> None:
    for x in range(luma.shape[1]):
        blue = lanes.maximum(chroma[0, y >> halved, x >> halved] - 128.0, -127.5)
        red = lanes.maximum(chroma[1, y >> halved, x >> halved] - 128.0, -127.5)
        image[y, x, 0] = _level(luma[y, x] + 1.5748 * red)
        image[y, x, 1] = _level(luma[y, x] - 0.18733 * blue - 0.46813 * red)
        image[y, x, 2] = _level(luma[y, x] + 1.85563 * blue)
