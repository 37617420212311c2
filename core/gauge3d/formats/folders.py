"""The inputs that are several files in a folder: a SOG scene, and COLMAP's cameras. Imports no numerical code.

Each is named by its folder or by its main file, and is read and sent as a zip, so that one hash covers all of it.
"""

import json
from contextlib import suppress
from os.path import isfile
from pathlib import Path

from gauge3d.errors import InputError
from gauge3d.formats.limits import MAX_HEADER
from gauge3d.formats.side_files import Folder

SOG_META = "meta.json"
COLMAP_FILES = ("cameras.bin", "images.bin"), ("cameras.txt", "images.txt")


def is_input(path: str | Path) -> bool:
    """Whether this is a file, or a folder that stands for one. Unlike Path's tests, it takes a name of any length."""
    marks = [(SOG_META,), *COLMAP_FILES]
    return isfile(path) or any(all(isfile(Path(path, name)) for name in names) for names in marks)  # noqa: PTH113


def members_of(path: Path) -> dict[str, bytes] | None:
    """The files that belong together, or None if the path names no such input."""
    is_folder = path.is_dir()
    folder = path if is_folder else path.parent
    files = Folder(folder)
    if (is_folder or path.name == SOG_META) and (meta := folder / SOG_META).is_file():
        if meta.stat().st_size > MAX_HEADER:
            return None
        for name in _sog_images(files.read(SOG_META)[1]):
            with suppress(InputError):  # The reader reports it.
                files.read(name)
        return files.used
    for names in COLMAP_FILES:
        if (is_folder or path.name in names) and all((folder / name).is_file() for name in names):
            return dict(map(files.read, names))
    return None


def _sog_images(meta: bytes) -> list[str]:
    try:
        entries = [entry for entry in json.loads(meta).values() if isinstance(entry, dict)]
        return [str(name) for entry in entries for name in entry.get("files", ())]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []
