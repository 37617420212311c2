"""The base colour of a glTF's material: a factor, times an image, times the vertices' colours."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.gltf.container import Container, Item, extension
from gauge3d.formats.side_files import Material
from gauge3d.geometry.colors import linear_from_srgb, srgb_from_linear

_WRAPS = {10497: "repeat", 33071: "clamp", 33648: "mirror"}


@dataclass
class BaseColor:
    factor: NDArray[np.float64]  # (3,) in linear light
    mapping: Item  # its reference to a texture; empty if it has none

    @property
    def coordinates(self) -> str:
        """The attribute that holds its texture coordinates."""
        return f"TEXCOORD_{self._transform.get('texCoord', self.mapping.get('texCoord', 0))}"

    @property
    def _transform(self) -> Item:
        return extension(self.mapping, "KHR_texture_transform")

    def transformed(self, uvs: Any) -> Any:
        """Texture coordinates as a `Texture` has them."""
        transform = self._transform
        cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
        uvs = (uvs * np.array(transform.get("scale", 1.0))) @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)
        uvs[:, 1] = 1 - uvs[:, 1]  # glTF counts from the top row.
        return uvs


def base_color(gltf: Container, number: int | None) -> BaseColor:
    material = {} if number is None else gltf.item("materials", number)
    shading, name = material.get("pbrMetallicRoughness", {}), "baseColor"
    if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        shading, name = older, "diffuse"
    factor, mapping = shading.get(f"{name}Factor", [1, 1, 1])[:3], shading.get(f"{name}Texture", {})
    if not any(factor) and any(material.get("emissiveFactor", ())):  # Scans are often saved as black and glowing.
        factor, mapping = material["emissiveFactor"], material.get("emissiveTexture", {})
    return BaseColor(np.array(factor, np.float64).reshape(3).clip(0, 1), mapping)


def material(gltf: Container, number: int) -> Material:
    """Its image, tinted by its factor. A factor without an image goes into the vertices' colours instead."""
    color, result = base_color(gltf, number), Material(f"material {number}")
    if color.mapping:
        texture = gltf.item("textures", color.mapping["index"])
        sources = [item["source"] for item in (texture, *texture.get("extensions", {}).values()) if "source" in item]
        result.image = partial(gltf.image, sources[0]) if sources else None
        sampler = gltf.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        result.wrap = _WRAPS[sampler.get("wrapS", 10497)], _WRAPS[sampler.get("wrapT", 10497)]
        if (color.factor != 1).any():
            tinted = srgb_from_linear(np.outer(color.factor, linear_from_srgb(np.arange(256) / 255)))
            result.levels = np.rint(255 * tinted).astype(np.uint8).tobytes()
    return result
