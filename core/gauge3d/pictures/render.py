"""A small orthographic renderer for clouds and meshes, which needs no display and no OpenGL."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

Array = NDArray[Any]

_LONGEST, _SHORTEST, _BORDER, _WIDEST_POINT = 640, 300, 12, 48  # Pixels.
_TURN, _TILT = np.radians(20), np.radians(10)
_GREY, _BACKGROUND = 190, 255
_FRAGMENTS = 1 << 20  # Held at once while triangles are filled.
# A pixel holds depth and a point's or triangle's number in one float64, so that a minimum finds the nearest.
_NUMBERS, _DEPTH_STEPS = 2.0**32, 256


class Camera:
    """Looks at the points' broadest side, turned a little, and fits them into the picture."""

    def __init__(self, points: Array) -> None:
        low, high = points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)
        facing = 2 - int(np.argmin((high - low)[::-1]))
        up, toward = np.eye(3)[2 if facing == 1 else 1], np.eye(3)[facing]
        toward = np.cos(_TURN) * toward + np.sin(_TURN) * np.cross(up, toward)
        right = np.cross(up, toward)
        toward = np.cos(_TILT) * toward + np.sin(_TILT) * up
        self._centre, self._axes = (low + high) / 2, np.stack([right, np.cross(right, toward), -toward], axis=1)
        seen = (points - self._centre) @ self._axes
        extent = np.ptp(seen[:, :2], axis=0)
        scale = (_LONGEST - 2 * _BORDER) / (extent.max() or 1)
        self.width, self.height = (max(round(side * scale) + 2 * _BORDER, _SHORTEST) for side in extent.tolist())
        self._axes *= scale
        self._shift = (self.width / 2, self.height / 2, 0) - scale * (seen.min(axis=0) + seen.max(axis=0)) / 2

    def project(self, points: Array) -> Array:
        """(n, 3): column, row and depth, all in pixels."""
        return np.asarray((points - self._centre) @ self._axes + self._shift)


def render(geometry: Geometry, camera: Camera) -> NDArray[np.uint8]:
    """(height, width, 3). What lies outside the camera's frame is cut off."""
    seen = camera.project(geometry.points)
    colors = np.full((len(seen), 3), _GREY, np.uint8) if geometry.colors is None else geometry.colors
    nearest = np.full((camera.height, camera.width), np.inf)
    image = np.full((*nearest.shape, 3), _BACKGROUND, np.uint8)
    _DRAW[geometry.kind](image, nearest, seen, geometry, colors)
    return image


def _keep_nearest(nearest: Array, rows: Array, columns: Array, depths: Array, numbers: Array) -> None:
    keys = np.rint(np.clip(depths, -4000, 4000) * _DEPTH_STEPS) * _NUMBERS + numbers
    np.minimum.at(nearest.reshape(-1), rows * nearest.shape[1] + columns, keys)


def _draw_cloud(image: Array, nearest: Array, seen: Array, cloud: PointCloud, colors: Array) -> None:
    """Each point is a square as wide as the gaps between points, darkened where its neighbours are nearer."""
    (inside,) = np.nonzero(((seen[:, :2] >= 0) & (seen[:, :2] < nearest.shape[::-1])).all(axis=1))
    if len(inside) == 0:
        return
    columns, rows = seen[inside, :2].astype(np.int64).T
    _keep_nearest(nearest, rows, columns, seen[inside, 2], inside)
    distinct = np.unique(np.rint(seen[inside]) @ (1, 1 << 10, 1 << 20), return_index=True)[1]
    spread = seen[inside[distinct]]
    gaps = KDTree(spread, balanced_tree=False).query(spread[:: 1 + len(spread) // 2000], k=[5])[0]
    size = int(np.ceil(min(1.2 * np.median(gaps), _WIDEST_POINT)))
    nearest = ndimage.minimum_filter(nearest, size, mode="nearest")
    covered = np.isfinite(nearest)
    numbers = (nearest[covered] % _NUMBERS).astype(np.int64)
    depth = np.full(nearest.shape, seen[inside, 2].max())
    depth[covered] = seen[numbers, 2]
    depth = ndimage.uniform_filter(depth, size + 1)
    behind = (depth - ndimage.minimum_filter(depth, 2 * size + 1))[covered] / size
    relief = 1.0 if cloud.colors is None else 0.3
    image[covered] = colors[numbers] * (1 - 0.7 * relief * behind / (behind + 3))[:, None]


def _draw_mesh(image: Array, nearest: Array, seen: Array, mesh: Mesh, colors: Array) -> None:
    """Fill the pixels whose centres lie in each triangle, lit from the camera."""
    corners = seen[mesh.faces]  # (m, 3, 3)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    limit = nearest.shape[::-1]
    first = np.clip(np.ceil(corners[:, :, :2].min(axis=1) - 0.5), 0, limit).astype(np.int64)
    sides = np.clip(np.floor(corners[:, :, :2].max(axis=1) + 0.5), 0, limit).astype(np.int64) - first
    counts = sides.prod(axis=1) * (normals[:, 2] != 0)
    breaks = np.flatnonzero(np.diff(np.cumsum(counts) // _FRAGMENTS)) + 1
    for batch in np.split(np.arange(len(corners)), breaks):
        faces = np.repeat(batch, counts[batch])
        places = np.arange(len(faces)) - np.repeat(np.cumsum(counts[batch]) - counts[batch], counts[batch])
        down, across = np.divmod(places, sides[faces, 0])
        rows, columns = first[faces, 1] + down, first[faces, 0] + across
        weights = _weights(corners[faces], rows, columns)
        hit = (weights >= -1e-9).all(axis=1)
        depths = (weights * corners[faces, :, 2]).sum(axis=1)
        _keep_nearest(nearest, rows[hit], columns[hit], depths[hit], faces[hit])

    rows, columns = np.nonzero(np.isfinite(nearest))
    faces = (nearest[rows, columns] % _NUMBERS).astype(np.int64)
    weights = _weights(corners[faces], rows, columns)[:, :, None]
    paint = (weights * colors[mesh.faces[faces]]).sum(axis=1)
    if texture := mesh.texture:
        uvs = np.nan_to_num((weights * texture.uvs[faces]).sum(axis=1) % 1)
        for number, picture in enumerate(texture.images):
            own = texture.image_of[faces] == number
            across, up = (uvs[own] * picture.shape[1::-1]).astype(np.int64).T
            paint[own] = picture[::-1][up % picture.shape[0], across % picture.shape[1]]
    light = 0.45 + 0.55 * np.abs(normals[faces, 2]) / np.linalg.norm(normals[faces], axis=1)
    image[rows, columns] = np.clip(paint * light[:, None], 0, 255)


def _weights(corners: Array, rows: Array, columns: Array) -> Array:
    """The barycentric coordinates of each pixel's centre in its triangle."""
    x, y = corners[:, :, 0] - (columns + 0.5)[:, None], corners[:, :, 1] - (rows + 0.5)[:, None]
    areas = np.roll(x, -1, 1) * np.roll(y, -2, 1) - np.roll(x, -2, 1) * np.roll(y, -1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(areas / areas.sum(axis=1, keepdims=True))


_DRAW: dict[str, Callable[[Array, Array, Array, Any, Array], None]] = {"cloud": _draw_cloud, "mesh": _draw_mesh}
