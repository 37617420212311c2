"""Pack a mesh with the files that it names, so that a server reads the same as this machine."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from gauge3d.errors import InputError, blame
from gauge3d.formats import compression
from gauge3d.formats.folders import members_of
from gauge3d.formats.limits import MAX_BYTES, MAX_HEADER, check_limit, unreadable
from gauge3d.formats.loose import is_image
from gauge3d.formats.side_files import Folder, gltf_files, image_file, ply_images, read_materials, statement

_LIBRARY = re.compile(rb"mtllib[ \t][^\r\n]*")


def bundle(path: Path) -> bytes | None:
    """A zip of an OBJ, PLY or `.gltf` with the files that it names, the same for the same files.

    Likewise for the inputs of `folders`. None for any other file, and for one that names nothing that is there: send
    those as they are, and what is wrong with them is reported when they are read.
    """
    suffix = Path(compression.plain_name(path.name)).suffix.lower()
    files = Folder(path.parent)
    if (folder := bundle_folder(path)) is not None:
        return folder
    try:
        if suffix not in (".obj", ".ply", ".gltf") or not path.is_file() or path.stat().st_size > MAX_BYTES:
            return None
        with path.open("rb") as file:
            content = file.read(MAX_HEADER if suffix == ".ply" else -1)
        if compression.is_compressed(content):
            unpack = compression.decompress_head if suffix == ".ply" else compression.decompress
            content = bytes(unpack(memoryview(path.read_bytes())))
        if suffix == ".ply":
            images = [image_file(files, name) for name in ply_images(content.partition(b"end_header")[0])]
        elif suffix == ".gltf":
            images = [image_file(files, name) for name in gltf_files(content)]
        else:
            materials, _ = read_materials(files, (statement(line)[1] for line in _LIBRARY.findall(content)))
            images = [material.image for material in materials.values() if material.image]
        for fetch in images:
            with suppress(InputError):
                fetch()
        if not files.used:
            return None
        members = files.used | {path.name: path.read_bytes()}
    except (OSError, InputError):
        return None
    return _zipped(members)


def bundle_folder(path: Path) -> bytes | None:
    """A zip of a SOG scene's files or of COLMAP's cameras, or None if the path names neither."""
    try:
        members = members_of(path)
    except OSError:
        return None
    return _zipped(members) if members else None


def bundle_with_image(path: Path, image: Path) -> bytes:
    """A zip of a mesh and the image that is named beside it, which its name in the zip marks as such."""
    with blame(f"the texture {image.name}"):
        try:
            check_limit(image.stat().st_size, MAX_BYTES, "bytes")
            content = image.read_bytes()
        except OSError as error:
            raise unreadable(error) from None
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    return _zipped(
        {path.name: path.read_bytes(), path.name + (image.suffix if is_image(image.name) else ".png"): content}
    )


def _zipped(members: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(members):
            info = zipfile.ZipInfo(name.encode(errors="replace").decode())  # Dated 1980, and stored uncompressed.
            info.create_system = 0
            archive.writestr(info, members[name])
    return packed.getvalue()
