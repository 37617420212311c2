"""Turn the whole numbers that a mesh codec takes and gives back into positions and texture coordinates."""

from dataclasses import replace
from typing import Any

import numpy as np

from gauge3d.errors import InputError
from gauge3d.formats.reading import MeshReading
from gauge3d.geometry.base import Box, Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.grid import dequantised, dequantised_positions

# Texture coordinates up to the first are in 0..1 already. Beyond the second, they cannot be meant as they stand.
_PLAIN_UVS, QUANTISED_UVS = 2, 64


def box_of(text: str | None) -> Box | None:
    """From the standard form of the option `box`."""
    return Box(*np.array(text.split(), np.float64).reshape(2, 3)) if text else None


def restored(geometry: Geometry, reading: MeshReading) -> Geometry:
    """The geometry as it is scored."""
    if reading.position_bits and (box := box_of(reading.box)):
        geometry = moved(geometry, dequantised_positions(geometry.points, reading.position_bits, box, reading.vdmc))
    if not (isinstance(geometry, Mesh) and geometry.texture):
        return geometry
    if not (reading.uv_bits or reading.vdmc or geometry.named_texture):
        return geometry
    texture = geometry.texture
    if reading.uv_bits and texture.uvs.max() > _PLAIN_UVS:
        texture = replace(texture, uvs=dequantised(texture.uvs, reading.uv_bits, 0, 1))
    if texture.uvs.max() > (_PLAIN_UVS if reading.uv_bits else QUANTISED_UVS):
        raise InputError(
            f"its texture coordinates run up to {geometry.texture.uvs.max():g}, so they seem to be quantised"
            f"{' to more bits than were given' if reading.uv_bits else ''}; give their depth with --uv-bits (uv_bits)",
            "quantised_uvs",
        )
    return geometry.changed(texture=texture)


def moved(geometry: Geometry, points: Any) -> Geometry:
    """A mesh or a cloud with other positions for its points."""
    if not np.isfinite(points).all():
        raise InputError("a coordinate is too large for float32", "too_large")
    if isinstance(geometry, Mesh):
        return geometry.changed(points=points)
    if not isinstance(geometry, PointCloud):
        raise InputError("it holds Gaussian splats, whose positions cannot be dequantised", "missing_attribute")
    return PointCloud(points, geometry.colors, geometry.normals, geometry.reflectance).add_notes(*geometry.notes())
