"""The ways to name an input."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from gauge3d.geometry.base import Geometry


@dataclass(frozen=True)
class NamedFile:
    """A file that results and errors call `name`. A known `sha256` saves hashing it again."""

    path: Path
    name: str
    sha256: str | None = None


@dataclass(frozen=True)
class Textured:
    """A mesh with texture coordinates, and an image file that takes the place of any that it names."""

    mesh: "str | PathLike[str] | NamedFile | Geometry | ArrayLike"
    image: "str | PathLike[str] | NamedFile"


# A bare array or tensor holds the (n, 3) points of a cloud.
Source: TypeAlias = "str | PathLike[str] | NamedFile | Textured | Geometry | ArrayLike"


def textured(source: Source, image: "str | PathLike[str] | NamedFile | None") -> Source:
    """The source with this image, unless there is none, or the source has been given its own."""
    return source if image is None or isinstance(source, Textured) else Textured(source, image)
