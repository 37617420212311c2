"""Wavefront OBJ, with the diffuse colours and images of its materials."""

import re
from codecs import BOM_UTF8

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import check_points
from gauge3d.formats.named_textures import blank_texture
from gauge3d.formats.polygons import runs, triangulate
from gauge3d.formats.side_files import Material, read_materials, statement
from gauge3d.formats.text import Lines, split_lines
from gauge3d.formats.textures import build_texture
from gauge3d.formats.tokeniser import JOINED, NUMBER, WORD
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh, Texture
from gauge3d.notes import Note

_CONTINUATION = re.compile(rb"(#[^\r\n]*)|\\(?<=[ \t]\\)(?:\r\n|\r|\n)")  # A comment ends with its line.


def parse(file: File) -> Geometry:
    content = file.content
    if (content == ord("\\")).any():
        content = np.frombuffer(_CONTINUATION.sub(lambda found: found[1] or b" ", content.data), np.uint8)
    if content.max(initial=0) >= 0x80:  # Files that were joined keep their byte-order marks.
        content = np.frombuffer(content.tobytes().replace(BOM_UTF8, b""), np.uint8)
    lines = split_lines(content, delimiter=b"/")
    is_ascii = lines.values[lines.first].astype(np.int64) & 0x808080808080 == 0
    lines.require((lines.kinds[lines.first] == WORD) & is_ascii, "does not begin with an OBJ keyword")
    vertices, faces, directions = (lines[lines.begin_with(keyword)] for keyword in ("v", "f", "vn"))
    check_points(len(vertices))
    points, colors = vertices.columns(1, 4), None
    if vertices.widths.max() >= 7:
        vertices.require(vertices.widths >= 7, "has no colour, but other vertices have")
        colors = vertices.columns(4, 7)
    one_each = len(directions) == len(vertices) and directions.widths.min() >= 4
    normals = directions.columns(1, 4) if one_each else None
    if len(faces) == 0:
        return PointCloud(points, colors, normals)
    if faces.end[-1] == len(lines.values):
        faces[-1:].require_end(faces.first[-1:] + 4)
    tokens = runs(faces.first + 1, faces.widths - 1)
    tokens = tokens[lines.kinds[tokens] < JOINED]
    sizes = np.diff(np.searchsorted(tokens, faces.end), prepend=0)
    owners = np.repeat(np.arange(len(faces)), sizes)
    corners = _resolve(faces, tokens, owners, vertices, "a vertex")
    if normals is not None:  # They are the vertices' own only if the faces pair them so.
        given = _attached(faces, tokens, owners, 2)
        paired = given.all() and np.array_equal(lines.values[tokens + 2], lines.values[tokens])
        normals = normals if paired or not given.any() else None
    triangles = triangulate(points, sizes, corners)
    texture, note, remark = None, None, None
    if (libraries := _arguments(lines[lines.begin_with("mtllib")])) or file.bare:
        uvs = _coordinates(lines[lines.begin_with("vt")], faces, tokens, owners)
        if uvs is not None:
            places, uvs = triangles.from_polygons(faces.first), triangles.from_corners(uvs)
            texture, note, remark = _texture(file, libraries, lines, places, uvs, colors is not None)
    return Mesh(points, triangles.from_corners(corners), colors, texture, normals, len(faces), note).add_notes(remark)


def _arguments(lines: Lines) -> list[str]:
    return [statement(lines.text(line))[1] for line in range(len(lines))]


def _attached(faces: Lines, tokens: NDArray[np.int64], owners: NDArray[np.int64], place: int) -> NDArray[np.bool_]:
    """Which corners have a number after their first or second slash."""
    after = faces.kinds.take(tokens + place, mode="clip") == JOINED | NUMBER
    joined = faces.kinds.take(tokens + 1, mode="clip") >= JOINED
    return np.asarray(after & joined & (tokens + place < faces.end[owners]))


def _resolve(
    faces: Lines, tokens: NDArray[np.int64], owners: NDArray[np.int64], targets: Lines, what: str
) -> NDArray[np.int64]:
    """Numbers from 0. The file's count from 1, or back from the face's own line."""
    numbers = faces.integers(tokens) - 1
    if numbers.min(initial=0) < 0:
        numbers = np.where(numbers < -1, numbers + 1 + np.searchsorted(targets.first, tokens), numbers)
    if (bad := (numbers < 0) | (numbers >= len(targets))).any():
        raise faces.refusal(owners[bad.argmax()], f"names {what} that is not among the file's {len(targets):,}")
    return numbers


def _coordinates(
    listed: Lines, faces: Lines, tokens: NDArray[np.int64], owners: NDArray[np.int64]
) -> NDArray[np.float32] | None:
    """The texture coordinates of each corner, NaN where it has none."""
    given = _attached(faces, tokens, owners, 1)
    if len(listed) == 0 or not given.any():
        return None
    pairs = np.zeros((len(listed), 2), np.float32)
    pairs[:, :1] = listed.columns(1, 2)
    pairs[listed.widths > 2, 1:] = listed[listed.widths > 2].columns(2, 3)
    uvs = np.full((len(tokens), 2), np.nan, np.float32)
    uvs[given] = pairs[_resolve(faces, tokens[given] + 1, owners[given], listed, "a texture coordinate")]
    return uvs


def _texture(
    file: File, libraries: list[str], lines: Lines, places: NDArray[np.int64], uvs: NDArray[np.float32], colored: bool
) -> tuple[Texture | None, str | None, Note | None]:
    """The texture or why there is none, and a note. `places` are the tokens at which the triangles' lines begin."""
    known, failures = read_materials(file.side_files, libraries)
    switches = lines[lines.begin_with("usemtl")]
    names, switch_of = _arguments(switches), np.searchsorted(switches.first, places)
    if file.bare:  # Materials count in the order of their file, and then in that of their use.
        numbers = {name: number for number, name in enumerate(dict.fromkeys([*known, *names]))}
        return blank_texture(uvs, np.array([0, *map(numbers.get, names)])[switch_of]), None, None
    if failures:
        return None, failures[0], None
    materials: list[Material] = list(known.values())
    numbers = {name: number for number, name in enumerate(known)}
    only = 0 if len(known) == 1 else -1  # Some scanners' files leave out `usemtl`.
    choices = np.array([only, *(numbers.get(name, only) for name in names)])
    if any(material.image for material in materials):
        lost = (choices[switch_of] < 0) & (switch_of > 0) & np.isfinite(uvs[:, 0, 0])
        if lost.any():
            return None, f"the material {names[switch_of[lost.argmax()] - 1]!r} is not in its material file", None
    used = [materials[number] for number in np.unique(choices).tolist() if number >= 0]
    texture, absence = build_texture(materials, choices[switch_of], uvs, colored)
    return texture, absence, _kd_note(used) if texture else None


def _kd_note(materials: list[Material]) -> Note | None:
    """Programs differ on a `Kd` beside an image, so say what was done with the first that matters."""
    for material in sorted(materials, key=lambda material: material.levels is None):
        if material.image and material.color not in (None, (1, 1, 1)):
            kd = f"Kd {' '.join(f'{value:g}' for value in material.color or ())} of {material.name!r}"
            done = "multiplies its image" if material.levels else "is taken for an exporter's default, and ignored"
            return Note(code="material_tint", detail=f"{kd} {done}")
    return None
