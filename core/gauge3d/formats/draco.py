"""Draco clouds and meshes, through DracoPy."""

import struct
from typing import Any

import DracoPy
import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import check_points, malformed, truncated
from gauge3d.formats.named_textures import blank_texture
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

_HEADER = struct.Struct("<7xBxHI")  # whether it is a mesh, flags, and a cloud's number of points
_HAS_METADATA = 0x8000


def decode(content: NDArray[np.uint8]) -> Any:
    if len(content) < _HEADER.size:
        raise truncated("the Draco header is incomplete")
    is_mesh, flags, count = _HEADER.unpack_from(content.data)
    if not is_mesh and not flags & _HAS_METADATA:
        check_points(count)
    try:
        return DracoPy.decode(content.tobytes())
    except (DracoPy.FileTypeException, TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise malformed(f"the Draco data is damaged or incomplete ({error})") from None


def parse(file: File) -> Geometry:
    decoded = decode(file.content)
    found = {attribute["attribute_type"]: attribute["data"] for attribute in reversed(decoded.attributes)}
    points, colors, normals = (found.get(DracoPy.AttributeType[name]) for name in ("POSITION", "COLOR", "NORMAL"))
    if points is None:
        raise malformed("the Draco data has no positions")
    check_points(len(points))
    colors = None if colors is None else colors[:, :3]
    faces = getattr(decoded, "faces", ())
    if len(faces) == 0:
        return PointCloud(points, colors, normals)
    uvs = found.get(DracoPy.AttributeType.TEX_COORD) if file.bare else None
    texture = None if uvs is None or uvs.shape != (len(points), 2) else blank_texture(uvs[np.asarray(faces)])
    return Mesh(points, faces, colors, texture, normals)
