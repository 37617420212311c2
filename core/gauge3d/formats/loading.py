"""Turn sources into clouds and meshes, reading and hashing files beside the computation."""

import hashlib
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice, starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.threads import in_background, thread_count
from gauge3d.errors import InputError, blame
from gauge3d.formats.dequantising import restored
from gauge3d.formats.file import File, parse, read_bytes, release_pages
from gauge3d.formats.images import decode_image
from gauge3d.formats.named_textures import with_images
from gauge3d.formats.reading import Reading
from gauge3d.formats.side_files import Folder, SideFiles
from gauge3d.formats.source import NamedFile, Source, Textured, textured
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.notes import Note

_MAX_AHEAD = 4
_HASHED_AT_ONCE = 1 << 27


class Input:
    """One source, which starts to load at once."""

    def __init__(self, source: Source, role: str, reading: Reading | None = None) -> None:
        self._reading = reading or Reading()
        self.notes: list[Note] = []  # The geometry's, with this source's name, once it is taken.
        self._hashing: Future[str] | None = None
        self._facts: dict[str, Any] = {"points": None}
        self._loading: Future[Geometry] | Geometry | None
        self._image: Future[tuple[NDArray[np.uint8], dict[str, str]]] | None = None
        side_files = SideFiles()
        self._meshes = self._reading.reference if role == "reference" else self._reading.distorted
        if isinstance(source := textured(source, self._meshes.texture), Textured):
            self._image, source = in_background(_read_image, source.image), source.mesh
        if isinstance(source, str | os.PathLike):
            side_files = Folder(Path(source).parent)
            source = NamedFile(Path(source), Path(source).name)
        if isinstance(source, NamedFile):
            self.name, self._sha256 = source.name, source.sha256
            self._loading = in_background(self._read, source.path, side_files)
        elif isinstance(source, Geometry):
            self.name, self._sha256, self._loading = role, None, source
        elif hasattr(source, "__array__") or isinstance(source, list | tuple):
            self.name, self._sha256, self._loading = role, None, _copy_points(source)
        else:
            raise InputError(f"{role} must be a path, an array, a PointCloud or a Mesh, not {type(source).__name__}")
        self.is_file = isinstance(source, NamedFile)

    def _read(self, path: Path, side_files: SideFiles) -> Geometry:
        content = read_bytes(path, self.name)
        if self._sha256 is None:
            self._hashing = in_background(_hash, content)
        return parse(File(content, self.name, side_files, self._reading, bare=self._image is not None))

    def take(self) -> Geometry:
        """Wait for the geometry and hand it over, keeping only its description."""
        loading, self._loading = self._loading, None
        assert loading is not None
        with blame(self.name):
            geometry = loading.result() if isinstance(loading, Future) else loading
            if self._image:
                (image, self._facts["texture"]), self._image = self._image.result(), None
                geometry = with_images(geometry, [image])
            geometry = restored(geometry, self._meshes)
        self._facts |= geometry.counts()
        if geometry.dropped:
            self._facts["dropped"] = geometry.dropped
        if geometry.color_note:
            self._facts["color_note"] = geometry.color_note
        for note in geometry.notes():
            self.add_note(note)
        return geometry

    def add_note(self, note: Note) -> None:
        self.notes.append(Note(code=note["code"], detail=f"{self.name}: {note['detail']}"))

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "sha256": self._hashing.result() if self._hashing else self._sha256, **self._facts}


def _hash(content: NDArray[np.uint8]) -> str:
    """A very large file is not all kept in memory for this, beside the geometry that is read from it."""
    digest = hashlib.sha256()
    for start in range(0, len(content), _HASHED_AT_ONCE):
        if start:
            release_pages(content)
        digest.update(content[start : start + _HASHED_AT_ONCE].data)
    return digest.hexdigest()


def _copy_points(points: Any) -> "Future[Geometry]":
    """At once, since the caller may reuse the array. As with a file, a fault is raised when the cloud is taken."""
    cloud: Future[Geometry] = Future()
    try:
        cloud.set_result(PointCloud(points))
    except InputError as error:
        cloud.set_exception(error)
    return cloud


def _read_image(file: str | os.PathLike[str] | NamedFile) -> tuple[NDArray[np.uint8], dict[str, str]]:
    """A texture, and its name and hash."""
    if not isinstance(file, NamedFile):
        file = NamedFile(Path(file), Path(file).name)
    with blame(f"the texture {file.name}"):
        content = read_bytes(file.path).tobytes()
        return decode_image(content), {"name": file.name, "sha256": file.sha256 or hashlib.sha256(content).hexdigest()}


def read_ahead(
    sources: Iterable["Source | Input"], role: str, reading: Reading | None = None, numbered: bool = False
) -> Iterator[Input]:
    """Each source as an `Input`, with the next few already loading. `numbered` tells apart those with no file name."""

    def load(number: int, source: "Source | Input") -> Input:
        loading = source if isinstance(source, Input) else Input(source, role, reading)
        if numbered and not loading.is_file:
            loading.name += f"[{number}]"
        return loading

    inputs = starmap(load, enumerate(sources))
    loading = deque(islice(inputs, min(max(thread_count() // 2, 1), _MAX_AHEAD)))
    while loading:
        loading.extend(islice(inputs, 1))
        yield loading.popleft()
