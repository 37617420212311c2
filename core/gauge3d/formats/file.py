"""A file's bytes, and the choice of the reader for them."""

import mmap
import re
from codecs import BOM_UTF8
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats import compression
from gauge3d.formats.bundle import bundle_folder
from gauge3d.formats.declared import check_declared
from gauge3d.formats.limits import MAX_BYTES, check_limit, unreadable, unsupported
from gauge3d.formats.reading import Reading
from gauge3d.formats.side_files import SideFiles
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.colors import BULK
from gauge3d.geometry.mesh import Mesh
from gauge3d.notes import Note

_HEAD = 1 << 16
_MAPPED_FROM = 1 << 20  # Mapping a larger file spares a copy that would take as long as parsing it.
_MARKERS = 256  # The most vertices that are taken for the markers in a cloud, such as its cameras.
_COMMENTS = rb"(?:\s++|#[^\r\n]*+)*+"
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]|\0[^\0]")
# The modules of this package that read, and how their files begin.
_SIGNATURES = {
    "ply": rb"(?i)\s*ply\s",
    "las": rb"LASF",
    "draco": rb"DRACO",
    "splats.spz": rb"NGSP",
    "splats.sog": rb'(?s)\s*\{(?=.*?"means"\s*:\s*\{)(?=.*?"(codebook|mins)"\s*:)',
    "gltf": rb'glTF|\s*\{(?s:.*?)"(asset|accessors|buffers|bufferViews|meshes|nodes|scenes)"\s*:',
    "arrays": rb"\x93NUMPY",
    "archive": rb"PK(\x03\x04|\x05\x06)",
    "pcd": rb"(?i)" + _COMMENTS + rb"(VERSION|FIELDS|COLUMNS)[ \t][^\r\n]*[\r\n]" + _COMMENTS + rb"(FIELDS|SIZE)\s",
}
# A table's title may begin with "solid" or "off" too, so these patterns also check what follows that word.
_TEXT_SIGNATURES = {
    "stl": rb"(?i)\s*solid\b(?=(?s:.*?)(facet\s+normal|endsolid))",
    "off": rb"(?i)" + _COMMENTS + rb"(ST)?[CN]{0,2}4?n?OFF" + _COMMENTS + rb"(\d|BINARY|\Z)",
    "obj": _COMMENTS + rb"(v[tn]?|[fogs]|mtllib|usemtl)\s(?:(?<=v\s)|(?=(?s:.*?)[\r\n][ \t]*+v\s))",
}
_IMPOSTORS = {
    rb"(?i)\s*<(!doctype\s+html|html|head|body)": "this is an HTML page, not a model: its download probably failed",
    rb"version https://git-lfs": "this is a Git LFS pointer, not a model: fetch the file with `git lfs pull`",
    rb"\s*<(\?xml|Error)": "this is XML, perhaps a server's error message, and not a format that is read",
    rb"\s*\{\s*\"": "this is JSON, but not a glTF scene",
    rb"(\xff\xfe|\xfe\xff\0)[\t-~]\0": "this text is UTF-16: save it as UTF-8",
}
_SIGNED_SUFFIXES = (
    ".spz",
    ".sog",
    ".ply",
    ".pcd",
    ".las",
    ".laz",
    ".drc",
    ".glb",
    ".gltf",
    ".npy",
    ".npz",
    ".zip",
    ".off",
)
FORMATS = "PLY, PCD, LAS, LAZ, Draco, XYZ, PTS, CSV, KITTI .bin, NumPy, OBJ, OFF, STL, glTF, SPZ, SOG and .splat"


@dataclass(frozen=True)
class File:
    content: NDArray[np.uint8]
    name: str
    side_files: SideFiles = field(default_factory=SideFiles)
    reading: Reading = field(default_factory=Reading)
    bare: bool = False  # whether a mesh's images are named elsewhere; see `named_textures`

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def is_text(self) -> bool:
        return not _CONTROL.search(self.head(4096))

    def head(self, size: int = _HEAD) -> bytes:
        return self.content[:size].tobytes()


def release_pages(content: NDArray[np.uint8]) -> None:
    """Stop the parts of a mapped file that have been read from counting as this process's memory."""
    owner: object = content
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def read_bytes(path: Path, name: str | None = None) -> NDArray[np.uint8]:
    """`name` is the file's own, if it is stored under another. A folder of `folders` is read as a zip."""
    if (folder := bundle_folder(path)) is not None:
        return np.frombuffer(folder, np.uint8)
    try:
        if path.is_file():
            size = path.stat().st_size
            check_limit(size, MAX_BYTES, "bytes")
            if size < _MAPPED_FROM:
                return np.fromfile(path, np.uint8)
            with path.open("rb") as file:
                check_declared(file.read(_HEAD), name or path.name, size)
                return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        content = bytearray()
        with path.open("rb") as pipe:
            while piece := pipe.read(1 << 24):
                if not content and len(piece) >= _MAPPED_FROM:
                    check_declared(piece[:_HEAD])
                content += piece
                check_limit(len(content), MAX_BYTES, "bytes or more")
        return np.frombuffer(content, np.uint8)
    except OSError as error:
        raise unreadable(error) from None


def parse(file: File) -> Geometry:
    file = replace(file, name=compression.plain_name(file.name))
    if compression.is_compressed(file.head(4)):
        file = replace(file, content=np.frombuffer(compression.decompress(file.content.data), np.uint8))
    if marks := re.match(rb"(%b)+" % BOM_UTF8, file.head(64)):
        file = replace(file, content=file.content[marks.end() :])
    with np.errstate(all="ignore"):  # Files hold NaN and overflowing numbers; the readers check what they cast.
        geometry: Geometry = import_module(f"gauge3d.formats.{_reader_for(file)}").parse(file)
    return geometry.add_notes(_unused_vertices(geometry) if isinstance(geometry, Mesh) else None)


def _unused_vertices(mesh: Mesh) -> Note | None:
    """A note if faces use under half of the vertices. One stray face must not make a mesh of a cloud."""
    is_used = np.zeros(len(mesh), np.bool_)
    for corners in mesh.faces.T:  # The first corners are usually enough.
        is_used[corners] = True
        if 2 * (used := np.count_nonzero(is_used)) >= len(mesh):
            return None
    if used <= _MARKERS < len(mesh) and used < (1 - BULK) * len(mesh):
        raise unsupported(
            f"its faces use only {used:,} of its {len(mesh):,} vertices, so it could be a cloud with markers: "
            "remove the faces, or the other vertices"
        )
    detail = f"left out {len(mesh) - used:,} of {len(mesh):,} vertices, which no face uses"
    return Note(code="left_out", detail=detail)


def _reader_for(file: File) -> str:
    head = file.head()
    if len(file.content) == len(head) and not head.strip():
        raise InputError("the file is empty", "empty_file")
    if (
        len(head) >= 84
        and len(file.content) == 84 + 50 * int.from_bytes(head[80:84], "little")
        and file.suffix != ".bin"
    ):
        return "stl"
    for reader, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return reader
    is_text, is_splat = file.is_text, file.suffix == ".splat"  # Its first bytes are a number's, and may be any.
    for signature, cause in _IMPOSTORS.items():
        if (is_text or not is_splat) and re.match(signature, head):
            raise unsupported(cause)
    if is_splat:
        return "splats.headless"
    for reader, signature in _TEXT_SIGNATURES.items():
        if (is_text or file.suffix == f".{reader}") and re.match(signature, head):
            return reader
    if file.suffix in _SIGNED_SUFFIXES and not (is_text and re.match(rb"\s*[-+.\d]+[\s,;]+[-+.\d]", head)):
        raise unsupported(f"not a {file.suffix[1:].upper()} file: it begins with {head[:16]!r}")
    if file.suffix in (".stl", ".obj"):
        return file.suffix[1:]
    if file.suffix == ".bin":
        return "kitti"
    if is_text and file.suffix != ".off":
        return "table"
    raise unsupported(f"not in a format that is read; those are {FORMATS}")
