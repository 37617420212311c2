"""The material and image files that a mesh names, and the only places that they are read from."""

import json
import os
import posixpath
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from gauge3d.errors import InputError
from gauge3d.formats.limits import MAX_BYTES, check_limit

_OPTIONS = re.compile(r"(-(?:[ost]|mm)(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3}|-[a-z]+\s+\S+)\s+")
_DARKEST_DEFAULT = 0.4  # The darkest grey, but for black, that exporters write as `Kd` beside an image.


class SideFiles:
    """What lies beside a model. This one has nothing, as for an upload."""

    def __init__(self) -> None:
        self.used: dict[str, bytes] = {}
        self._size = 0

    def read(self, name: str, beside: str = "") -> tuple[str, bytes]:
        """The place and content of a file that the file at `beside` names.

        Exporters write Windows paths, and absolute ones from their own machine, so the bare name is tried too.
        """
        written = name.strip('"').replace("\\", "/")
        for tried in (written, posixpath.basename(written)):
            place = posixpath.normpath(posixpath.join(posixpath.dirname(beside), tried))
            if place not in self.used and (content := self._load(place)) is not None:
                self.used[place] = content
            if place in self.used:
                return place, self.used[place]
        raise InputError(f"{name!r} {self._absence()}", "missing_side_file")

    def _charge(self, size: int) -> None:
        self._size += size
        check_limit(self._size, MAX_BYTES, "bytes of materials and images")

    def _load(self, place: str) -> bytes | None:
        return None

    def _absence(self) -> str:
        return "did not come with it (send a zip of the model and the files that it names)"


class Folder(SideFiles):
    """The files in and below a folder, but not those that links lead out to."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def _load(self, place: str) -> bytes | None:
        if place.startswith(("/", "../")):
            return None
        try:
            path = self._folder
            for part in place.split("/"):
                if not (path / part).exists():
                    part = match_case(part, (entry.name for entry in path.iterdir())) or part
                path /= part
            if not (path.is_file() and path.resolve().is_relative_to(self._folder.resolve())):
                return None
            self._charge(path.stat().st_size)
            return path.read_bytes()
        except InputError:
            raise
        except (OSError, ValueError):
            return None

    def _absence(self) -> str:
        return "cannot be read from its folder"


def match_case(name: str, names: Iterable[str]) -> str | None:
    """The one name that Windows and macOS would take for this one."""
    matches = [other for other in names if other.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else None


@dataclass
class Material:
    """The diffuse colour of a surface. `image` fetches the bytes of its image, and is only called if it is used."""

    name: str = ""
    color: tuple[float, ...] | None = None
    image: Callable[[], bytes] | None = None
    scale: tuple[float, float] = (1, 1)
    shift: tuple[float, float] = (0, 0)
    wrap: tuple[str, str] = ("repeat", "repeat")  # or "clamp" or "mirror", along u and v
    levels: bytes | None = None  # If it tints its image: what each of 256 values of red, green and blue becomes.


def image_file(files: SideFiles, name: str, beside: str = "") -> Callable[[], bytes]:
    return lambda: files.read(name, beside)[1]


def statement(line: bytes) -> tuple[str, str]:
    """The keyword of a line of OBJ or MTL, and the rest."""
    keyword, rest, *_ = [*line.split(None, 1), b"", b""]
    return os.fsdecode(keyword).lower(), os.fsdecode(rest.strip())


def read_materials(files: SideFiles, libraries: Iterable[str]) -> tuple[dict[str, Material], list[str]]:
    """The materials of an OBJ's `mtllib` statements, and why any file of them could not be had."""
    materials, failures = dict[str, Material](), []
    for library in dict.fromkeys(libraries):
        # A statement names several files, or one with spaces in its name.
        names = re.split(r"(?<=\.mtl)\s+|(?<=\.mtl\")\s+", library, flags=re.IGNORECASE)
        for name in filter(lambda name: name and not name.startswith("#"), names):
            try:
                materials |= _parse_mtl(files, *files.read(name))
            except InputError as error:
                failures.append(f"the material file {error}")
    return materials, failures


def _parse_mtl(files: SideFiles, place: str, content: bytes) -> dict[str, Material]:
    materials, material = {}, Material()
    for line in content.replace(BOM_UTF8, b"").splitlines():
        keyword, rest = statement(line)
        try:
            if keyword == "newmtl":
                material = materials[rest] = Material(rest)
            elif keyword == "kd" and not rest.startswith(("spectral", "xyz")):
                red, green, blue, *_ = [float(word) for word in rest.partition("#")[0].split()] * 3
                material.color = red, green, blue
            elif keyword == "map_kd" and rest:
                while option := _OPTIONS.match(rest):
                    flag, *words = option[1].split()
                    if flag == "-s":
                        material.scale = float(words[0]), float([*words, 1][1])
                    elif flag == "-o":
                        material.shift = float(words[0]), float([*words, 0][1])
                    elif flag == "-clamp" and words == ["on"]:
                        material.wrap = "clamp", "clamp"
                    rest = rest[option.end() :]
                material.image = image_file(files, re.sub(r"\s#\s.*", "", rest).strip(), place)
        except ValueError:
            raise InputError(f"{place!r} has the malformed line {line.decode(errors='replace')[:80]!r}") from None
    for material in materials.values():
        material.levels = _tint(material.color) if material.image and material.color else None
    return materials


def _tint(color: tuple[float, ...]) -> bytes | None:
    """MTL's specification multiplies an image by `Kd`.

    Exporters, however, write a default grey or black there, and show the image without it.
    """
    if len(set(color)) == 1 and not 0 < color[0] < _DARKEST_DEFAULT:
        return None
    return bytes(round(min(255, max(0, level * factor))) for factor in color for level in range(256))


def gltf_files(content: bytes) -> list[str]:
    """The buffers and images that a `.gltf` names. If it is damaged, that is reported when it is read."""
    try:
        document = json.loads(content)
        uris = [item.get("uri", "data:") for kind in ("buffers", "images") for item in document.get(kind, ())]
        return [unquote(uri) for uri in uris if not uri.startswith("data:")]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []


def ply_images(header: bytes) -> list[str]:
    """The images that a PLY header names, as MeshLab writes them."""
    names = re.findall(rb"(?i)[\r\n][ \t]*comment[ \t]+TextureFile[ \t]+([^\r\n]+)", header)
    return [os.fsdecode(name.strip()) for name in names]


def ply_cameras(header: bytes) -> list[str]:
    """The cameras in a PLY header, as MPEG's tools for Gaussian splats write them."""
    lines = re.findall(rb"(?i)[\r\n][ \t]*comment[ \t]+camera_position[ \t]+([^\r\n]+)", header)
    return [line.decode(errors="replace").strip() for line in lines]
