"""The options that say what a file cannot say of itself. Imports no numerical code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gauge3d.errors import InputError, check_choice
from gauge3d.formats.names import KNOWN_NAMES, NAMES, find

GLTF_COLORS = ("linear", "srgb")
IMAGE_SIDES = 16, 16384  # The least and the most pixels on a side of a view.


@dataclass(frozen=True)
class MeshReading:
    """How to texture and dequantise one of the two meshes. The fields are as the options of the same names."""

    texture: Any = None
    position_bits: int | None = None
    uv_bits: int | None = None
    box: str | None = None
    vdmc: bool = False  # whether the preset of that name holds


@dataclass(frozen=True)
class Reading:
    """How to read files.

    Args:
        columns: the names of a table's columns, as `standard_columns` gives them.
        gltf_colors: whether a glTF's vertex colours are `linear` or `srgb`.
        reference: what holds for a mesh in that role; and `distorted` likewise.
    """

    columns: str | None = None
    gltf_colors: str | None = None
    reference: MeshReading = MeshReading()
    distorted: MeshReading = MeshReading()

    def __post_init__(self) -> None:
        if self.gltf_colors is not None:
            check_choice("gltf_colors", self.gltf_colors, GLTF_COLORS)

    @property
    def column_names(self) -> list[str]:
        return self.columns.split(",") if self.columns else []


def standard_numbers(option: str, given: Any, count: int) -> str:
    """So many numbers with spaces between them, from a list or from text. Bad ones raise `InputError`."""
    words = re.split(r"\s*,\s*|\s+", given.strip()) if isinstance(given, str) else given
    try:
        numbers = [float(word) for word in words]
    except (TypeError, ValueError, OverflowError):
        numbers = []
    if len(numbers) != count or not all(abs(number) < 1e30 for number in numbers):
        raise InputError(f"{option} must be {count} numbers parted by spaces, not {given!r:.200}", "invalid_option")
    return " ".join(repr(number).removesuffix(".0") for number in numbers)


def standard_box(given: Any) -> str | None:
    if given is None:
        return None
    box = standard_numbers("box", given, 6)
    corners = [float(word) for word in box.split()]
    if corners[:3] == corners[3:] or any(corners[axis] > corners[axis + 3] for axis in range(3)):
        raise InputError(f"box must be the least x, y and z and then the greatest, not {box!r}", "invalid_option")
    return box


def standard_size(given: Any) -> str | None:
    """An image's width and height as `WxH`, from such text or from a pair. A bad one raises `InputError`."""
    if given is None:
        return None
    text, (least, most) = "x".join(map(str, given)) if isinstance(given, list | tuple) else str(given), IMAGE_SIDES
    sides = re.fullmatch(r"\s*([0-9]{1,5})\s*[xX]\s*([0-9]{1,5})\s*", text)
    if not (sides and all(least <= int(side) <= most for side in sides.groups())):
        cause = f"a width and a height from {least} to {most}, such as 1920x1080"
        raise InputError(f"image_size must be {cause}, not {given!r:.200}", "invalid_option")
    return f"{int(sides[1])}x{int(sides[2])}"


def standard_columns(given: str | Sequence[str] | None) -> str | None:
    """Names in lower case with commas between them, from a list or from text. Bad ones raise `InputError`."""
    if given is None:
        return None
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    names = [name or "_" for name in re.split(r"\s*,\s*|\s+", text.strip().lower())]
    used = [name for spellings in NAMES.values() for name in find(names, spellings)]
    if not find(names, NAMES["points"]):
        cause = "x, y and z must be among them"
    elif twice := [name for name in used if names.count(name) > 1]:
        cause = f"{twice[0]!r} is there twice"
    elif unused := [name for name in names if name in KNOWN_NAMES and name not in used]:
        cause = f"{unused[0]!r} is not one of a whole set, such as r,g,b or nx,ny,nz, or repeats an attribute"
    else:
        return ",".join(names)
    raise InputError(f"columns must be names such as x,y,z,_,r,g,b, but in {text[:200]!r} {cause}", "invalid_option")
