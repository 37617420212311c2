"""Decode an image to RGB through Pillow, in little more memory than its pixels take."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.limits import MAX_PIXELS, check_limit

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "TGA", "PPM", "GIF")
_STRIP = 1 << 20  # pixels
_IN_PLACE_FROM = 1 << 22  # pixels
_PILLOWS_BYTES = {"1": 1, "L": 1, "P": 1, "I;16": 2}  # for each pixel; other modes take 4
_LIMIT_LOCK = threading.Lock()


def decode_image(encoded: bytes, pixels_so_far: int = 0, levels: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """(height, width, 3), top row first. `levels`, (3, 256), gives each channel's values new ones.

    The message of an `InputError` is a predicate, for the caller to put the image's name before.
    """
    with _opened(encoded, pixels_so_far, MAX_PIXELS) as image:
        return _pixels(image, levels)


def decode_rgba(encoded: bytes, most_pixels: int) -> NDArray[np.uint8]:
    """(height, width, 4), for an image whose pixels are data. Its errors are those of `decode_image`."""
    with _opened(encoded, 0, most_pixels) as image:
        return np.asarray(image.convert("RGBA"))


@contextmanager
def _opened(encoded: bytes, pixels_so_far: int, most_pixels: int) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        with _without_pillows_limit() as usual_limit:
            image = Image.open(io.BytesIO(encoded), formats=_FORMATS)
        with image:
            check_limit(pixels_so_far + image.width * image.height, most_pixels, "pixels")
            is_large = usual_limit is not None and image.width * image.height > usual_limit
            with _without_pillows_limit() if is_large else nullcontext():
                yield image
    except UnidentifiedImageError:
        raise InputError(f"is not one of {', '.join(_FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot be decoded: {error}") from None


@contextmanager
def _without_pillows_limit() -> Iterator[int | None]:
    """Pillow's limit refuses the 16,384 pixels square that photogrammetry writes. It is global, so it is put back."""
    from PIL import Image

    with _LIMIT_LOCK:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield usual
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _pixels(image: Any, levels: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
    from PIL import Image

    if image.mode == "F":
        raise ValueError("its pixels are floats, whose scale is not known")
    width, height = image.size
    count, depth = width * height, _PILLOWS_BYTES.get(image.mode, 4)
    in_place = count >= _IN_PLACE_FROM and image.format in ("PNG", "JPEG")
    memory = np.zeros(count * (max(depth, 3) if in_place else 3), np.uint8)
    if in_place:
        # Pillow decodes into the end of the memory. The strips below then overwrite only rows that they have read.
        start, rows = len(memory) - count * depth, ("L" if image.mode == "1" else image.mode, width * depth, 1)
        image.im = Image.core.map_buffer(memory, image.size, "raw", start, rows)  # type: ignore[attr-defined]
    image.load()
    step = max(_STRIP // width, 1)
    for top in range(0, height, step):
        strip = image.crop((0, top, width, min(top + step, height)))
        if strip.mode.startswith("I"):  # These have 16 bits, which Pillow's conversion clips.
            strip = Image.fromarray((np.asarray(strip) >> 8).clip(0, 255).astype(np.uint8))
        strip.info.pop("transparency", None)
        strip = strip.convert("RGB")
        values = np.asarray(strip if levels is None else strip.point(levels.ravel().tolist())).ravel()
        memory[3 * width * top :][: len(values)] = values
    image.close()
    memory.resize((height, width, 3), refcheck=False)
    return memory
