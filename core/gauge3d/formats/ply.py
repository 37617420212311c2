"""PLY, binary and ASCII.

Written by hand because the libraries score a truncated file, take colours in file order, or read ASCII slowly.
"""

import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from gauge3d.cloud import PointCloud
from gauge3d.errors import InputError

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
_NAMES = {
    "points": ["x y z"],
    "colors": ["red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue"],
    "normals": ["nx ny nz", "normal_x normal_y normal_z"],
}
_MAX_HEADER = 1 << 20


@dataclass
class _Element:
    name: str
    count: int
    properties: list[tuple[str, str]] = field(default_factory=list)
    has_lists: bool = False


def parse_ply(content: NDArray[np.uint8]) -> PointCloud:
    encoding, elements, start = _parse_header(content[:_MAX_HEADER].tobytes())
    position = next((i for i, element in enumerate(elements) if element.name == "vertex"), None)
    if position is None or elements[position].count == 0:
        raise InputError("the file has no points", "no_points")
    if any(element.has_lists and element.count for element in elements[: position + 1]):
        raise InputError("list properties in or before the vertex element are not supported", "unsupported_format")
    read = _read_ascii if encoding == "ascii" else _read_binary
    vertices = read(content[start:], elements[:position], elements[position])
    return _to_cloud(vertices)


def _malformed(cause: str) -> InputError:
    return InputError(f"malformed PLY: {cause}", "malformed_file")


def _truncated(promised: int, held: int) -> InputError:
    return InputError(
        f"truncated: the header promises {promised:,} points but the file holds {held:,}", "truncated_file"
    )


def _parse_header(head: bytes) -> tuple[str, list[_Element], int]:
    """The encoding, the elements, and where the data begins."""
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", head, re.IGNORECASE):
        raise InputError("not a PLY file: it does not begin with 'ply'", "unsupported_format")
    end = re.search(rb"([\r\n])[ \t]*end_header[ \t]*(\r\n|\r|\n|\Z)", head)
    if end is None:
        raise InputError("truncated: the PLY header has no end_header line", "truncated_file")
    encoding, elements = "", list[_Element]()
    for line in head[: end.start()].splitlines():
        match line.decode("utf-8-sig", "replace").lower().split():
            case [] | ["ply"] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if re.fullmatch(r"[0-9]{1,18}", count):
                elements.append(_Element(name, int(count)))
            case ["property", "list", _, _, _] if elements:
                elements[-1].has_lists = True
            case ["property", kind, name] if encoding and elements and kind in _TYPES:
                if name in dict(elements[-1].properties):
                    raise _malformed(f"the property {name!r} is declared twice")
                elements[-1].properties.append((name, _BYTE_ORDERS[encoding] + _TYPES[kind]))
            case words:
                raise _malformed(f"cannot understand the header line {' '.join(words)[:80]!r}")
    # Where lines end in a bare CR, a line feed after the header is already data.
    return encoding, elements, end.end() - (end.groups() == (b"\r", b"\r\n"))


def _read_binary(body: NDArray[np.uint8], earlier: list[_Element], vertex: _Element) -> NDArray[Any]:
    body = body[sum(element.count * np.dtype(element.properties).itemsize for element in earlier) :]
    record = np.dtype(vertex.properties)
    if len(body) < vertex.count * record.itemsize:
        raise _truncated(vertex.count, len(body) // record.itemsize)
    return body[: vertex.count * record.itemsize].view(record)


def _read_ascii(body: NDArray[np.uint8], earlier: list[_Element], vertex: _Element) -> NDArray[Any]:
    text = io.TextIOWrapper(io.BytesIO(body.data), "latin-1")
    rows = min(vertex.count, len(body))
    try:
        table = np.loadtxt(text, skiprows=sum(element.count for element in earlier), max_rows=rows, ndmin=2)
    except ValueError as error:
        raise _malformed(str(error)) from None
    if len(table) < vertex.count:
        raise _truncated(vertex.count, len(table))
    return np.rec.fromarrays(table.T, dtype=vertex.properties)


def _to_cloud(vertices: NDArray[Any]) -> PointCloud:
    present = set(vertices.dtype.names or ())
    arrays = {}
    for attribute, spellings in _NAMES.items():
        names = next((names for names in map(str.split, spellings) if present.issuperset(names)), None)
        if names:
            arrays[attribute] = structured_to_unstructured(vertices[names])
    if "points" not in arrays:
        raise _malformed("the vertex element lacks x, y or z")
    reflectance = next((vertices[name] for name in ("reflectance", "refc") if name in present), None)
    return PointCloud(**arrays, reflectance=reflectance)


def write_ply(path: str | os.PathLike[str], cloud: PointCloud) -> None:
    """Write a cloud as binary PLY."""
    columns = {
        name: column
        for attribute, spellings in _NAMES.items()
        if (values := getattr(cloud, attribute)) is not None
        for name, column in zip(spellings[0].split(), values.T, strict=True)
    }
    if cloud.reflectance is not None:
        columns["reflectance"] = cloud.reflectance
    type_names = {code: name for name, code in reversed(_TYPES.items())}
    codes = {name: column.dtype.str[1:] for name, column in columns.items()}
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
    header += [f"property {type_names[code]} {name}" for name, code in codes.items()]
    records = np.rec.fromarrays(list(columns.values()), dtype=[(name, "<" + code) for name, code in codes.items()])
    Path(path).write_bytes("\n".join([*header, "end_header", ""]).encode() + records.tobytes())


def parse(file: Any) -> PointCloud:
    return parse_ply(file.content)
