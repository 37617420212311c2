"""Turn a mesh's materials into its texture."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.limits import MAX_PIXELS, check_limit
from gauge3d.formats.side_files import Material
from gauge3d.geometry.mesh import Texture

_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "TGA", "PPM", "GIF")


def build_texture(
    materials: Sequence[Material], material_of: NDArray[Any], uvs: NDArray[Any], vertex_colors: bool
) -> tuple[Texture | None, str | None]:
    """The texture of triangles, or why there is none although the file names one.

    `material_of` is -1 for a triangle without a material, and `uvs`, (triangles, 3, 2), is NaN where there are no
    coordinates. Plain colours count only beside images: exporters give every bare mesh a grey material.
    """
    uvs = uvs.astype(np.float32)
    mapped = np.isfinite(uvs).all(axis=(1, 2))
    has_image = np.array([material.image is not None for material in materials] + [False])
    pictured = has_image[material_of] & mapped
    if not pictured.any():
        return None, "it names an image but has no texture coordinates" if has_image[material_of].any() else None
    # Each material has two slots: its plain colour, and its image.
    slots = 2 * (material_of + 1) + pictured
    image_of_slot = np.full(2 * len(materials) + 2, -1, np.int32)
    images, numbers = list[NDArray[np.uint8]](), dict[bytes, int]()
    for slot in (np.flatnonzero(np.bincount(slots)[2:]) + 2).tolist():
        material = materials[slot // 2 - 1]
        if slot % 2 and material.image:
            try:
                encoded = material.image()
                if encoded not in numbers:
                    numbers[encoded] = len(images)
                    pixels = sum(image.size // 3 for image in images)
                    images.append(decode_image(encoded, f"of {material.name!r} ", pixels))
            except InputError as error:
                return None, f"the image {error}"
            image_of_slot[slot] = numbers[encoded]
        elif material.color and not vertex_colors:
            image_of_slot[slot] = len(images)
            images.append(np.rint(np.nan_to_num(material.color).clip(0, 1) * 255).astype(np.uint8).reshape(1, 1, 3))
    moves = np.array([(*material.scale, *material.shift) for material in materials], np.float32)
    if (moves != (1, 1, 0, 0)).any():
        uvs = uvs * moves[material_of, None, :2] + moves[material_of, None, 2:]
    uvs[~pictured] = 0.5
    return Texture(np.nan_to_num(uvs, posinf=0, neginf=0), images, image_of_slot[slots]), None


def decode_image(encoded: bytes, whose: str = "", pixels_so_far: int = 0) -> NDArray[np.uint8]:
    """(height, width, 3). `whose` begins the message of a refusal."""
    from PIL import Image, UnidentifiedImageError

    # Pillow's own limit is a global setting, and refuses the 16,384 pixels square that photogrammetry writes.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        with Image.open(io.BytesIO(encoded), formats=_IMAGE_FORMATS) as image:
            check_limit(pixels_so_far + image.width * image.height, MAX_PIXELS, "pixels")
            if image.mode.startswith("I;16"):  # Pillow's conversion clips these.
                return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    except UnidentifiedImageError:
        raise InputError(f"{whose}is not one of {', '.join(_IMAGE_FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{whose}cannot be decoded: {error}") from None
