"""Triangle meshes in memory."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.geometry.base import Box, Geometry, checked_array
from gauge3d.geometry.cloud import PointCloud
from gauge3d.notes import Note

# What an image shows beyond its edges.
REPEAT, CLAMP, MIRROR = range(3)


@dataclass(frozen=True)
class Texture:
    """The images on a mesh's triangles. Coordinates are as in OBJ: v = 0 is an image's bottom row."""

    uvs: NDArray[np.float32]  # (triangles, 3, 2)
    images: Sequence[NDArray[np.uint8]]  # each (height, width, 3), top row first
    image_of: NDArray[np.int32]  # (triangles,) which image; -1 to use the vertices' colours, or white
    wraps: NDArray[np.int32] | None = None  # (images, 2) REPEAT, CLAMP or MIRROR along u and v; None if all repeat
    tints: NDArray[np.float32] | None = None  # (triangles, 3, 3) each corner's factor on the image, in linear light

    def of_triangles(self, chosen: NDArray[Any]) -> "Texture":
        tints = None if self.tints is None else self.tints[chosen]
        return replace(self, uvs=self.uvs[chosen], image_of=self.image_of[chosen], tints=tints)


class Mesh(Geometry):
    """A surface of triangles, as given: metrics weld and clean it themselves. The arrays, NumPy or torch, are copied.

    Args:
        points: (n, 3) vertices. Those that are not finite are dropped with their triangles, and counted in `dropped`.
        faces: (m, 3) vertex numbers.
        colors: (n, 3) for the vertices, as for a `PointCloud`.
        texture: images, which take the place of the vertices' colours.
        normals: (n, 3). Kept for reference; metrics take normals from the triangles.
        polygons: the number of faces before triangulation.
        color_note: why a texture that the file names is not here.
    """

    kind = "mesh"
    named_texture = False  # Whether its images were named beside it, and not by its own file.

    def __init__(
        self,
        points: Any,
        faces: Any,
        colors: Any = None,
        texture: Texture | None = None,
        normals: Any = None,
        polygons: int | None = None,
        color_note: str | None = None,
    ) -> None:
        points, faces = checked_array("points", points, None, (3,)), checked_array("faces", faces, None, (3,))
        if faces.dtype.kind == "f" or not 0 <= faces.min(initial=0) <= faces.max(initial=0) < len(points):
            raise InputError(f"faces must be vertex numbers from 0 to {len(points) - 1}", "malformed_file")
        if texture and (texture.uvs.shape != (len(faces), 3, 2) or texture.image_of.shape != (len(faces),)):
            raise InputError("a texture needs three pairs of coordinates and one image number for each triangle")
        if texture and texture.image_of.max(initial=-1) >= len(texture.images):
            raise InputError(f"a texture names image {texture.image_of.max()}, but has {len(texture.images)}")
        vertices = PointCloud(points, colors, normals)
        self.points, self.colors, self.normals = vertices.points, vertices.colors, vertices.normals
        self.low, self.high, self.dropped = vertices.low, vertices.high, vertices.dropped
        self._notes = vertices._notes
        self.polygons = len(faces) if polygons is None else polygons
        if self.dropped:
            finite = np.isfinite(points).all(axis=1)
            whole = finite[faces].all(axis=1)
            faces = (np.cumsum(finite) - 1)[faces[whole]]
            texture = texture and texture.of_triangles(whole)
        self.faces: NDArray[np.int32] = np.array(faces, np.int32, order="C")
        self.texture, self.color_note = texture, color_note
        if len(self.faces) == 0:
            raise InputError("no face has three corners with finite coordinates", "no_points")

    def box(self) -> Box:
        """The box of the vertices that some face uses."""
        used = np.zeros(len(self), np.bool_)
        used[self.faces] = True
        vertices = self if used.all() else PointCloud(self.points[used])
        if vertices.longest_side == 0:
            raise no_surface()
        return Box(vertices.low, vertices.high)

    def counts(self) -> dict[str, int]:
        return super().counts() | {"faces": self.polygons}

    def notes(self) -> list[Note]:
        return super().notes() + ([Note(code="missing_texture", detail=self.color_note)] if self.color_note else [])

    def has(self, attribute: str) -> bool:
        if attribute in ("colors", "texture"):
            return self.texture is not None or getattr(self, attribute) is not None
        return attribute in ("faces", "normals")  # The triangles give the normals.

    def painted(self, colors: NDArray[np.uint8]) -> Self:
        return type(self)(self.points, self.faces, colors)

    def changed(self, **parts: Any) -> Self:
        """A copy with other `points`, `faces`, `colors` or `texture`, which are not checked. It shares the rest."""
        mesh = copy(self)
        vars(mesh).pop("_kept", None)
        vars(mesh).update(parts)
        if "points" in parts:
            mesh.low, mesh.high = (each(mesh.points.T.copy(), axis=1).astype(np.float64) for each in (np.min, np.max))
        return mesh


def no_surface() -> InputError:
    return InputError("the mesh has no face with any area", "no_surface")
