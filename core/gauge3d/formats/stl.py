"""STL, binary and ASCII. Each triangle has three vertices of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import check_held, check_points, malformed, truncated
from gauge3d.formats.text import split_lines
from gauge3d.geometry.mesh import Mesh

_HEADER, _TRIANGLE = 84, 50


def parse(file: File) -> Mesh:
    is_text = file.head(256).lstrip().lower().startswith(b"solid") and file.is_text
    points = _read_text(file.content) if is_text else _read_binary(file.content)
    return Mesh(points, np.arange(len(points), dtype=np.int32).reshape(-1, 3))


def _read_binary(content: NDArray[np.uint8]) -> NDArray[Any]:
    if len(content) < _HEADER:
        raise truncated("the STL header is incomplete")
    count, held = int(content[80:_HEADER].view("<u4")[0]), (len(content) - _HEADER) // _TRIANGLE
    check_held(count, held, "triangles")
    if held > count:
        raise malformed(f"the STL header says {count:,} triangles but the file holds {held:,}")
    check_points(3 * count)
    return np.ndarray(count, "V36", content, _HEADER + 12, (_TRIANGLE,)).copy().view("<f4").reshape(-1, 3)


def _read_text(content: NDArray[np.uint8]) -> NDArray[Any]:
    lines = split_lines(content)
    if not lines.text(-1).lower().replace(b" ", b"").startswith(b"endsolid"):
        raise truncated("the STL text does not end with endsolid")
    is_vertex, ends = lines.begin_with("vertex"), lines.begin_with("endloop")
    vertices = lines[is_vertex]
    check_points(len(vertices))
    before = np.cumsum(is_vertex)[ends]
    lines[ends].require(np.diff(before, prepend=0) == 3, "ends a facet that does not have three vertices")
    if len(vertices) != 3 * len(before):
        raise malformed("the last STL facet has no endloop")
    return vertices.columns(1, 4)
