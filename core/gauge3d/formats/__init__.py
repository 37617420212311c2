"""Read clouds and meshes from files. A format's reader, and its library, are imported when it is first met."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gauge3d.errors import blame
from gauge3d.formats import forks  # noqa: F401  (It must be imported before any fork.)
from gauge3d.formats.reading import Reading, standard_columns
from gauge3d.formats.side_files import Folder

if TYPE_CHECKING:
    from gauge3d.geometry.base import Geometry


def read(
    path: str | os.PathLike[str], *, columns: str | Sequence[str] | None = None, gltf_colors: str | None = None
) -> "Geometry":
    """Read a file: a `Mesh` if it has faces, and otherwise a `PointCloud`.

    `columns` and `gltf_colors` are the scoring options of those names. Anything wrong with the file raises an
    `InputError` that names it and the cause.
    """
    from gauge3d.formats.file import File, parse, read_bytes

    path, reading = Path(path), Reading(standard_columns(columns), gltf_colors)
    with blame(path.name):
        return parse(File(read_bytes(path), path.name, Folder(path.parent), reading))
