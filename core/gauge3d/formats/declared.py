"""Refuse a file whose header declares too much, before the rest of it is mapped, decompressed or hashed."""

import math
import re
from codecs import BOM_UTF8

from gauge3d.formats.limits import MAX_FACES, MAX_SPLATS, check_limit, check_points

_COUNT = rb"([0-9]{1,30})"
_POINTS = (
    rb"\s*ply\s.*?[\r\n][ \t]*element\s+vertex\s+" + _COUNT,
    rb"(?:\s++|#[^\r\n]*+)*+(?:VERSION|FIELDS|COLUMNS)\s.*?[\r\n]POINTS\s+" + _COUNT,
    rb"\s*(?:ST)?[CN]{0,2}OFF\s*" + _COUNT + rb"\s+[0-9]+\s",
)
_PLY_FACES = rb"\s*ply\s.*?[\r\n][ \t]*element\s+face\s+" + _COUNT
_PLY_SPLATS = _POINTS[0] + rb"\s.*?\s(?:rot_0|packed_rotation)\s"
_NPY_SHAPE = rb"\x93NUMPY.*?'shape': *\(([0-9, ]{1,100})\)"


def check_declared(head: bytes, name: str = "", size: int = 0) -> None:
    """`head` is the start of a file. Formats without a header also need its name and its size."""
    head = head.removeprefix(BOM_UTF8)
    check_limit(_declared_splats(head, name.lower(), size), MAX_SPLATS, "splats")
    check_points(max([1, *_declared_points(head, name.lower(), size)]))
    check_limit(_count_in_header(_PLY_FACES, head), MAX_FACES, "faces")


def _count_in_header(pattern: bytes, head: bytes) -> int:
    found = re.match(pattern, head.partition(b"end_header")[0], re.IGNORECASE | re.DOTALL)
    return int(found[1]) if found else 0


def _declared_splats(head: bytes, name: str, size: int) -> int:
    if head.startswith(b"NGSP"):
        return int.from_bytes(head[8:12], "little")
    if name.endswith(".splat"):
        return size // 32
    return _count_in_header(_PLY_SPLATS, head)


def _declared_points(head: bytes, name: str, size: int) -> list[int]:
    def whole(start: int, length: int) -> int:
        return int.from_bytes(head[start : start + length], "little")

    if head.startswith(b"LASF"):
        return [whole(247, 8) if whole(25, 1) >= 4 else whole(107, 4)]
    if shape := re.match(_NPY_SHAPE, head, re.DOTALL):
        sides = sorted(map(int, re.findall(rb"\d+", shape[1])))
        return [math.prod(sides[-2:] if len(sides) > 2 and sides[0] > 1 else sides[-1:])]
    if name.endswith(".bin"):
        return [size // (20 if name.endswith(".pcd.bin") else 16)]
    if size == 84 + 50 * whole(80, 4):
        return [3 * whole(80, 4)]  # An STL's triangles have three vertices each.
    return [_count_in_header(pattern, head) for pattern in _POINTS]
