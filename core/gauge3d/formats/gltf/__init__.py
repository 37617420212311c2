"""glTF, as GLB or as `.gltf` with its side files: the default scene as one mesh or cloud."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.columns import splats_refusal
from gauge3d.formats.file import File
from gauge3d.formats.gltf.container import Container
from gauge3d.formats.gltf.materials import material
from gauge3d.formats.gltf.primitives import DRACO, Part, read_part
from gauge3d.formats.gltf.scene import INSTANCING, POINTS, TRIANGLES, VISIBILITY, Placed, placed_primitives
from gauge3d.formats.limits import MAX_FACES, check_limit, check_points, malformed, unsupported
from gauge3d.formats.textures import build_texture
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.colors import BULK, linear_from_srgb, srgb_from_linear, to_8_bit
from gauge3d.geometry.mesh import Mesh
from gauge3d.notes import Note

_UNDERSTOOD = (DRACO, INSTANCING, VISIBILITY, "KHR_mesh_quantization")
_UNDERSTOOD_FAMILIES = ("KHR_texture_", "KHR_materials_", "KHR_lights_", "EXT_texture_")


def parse(file: File) -> Geometry:
    try:
        return _assemble(Container(file), file.reading.gltf_colors)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        raise malformed(f"the glTF document does not follow the specification: {repr(error)[:200]}") from None


def _assemble(gltf: Container, color_space: str | None) -> Geometry:
    if any("gaussian_splatting" in name for name in gltf.document.get("extensionsUsed", ())):
        raise splats_refusal()
    for name in gltf.document.get("extensionsRequired", ()):
        if name not in _UNDERSTOOD and not name.startswith(_UNDERSTOOD_FAMILIES):
            raise unsupported(f"it needs the glTF extension {name[:80]}, which is not read")
    chosen, left_out = _choose(gltf, list(placed_primitives(gltf)))
    check_points(sum(item.vertices(gltf) for item in chosen))
    check_limit(sum(item.triangles(gltf) for item in chosen), MAX_FACES, "triangles")
    parts = [read_part(gltf, item) for item in chosen]
    notes = [left_out, *map(_bring_into_range, parts)]
    points = _joined([part.points for part in parts])
    normals = _joined([part.normals for part in parts]) if all(part.normals is not None for part in parts) else None
    plain, colors = [part for part in parts if not part.base.mapping], None
    # One plain colour all over does not count: exporters give every bare mesh a material.
    looks = {tuple(part.base.factor) for part in plain}
    if any(part.colors is not None for part in plain) or len(looks) + (len(plain) < len(parts)) > 1:
        colors = _joined([_plain_colors(part, color_space) for part in parts])
    geometry: Geometry
    if chosen[0].mode != POINTS:
        geometry = _mesh(gltf, parts, points, colors, normals, color_space)
    elif len(plain) < len(parts):
        geometry = PointCloud(points, None, normals, color_note="its points take their colours from an image")
    else:
        geometry = PointCloud(points, colors, normals)
    geometry.colors_may_be_linear = color_space is None and any(part.colors is not None for part in plain)
    return geometry.add_notes(*notes)


def _choose(gltf: Container, placed: list[Placed]) -> tuple[list[Placed], Note | None]:
    """The points or the triangles, whichever have the bulk of the vertices. The rest are markers and outlines."""
    kinds = {
        "points": [item for item in placed if item.mode == POINTS],
        "triangles": [item for item in placed if item.mode >= TRIANGLES],
        "lines": [item for item in placed if POINTS < item.mode < TRIANGLES],
    }
    sizes = {kind: sum(item.vertices(gltf) for item in items) for kind, items in kinds.items()}
    main = max("triangles", "points", key=sizes.__getitem__)
    if sizes[main] < BULK * (sizes["points"] + sizes["triangles"]):
        raise unsupported(
            f"it has both {sizes['points']:,} points and triangles with {sizes['triangles']:,} vertices, "
            "which cannot be scored as one: save them in two files"
        )
    others = " and ".join(f"{kind} with {size:,} vertices" for kind, size in sizes.items() if size and kind != main)
    return kinds[main], Note(code="left_out", detail=f"left out {others} beside its {main}") if others else None


def _bring_into_range(part: Part) -> Note | None:
    """Some programs write floats that overshoot, or that run to 255."""
    if part.colors is None or 0 <= part.colors.min() <= part.colors.max() <= 1:
        return None
    levels, note = to_8_bit(part.colors)
    part.colors = levels / 255
    return note


def _plain_colors(part: Part, color_space: str | None) -> NDArray[Any]:
    """The colours of a part's vertices where it has no image: in sRGB, or as stored if their space is not known."""
    if part.colors is None:
        return np.broadcast_to(srgb_from_linear(part.base.factor), part.points.shape)
    if color_space is None:
        return np.asarray(part.colors * part.base.factor)
    return np.asarray(srgb_from_linear(_linear_colors(part, color_space) * part.base.factor))


def _linear_colors(part: Part, color_space: str | None) -> Any:
    if part.colors is None:
        return np.ones(part.points.shape)
    return linear_from_srgb(part.colors) if color_space == "srgb" else part.colors


def _mesh(
    gltf: Container, parts: list[Part], points: NDArray[Any], colors: Any, normals: Any, color_space: str | None
) -> Mesh:
    starts = np.cumsum([0] + [len(part.points) for part in parts])
    faces = _joined([part.faces + start if start else part.faces for part, start in zip(parts, starts, strict=False)])
    pictured = [part for part in parts if part.base.mapping]
    if not pictured:
        return Mesh(points, faces, colors, None, normals)
    uvs = _joined([np.full((len(part.points), 2), np.nan) if part.uvs is None else part.uvs for part in parts])
    material_of = np.repeat([part.material for part in parts], [len(part.faces) for part in parts])
    materials = [material(gltf, number) for number in range(len(gltf.document["materials"]))]
    texture, note = build_texture(materials, material_of, uvs[faces], vertex_colors=True)
    if texture is None:
        return Mesh(points, faces, None, None, normals, color_note=note or "its texture names no image")
    if any(part.colors is not None and (part.colors != 1).any() for part in pictured):
        tints = _joined([_linear_colors(part, color_space) for part in parts]).astype(np.float32)
        texture = replace(texture, tints=tints[faces])
    return Mesh(points, faces, colors, texture, normals)


def _joined(arrays: list[Any]) -> NDArray[Any]:
    return np.asarray(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))
