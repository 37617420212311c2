"""Binary glTF: the default scene as one mesh or cloud, with each node in its place."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.file import File
from gauge3d.formats.gltf import Container
from gauge3d.formats.limits import MAX_FACES, check_limit, check_points, malformed, unsupported
from gauge3d.formats.side_files import Material
from gauge3d.formats.textures import build_texture
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_DRACO = "KHR_draco_mesh_compression"
_UNDERSTOOD = (_DRACO, "KHR_mesh_quantization", "KHR_texture_", "KHR_materials_", "KHR_lights_", "EXT_texture_")


@dataclass
class _Part:
    points: NDArray[Any]
    faces: NDArray[Any]
    colors: NDArray[Any] | None
    normals: NDArray[Any] | None
    uvs: NDArray[Any] | None
    material: int


def parse(file: File) -> Geometry:
    try:
        return _assemble(Container(file.content))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        raise malformed(f"the glTF document does not follow the specification: {repr(error)[:200]}") from None


def _assemble(glb: Container) -> Geometry:
    for name in glb.document.get("extensionsRequired", ()):
        if not name.startswith(_UNDERSTOOD):
            raise unsupported(f"it needs the glTF extension {name[:80]}, which is not read")
    placed = list(_primitives(glb))
    # Lines are left out, and so are points beside a surface.
    chosen = [item for item in placed if item[0].get("mode", _TRIANGLES) >= _TRIANGLES]
    chosen = chosen or [item for item in placed if item[0].get("mode") == _POINTS]
    check_points(sum(glb.item("accessors", item["attributes"]["POSITION"])["count"] for item, _ in chosen))
    indices = sum(glb.item("accessors", item["indices"])["count"] for item, _ in chosen if "indices" in item)
    check_limit(indices // 3, MAX_FACES, "triangles")
    parts = [_read_part(glb, *item) for item in chosen]
    points, colors, normals = _joined([part.points for part in parts]), None, None
    if any(part.colors is not None for part in parts):
        colors = _joined([np.ones(part.points.shape) if part.colors is None else part.colors for part in parts])
    if all(part.normals is not None for part in parts):
        normals = _joined([part.normals for part in parts])
    if chosen[0][0].get("mode") == _POINTS:
        return PointCloud(points, colors, normals)
    starts = np.cumsum([0] + [len(part.points) for part in parts])
    faces = _joined([part.faces + start if start else part.faces for part, start in zip(parts, starts, strict=False)])
    texture, note = None, None
    if any(part.uvs is not None for part in parts):
        uvs = _joined([np.full((len(part.points), 2), np.nan) if part.uvs is None else part.uvs for part in parts])
        material_of = np.repeat([part.material for part in parts], [len(part.faces) for part in parts])
        materials = [_material(glb, number) for number in range(len(glb.document["materials"]))]
        texture, note = build_texture(materials, material_of, uvs[faces], colors is not None)
    return Mesh(points, faces, colors, texture, normals, color_note=note)


def _joined(arrays: list[Any]) -> NDArray[Any]:
    return np.asarray(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))


def _primitives(glb: Container) -> Iterator[tuple[dict[str, Any], NDArray[np.float64]]]:
    """Each primitive of the scene, with its matrix."""
    if not glb.document.get("scenes"):
        yield from ((item, np.eye(4)) for mesh in glb.document.get("meshes", ()) for item in mesh["primitives"])
        return
    roots = glb.item("scenes", glb.document.get("scene", 0)).get("nodes", [])
    pending, seen = [(number, np.eye(4)) for number in reversed(roots)], set()
    while pending:
        number, parent = pending.pop()
        if number in seen:
            raise malformed(f"the glTF node {number} has two parents")
        seen.add(number)
        node = glb.item("nodes", number)
        matrix = parent @ _matrix(node)
        if "mesh" in node:
            yield from ((item, matrix) for item in glb.item("meshes", node["mesh"])["primitives"])
        pending += [(child, matrix) for child in reversed(node.get("children", []))]


def _matrix(node: dict[str, Any]) -> NDArray[np.float64]:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    matrix = np.eye(4)
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix()
    matrix[:3, :3] *= node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _read_part(glb: Container, primitive: dict[str, Any], matrix: NDArray[np.float64]) -> _Part:
    accessors, decoded = primitive["attributes"], None
    if packed := primitive.get("extensions", {}).get(_DRACO):
        from gauge3d.formats.draco import decode

        decoded = decode(glb.view(packed["bufferView"]))

    def attribute(name: str) -> Any:
        if name not in accessors:
            return None
        if decoded is not None and name in packed["attributes"]:
            values = decoded.get_attribute_by_unique_id(packed["attributes"][name])["data"]
        else:
            values = glb.array(accessors[name])
        if values.dtype.kind != "f" and (name == "COLOR_0" or glb.item("accessors", accessors[name]).get("normalized")):
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values

    points, normals, colors = attribute("POSITION"), attribute("NORMAL"), attribute("COLOR_0")
    mode = primitive.get("mode", _TRIANGLES)
    if decoded is not None:
        faces = _triangles(np.ravel(getattr(decoded, "faces", np.empty(0, int))), min(mode, _TRIANGLES))
    else:
        order = glb.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
        faces = _triangles(order, mode)
    if faces.max(initial=0) >= len(points):
        raise malformed(f"a face names a vertex that is not among its part's {len(points):,}")
    if (matrix != np.eye(4)).any():
        linear = matrix[:3, :3]
        points = points @ linear.T + matrix[:3, 3]
        faces = faces[:, ::-1] if np.linalg.det(linear) < 0 else faces
        if normals is not None:
            normals = normals @ np.linalg.pinv(linear)
            normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    material, uvs = primitive.get("material", -1), None
    if "material" in primitive and (mapping := _base_color(glb, material)[1]):
        transform = mapping.get("extensions", {}).get("KHR_texture_transform", {})
        if (uvs := attribute(f"TEXCOORD_{transform.get('texCoord', mapping.get('texCoord', 0))}")) is not None:
            cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
            uvs = (uvs * transform.get("scale", 1.0)) @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)
            uvs[:, 1] = 1 - uvs[:, 1]  # glTF counts from the top row.
    return _Part(points, faces, None if colors is None else colors[:, :3].clip(0, 1), normals, uvs, material)


def _triangles(order: NDArray[Any], mode: int) -> NDArray[Any]:
    if mode == _TRIANGLES:
        return order.reshape(-1, 3)
    i = np.arange(len(order) - 2 if mode in (_STRIP, _FAN) else 0)
    return order[np.stack([i, i + 1 + i % 2, i + 2 - i % 2] if mode == _STRIP else [i + 1, i + 2, 0 * i], axis=1)]


def _base_color(glb: Container, number: int) -> tuple[list[float], dict[str, Any] | None]:
    """A material's factor, in linear light, and its reference to a texture."""
    material = glb.item("materials", number)
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor", [1, 1, 1]), older.get("diffuseTexture")
    shading = material.get("pbrMetallicRoughness", {})
    return shading.get("baseColorFactor", [1, 1, 1]), shading.get("baseColorTexture")


def _material(glb: Container, number: int) -> Material:
    factor, mapping = _base_color(glb, number)
    linear = np.array(factor[:3], np.float64).clip(0, 1)
    srgb = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    material = Material(f"material {number}", tuple(srgb))
    if mapping:
        texture = glb.item("textures", mapping["index"])
        sources = [item["source"] for item in (texture, *texture.get("extensions", {}).values()) if "source" in item]
        material.image = partial(glb.image, sources[0]) if sources else None
    return material
