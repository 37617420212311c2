"""The ways to name an input."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from gauge3d.geometry.base import Geometry


@dataclass(frozen=True)
class NamedFile:
    """A file that results and errors call `name`. A known `sha256` saves hashing it again."""

    path: Path
    name: str
    sha256: str | None = None


Source: TypeAlias = "str | PathLike[str] | NamedFile | Geometry"
