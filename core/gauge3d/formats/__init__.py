"""Read clouds and meshes from files. A format's reader, and its library, are imported when it is first met."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from gauge3d.errors import blame
from gauge3d.formats.side_files import Folder

if TYPE_CHECKING:
    from gauge3d.geometry.base import Geometry


def read(path: str | os.PathLike[str]) -> "Geometry":
    """Read a file: a `Mesh` if it has faces, and otherwise a `PointCloud`.

    Anything wrong with it raises an `InputError` that names the file and the cause.
    """
    from gauge3d.formats.file import File, parse, read_bytes

    path = Path(path)
    with blame(path.name):
        return parse(File(read_bytes(path), path.name, Folder(path.parent)))
