"""PLY, binary and ASCII: clouds, splats, and meshes with the textures that MeshLab and Blender write."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.columns import SPLAT_COLUMNS, Attributes, by_name
from gauge3d.formats.file import File
from gauge3d.formats.header import split_header
from gauge3d.formats.limits import check_points, check_spent, malformed, unsupported
from gauge3d.formats.named_textures import blank_texture
from gauge3d.formats.names import NAMES, find
from gauge3d.formats.ply_records import Element, Property, Records, read_binary, read_text
from gauge3d.formats.polygons import FACE_COLORS, triangulate
from gauge3d.formats.side_files import Material, image_file, ply_images
from gauge3d.formats.splats.ply import to_splats
from gauge3d.formats.text import split_lines
from gauge3d.formats.textures import build_texture
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

_TYPES = {
    name: code
    for code, names in {
        "i1": "char int8",
        "u1": "uchar uint8 bool",
        "i2": "short int16",
        "u2": "uint16 ushort",
        "i4": "int int32",
        "u4": "uint uint32",
        "i8": "int64",
        "u8": "uint64",
        "f4": "float float32",
        "f8": "double float64",
    }.items()
    for name in names.split()
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_MOST_UNNAMED = 1024  # Images of a bare mesh whose header names none.
_UV_NAMES = ["s t", "u v", "texture_u texture_v", "texture_s texture_t"]


def parse(file: File) -> Geometry:
    encoding, elements, start = _parse_header(file)
    if "vertex" not in elements:
        check_points(0)
    if "tristrips" in elements:
        raise unsupported("PLY triangle strips are not read: save the mesh with faces")
    records = (_read_text if encoding == "ascii" else _read_binary)(file.content, start, elements)
    check_points(elements["vertex"].count)
    if find(elements["vertex"].properties, SPLAT_COLUMNS):
        return to_splats(file, start, elements["vertex"], records)
    declared = {name: item.dtype for name, item in elements["vertex"].properties.items()}
    attributes = by_name(records["vertex"].scalars, declared if encoding == "ascii" else None)
    if "face" not in records:
        return PointCloud(**attributes)
    return _to_mesh(file, ply_images(file.head(start)), attributes, records["vertex"], records["face"])


def _parse_header(file: File) -> tuple[str, dict[str, Element], int]:
    """The encoding, the elements that hold anything, and where the data begins."""
    lines, start = split_header(file, b"end_header", "the PLY header's end_header line")
    encoding, elements = "", list[Element]()
    for number, line in enumerate(lines[:-1]):
        match line:
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if re.fullmatch(r"[0-9]{1,18}", count):
                elements.append(Element(name, int(count)))
            case ["property", *kinds, name] if encoding and elements and (item := _property(kinds, encoding)):
                # PCL names every stretch of padding "_".
                if elements[-1].properties.setdefault(f"_{number}" if name == "_" else name, item) is not item:
                    raise malformed(f"the PLY property {name!r} is declared twice")
            case [] | ["ply"]:
                pass
            case [first, *_] if first.startswith(("comment", "obj_info", "created", "#")):
                pass  # Old versions of Blender write "Created by" without "comment".
            case words:
                raise malformed(f"cannot understand the PLY header line {' '.join(words)[:80]!r}")
    filled = [element for element in elements if element.count and element.properties]
    named = {element.name: element for element in filled}
    if len(named) < len(filled):
        raise malformed("a PLY element is declared twice")
    return encoding, named, start


def _property(kinds: list[str], encoding: str) -> Property | None:
    dtypes = [np.dtype(_BYTE_ORDERS[encoding] + _TYPES[kind]) for kind in kinds if kind in _TYPES]
    if len(kinds) == len(dtypes) == 1:
        return Property(dtypes[0])
    if len(kinds) == 3 and kinds[0] == "list" and len(dtypes) == 2 and dtypes[0].kind != "f":
        return Property(dtypes[1], dtypes[0])
    return None


def _read_text(content: NDArray[np.uint8], start: int, elements: dict[str, Element]) -> dict[str, Records]:
    lines, records = split_lines(content, start, most_points=elements["vertex"].count), {}
    for name, element in elements.items():
        records[name], lines = read_text(lines[: element.count], element), lines[element.count :]
    lines.require_none()
    return records


def _read_binary(content: NDArray[np.uint8], start: int, elements: dict[str, Element]) -> dict[str, Records]:
    body, records = content[start:], {}
    for name, element in elements.items():
        records[name], size = read_binary(body, element)
        body = body[size:]
    check_spent(body.data)
    return records


def _to_mesh(file: File, images: list[str], attributes: Attributes, vertices: Records, faces: Records) -> Mesh:
    names = find(faces.lists, ["vertex_indices", "vertex_index", "vertex_ids"])
    if not names:
        raise malformed("the PLY faces have no list vertex_indices")
    sizes, corners = faces.lists[names[0]]
    points, colors = attributes["points"], attributes.get("colors")
    triangles = triangulate(points, sizes, corners)
    texture, note = None, attributes.get("color_note")
    if images or file.bare:
        uvs: NDArray[Any] = np.full((len(corners), 2), np.nan)
        if "texcoord" in faces.lists:
            lengths, values = faces.lists["texcoord"]
            if ((lengths != 0) & (lengths != 2 * sizes.astype(np.int64))).any():
                raise malformed("a PLY face does not have two texture coordinates for each corner")
            uvs[np.repeat(lengths != 0, sizes.astype(np.int64))] = values.reshape(-1, 2)
        elif names := find(vertices.scalars, _UV_NAMES):
            uvs = np.stack([vertices.scalars[name][corners] for name in names], axis=1)
        image_of = triangles.from_polygons(faces.scalars.get("texnumber", np.zeros(len(sizes))).astype(np.int64))
        if image_of.max(initial=0) >= (len(images) or _MOST_UNNAMED):
            raise malformed(f"a PLY face has texnumber {image_of.max()}, but the header names {len(images)} images")
        materials = [Material(name, image=image_file(file.side_files, name)) for name in images]
        uvs = triangles.from_corners(uvs)
        if file.bare:
            texture = blank_texture(uvs, image_of)
        else:
            texture, note = build_texture(materials, np.maximum(image_of, -1), uvs, colors is not None)
    if colors is None and texture is None and find(faces.scalars, ["red green blue"]):
        note = note or FACE_COLORS
    return Mesh(points, triangles.from_corners(corners), colors, texture, attributes.get("normals"), len(sizes), note)


def write_ply(path: str | os.PathLike[str], cloud: Geometry) -> None:
    """Write a cloud, or a mesh without its texture, as binary PLY."""
    columns = {
        name: column
        for attribute, spellings in NAMES.items()
        if (values := getattr(cloud, attribute, None)) is not None
        for name, column in zip(spellings[0].split(), np.atleast_2d(values.T), strict=True)
    }
    type_names = {code: name for name, code in reversed(_TYPES.items())}
    codes = {name: column.dtype.str[1:].replace("f2", "f4") for name, column in columns.items()}
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
    header += [f"property {type_names[code]} {name}" for name, code in codes.items()]
    parts = [np.rec.fromarrays(list(columns.values()), dtype=[(name, "<" + code) for name, code in codes.items()])]
    if isinstance(cloud, Mesh):
        header += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
        parts.append(np.rec.fromarrays([np.full(len(cloud.faces), 3), *cloud.faces.T], dtype="u1,<i4,<i4,<i4"))
    with Path(path).open("wb") as file:
        file.writelines(["\n".join([*header, "end_header", ""]).encode(), *(part.tobytes() for part in parts)])
