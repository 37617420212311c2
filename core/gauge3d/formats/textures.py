"""Turn a mesh's materials into its texture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.images import decode_image
from gauge3d.formats.side_files import Material
from gauge3d.geometry.mesh import CLAMP, MIRROR, REPEAT, Texture

_WRAPS = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}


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
    images = _Images()
    for slot in (np.flatnonzero(np.bincount(slots)[2:]) + 2).tolist():
        material = materials[slot // 2 - 1]
        if slot % 2:
            try:
                image_of_slot[slot] = images.add_image(material)
            except InputError as error:
                return None, f"the image {error}"
        elif material.color and not vertex_colors:
            image_of_slot[slot] = images.add_color(material.color)
    moves = np.array([(*material.scale, *material.shift) for material in materials], np.float32)
    if (moves != (1, 1, 0, 0)).any():
        uvs = uvs * moves[material_of, None, :2] + moves[material_of, None, 2:]
    uvs[~pictured] = 0.5
    wraps = np.array(images.wraps, np.int32)
    uvs = np.nan_to_num(uvs, posinf=0, neginf=0)
    return Texture(uvs, images.pixels, image_of_slot[slots], wraps if (wraps != REPEAT).any() else None), None


class _Images:
    """A texture's images. Materials that show a file in the same way share one."""

    def __init__(self) -> None:
        self.pixels: list[NDArray[np.uint8]] = []
        self.wraps: list[list[int]] = []
        self._numbers: dict[object, int] = {}

    def add_image(self, material: Material) -> int:
        assert material.image is not None
        encoded = material.image()
        key = encoded, material.levels, material.wrap
        if key not in self._numbers:
            levels = np.frombuffer(material.levels, np.uint8).reshape(3, 256) if material.levels else None
            try:
                pixels = decode_image(encoded, sum(image.size // 3 for image in self.pixels), levels)
            except InputError as error:
                raise InputError(f"of {material.name!r} {error}") from None
            self._numbers[key] = self._add(pixels, material.wrap)
        return self._numbers[key]

    def add_color(self, color: Sequence[float]) -> int:
        pixel = np.rint(np.nan_to_num(color).clip(0, 1) * 255).astype(np.uint8)
        return self._add(pixel.reshape(1, 1, 3), ("repeat", "repeat"))

    def _add(self, pixels: NDArray[np.uint8], wrap: tuple[str, str]) -> int:
        self.pixels.append(pixels)
        self.wraps.append([_WRAPS[name] for name in wrap])
        return len(self.pixels) - 1
