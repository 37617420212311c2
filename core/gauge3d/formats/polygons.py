"""Cut polygons into triangles."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.limits import MAX_CONCAVE_CORNERS, MAX_FACES, check_limit, malformed

FACE_COLORS = "its colours belong to its faces, and only those of vertices or of a texture are read"


class Triangulation(NamedTuple):
    """Where triangles came from. Both are None if the polygons were triangles already."""

    corners: NDArray[np.int64] | None = None  # (triangles, 3)
    polygons: NDArray[np.int64] | None = None

    def from_corners(self, values: NDArray[Any]) -> NDArray[Any]:
        """(triangles, 3, ...) of the values at the polygons' corners."""
        return values.reshape(-1, 3, *values.shape[1:]) if self.corners is None else values[self.corners]

    def from_polygons(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.polygons is None else values[self.polygons]


def runs(starts: NDArray[Any], lengths: NDArray[Any], step: int = 1) -> NDArray[np.int64]:
    """`lengths[i]` numbers from each `starts[i]`, end to end."""
    ends = np.cumsum(lengths, dtype=np.int64)
    shifts = np.repeat(starts - (ends - lengths) * step, lengths)
    numbers = np.arange(0, len(shifts) * step, step, dtype=np.int64)
    numbers += shifts
    return numbers


def triangulate(points: NDArray[Any], sizes: NDArray[Any], corners: NDArray[Any]) -> Triangulation:
    """Cut up polygons of these sizes, whose vertex numbers are end to end in `corners`.

    A polygon becomes a fan about its first corner unless that would fold over. One with fewer than three corners has
    no area and gives nothing.
    """
    if corners.dtype.kind == "f":
        raise malformed("the vertex numbers of faces are not integers")
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(points):
        raise malformed(f"a face names a vertex that is not among the file's {len(points):,}")
    if (sizes == 3).all():
        check_limit(len(sizes), MAX_FACES, "triangles")
        return Triangulation()
    sizes = sizes.astype(np.int64)
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
    check_limit(int(counts.sum()), MAX_FACES, "triangles")
    owners, second = np.repeat(np.arange(len(sizes)), counts), runs(starts + 1, counts)
    fans = np.stack([starts[owners], second, second + 1], axis=1)
    a, b, c = (points[corners[column]].astype(np.float64) for column in fans.T)
    areas = np.cross(b - a, c - a)
    normals = np.stack([np.bincount(owners, column, len(sizes)) for column in areas.T], axis=1)
    facing = np.einsum("ij,ij->i", areas, normals[owners])
    folded = np.unique(owners[(facing < 0) & np.isfinite(facing)])
    places = np.cumsum(counts) - counts
    quads = folded[sizes[folded] == 4]  # The other diagonal serves.
    fans[places[quads], 2] += 1
    fans[places[quads] + 1, 0] += 1
    for polygon in folded[sizes[folded] > 4]:
        outline = points[corners[starts[polygon] : starts[polygon] + sizes[polygon]]]
        ears = _clip_ears(outline, normals[polygon]) + starts[polygon]
        block = fans[places[polygon] : places[polygon] + counts[polygon]]
        block[: len(ears)], block[len(ears) :] = ears, -1
    kept = fans[:, 0] >= 0
    return Triangulation(fans[kept], owners[kept])


def _clip_ears(outline: NDArray[Any], normal: NDArray[np.float64]) -> NDArray[np.int64]:
    import mapbox_earcut

    check_limit(len(outline), MAX_CONCAVE_CORNERS, "corners in a concave polygon")
    axis = int(np.abs(normal).argmax())
    flat = np.ascontiguousarray(outline[:, [axis - 2, axis - 1]], np.float64)
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)[: len(flat) - 2]
    u, v = flat[ears[:, 1]] - flat[ears[:, 0]], flat[ears[:, 2]] - flat[ears[:, 0]]
    agrees = (u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]).sum() * normal[axis] >= 0
    return np.array(ears if agrees else ears[:, ::-1], np.int64)
