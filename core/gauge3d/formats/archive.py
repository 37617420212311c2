"""Zip files: NumPy's .npz, or one model with its materials and images."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import blame
from gauge3d.formats import arrays
from gauge3d.formats import file as files
from gauge3d.formats.compression import plain_name
from gauge3d.formats.declared import check_declared
from gauge3d.formats.folders import SOG_META
from gauge3d.formats.images import decode_image
from gauge3d.formats.limits import MAX_BYTES, MAX_HEADER, check_limit, malformed, truncated, unsupported
from gauge3d.formats.loose import is_image, stem
from gauge3d.formats.named_textures import with_images
from gauge3d.formats.side_files import SideFiles, match_case
from gauge3d.geometry.base import Geometry

_MODELS = (
    ".obj",
    ".ply",
    ".off",
    ".stl",
    ".glb",
    ".gltf",
    ".drc",
    ".pcd",
    ".las",
    ".laz",
    ".xyz",
    ".pts",
    ".npy",
    ".npz",
    ".spz",
    ".splat",
)
_TABLES = (".csv", ".txt", ".asc", ".bin")


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        raise malformed(f"the zip is damaged: {error}") from None


class Members(SideFiles):
    def __init__(self, content: NDArray[np.uint8]) -> None:
        super().__init__()
        if b"PK\x05\x06" not in content[-(1 << 17) :].tobytes():
            raise truncated("the zip ends before its list of files")
        with _damage():
            self._zip = zipfile.ZipFile(io.BytesIO(content.data))
        named = ((info.filename.replace("\\", "/"), info) for info in self._zip.infolist())
        # macOS adds a hidden twin for each file.
        self.members = {
            posixpath.normpath(name): info for name, info in named if posixpath.basename(name)[:1] not in ("", ".")
        }
        check_limit(sum(info.file_size for info in self.members.values()), MAX_BYTES, "bytes once decompressed")
        self.folder = ""

    def content(self, name: str) -> NDArray[np.uint8]:
        """The bytes of a model, or of an array."""
        if (size := self.members[name].file_size) > MAX_HEADER:
            check_declared(self._extract(name, MAX_HEADER), name, size)
        return np.frombuffer(self._extract(name), np.uint8)

    def _extract(self, name: str, most: int = MAX_BYTES) -> bytes:
        info = self.members[name]
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unsupported(f"{name!r} is encrypted, or compressed by a method other than deflate")
        with _damage(), self._zip.open(info) as member:
            return member.read(min(info.file_size, most))

    def _load(self, place: str) -> bytes | None:
        place = posixpath.normpath(posixpath.join(self.folder, place))
        name = place if place in self.members else match_case(place, self.members)
        return None if name is None else self._extract(name)

    def _absence(self) -> str:
        return "is not in the zip"


def parse(file: files.File) -> Geometry:
    archive = Members(file.content)
    names = list(archive.members)
    if names and all(name.endswith(".npy") for name in names):
        return arrays.parse_several({name[:-4].lower(): partial(archive.content, name) for name in names}, file.reading)
    if isinstance(file.side_files, Members):
        raise unsupported("a zip within a zip is not read")
    models = [name for name in names if plain_name(name).lower().endswith(_MODELS)]
    models = models or [name for name in names if posixpath.basename(name) == SOG_META]
    models = models or [name for name in names if plain_name(name).lower().endswith(_TABLES)]
    if len(models) != 1:
        raise unsupported(f"a zip must hold one model, but this has {', '.join(models)[:200] or 'none'}")
    archive.folder = posixpath.dirname(models[0])
    # An image such as decode.drc.jpg, with the model's whole name, takes the place of any that the model names.
    image = next((name for name in names if is_image(name) and stem(name) == models[0]), None)
    with blame(models[0]):
        bare = file.bare or image is not None
        geometry = files.parse(files.File(archive.content(models[0]), models[0], archive, file.reading, bare))
        if image is None or file.bare:
            return geometry
        with blame("its texture"):
            pixels = decode_image(archive.content(image).tobytes())
        return with_images(geometry, [pixels])
