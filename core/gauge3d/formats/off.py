"""Geomview's OFF, in text, with its C, N and ST variants."""

import re

from gauge3d.formats.file import File
from gauge3d.formats.limits import check_held, check_points, malformed, truncated, unsupported
from gauge3d.formats.polygons import FACE_COLORS, runs, triangulate
from gauge3d.formats.text import split_lines
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

# ModelNet's files have the counts straight after the keyword.
_KEYWORD = re.compile(rb"(?i)(ST)?(C?)(N?)(C?)OFF([^#]*)")


def parse(file: File) -> Geometry:
    lines = split_lines(file.content)
    keyword = _KEYWORD.match(lines.text(0)) if len(lines) else None
    if keyword is None or b"BINARY" in keyword[5].upper():
        raise unsupported("of the kinds of OFF, only text with three coordinates is read")
    counts, lines = keyword[5].split(), lines[1:]
    if not counts:
        if len(lines) == 0:
            raise truncated("the OFF header has no counts")
        counts, lines = lines.text(0).partition(b"#")[0].split(), lines[1:]
    if not re.fullmatch(rb"\d{1,18} \d{1,18}( \d{1,18})?", b" ".join(counts)):
        raise malformed("the OFF header lacks the numbers of vertices and faces")
    count, polygons = int(counts[0]), int(counts[1])
    check_held(count, len(lines))
    check_held(polygons, len(lines) - count, "faces")
    check_points(count)
    rest, edges = lines[count + polygons :], int([*counts, 0][2])
    if len(rest) != edges:  # Some programs list the edges too, and those are shorter than any face.
        (rest[rest.widths > 3] if edges else rest).require_none()
    vertices, faces = lines[:count], lines[count : count + polygons]
    after = 6 if keyword[3] else 3
    points, normals = vertices.columns(0, 3), vertices.columns(3, 6) if keyword[3] else None
    colors = vertices.columns(after, after + 3) if keyword[2] or keyword[4] else None
    vertices.require_end(vertices.first + vertices.widths[0], exactly=True)
    if polygons == 0:
        return PointCloud(points, colors, normals)
    sizes = faces.integers(faces.first)
    faces.require(sizes >= 0, "has a negative number of corners")
    faces.require_end(faces.first + 1 + sizes)
    corners = faces.integers(runs(faces.first + 1, sizes))
    note = FACE_COLORS if colors is None and (faces.widths >= sizes + 4).any() else None
    triangles = triangulate(points, sizes, corners).from_corners(corners)
    return Mesh(points, triangles, colors, None, normals, polygons, note)
