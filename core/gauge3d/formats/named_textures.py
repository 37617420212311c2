"""Images that are named beside a mesh, in place of any that its file names.

A reader that is asked for a `bare` mesh opens no image. It gives the texture coordinates, with a blank image for each
material, and `with_images` then fills those in.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.mesh import Mesh, Texture


def blank_texture(uvs: NDArray[Any], material_of: NDArray[Any] | None = None) -> Texture | None:
    """`uvs`, (triangles, 3, 2), is NaN where a triangle has no coordinates."""
    uvs = uvs.astype(np.float32)
    image_of = np.zeros(len(uvs), np.int32) if material_of is None else np.maximum(material_of, 0).astype(np.int32)
    if not np.isfinite(uvs).all():
        unmapped = ~np.isfinite(uvs).all(axis=(1, 2))
        uvs[unmapped], image_of[unmapped] = 0, -1
    count = int(image_of.max(initial=-1)) + 1
    return Texture(uvs, [np.full((1, 1, 3), 255, np.uint8)] * count, image_of) if count else None


def with_images(geometry: Geometry, images: Sequence[NDArray[np.uint8]]) -> Mesh:
    """The mesh with these images: one for each material in order, or a single one if its faces share a material."""
    if not isinstance(geometry, Mesh) or geometry.texture is None:
        raise InputError("a texture is named for it, but it has no faces with texture coordinates", "missing_attribute")
    texture = geometry.texture
    used = np.flatnonzero(np.bincount(texture.image_of + 1)[1:])
    if len(images) == len(used) == 1:
        wraps = None if texture.wraps is None else texture.wraps[used]
        texture = replace(texture, image_of=np.minimum(texture.image_of, 0), wraps=wraps)
    elif len(images) <= used.max(initial=0):
        raise InputError(
            f"its faces need {used.max(initial=0) + 1} textures, one for each material, but it is given {len(images)}",
            "missing_attribute",
        )
    else:
        texture = replace(texture, wraps=None)
    return geometry.changed(texture=replace(texture, images=images), named_texture=True)
