"""Pictures of clouds and meshes for people, which need no display and no OpenGL."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from gauge3d.compute import get_device
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.render.cameras import Camera, Pose
from gauge3d.render.raster import draw
from gauge3d.render.tiles import model_of
from gauge3d.surface.painted import Surface

Array = NDArray[Any]

_LONGEST, _SHORTEST, _BORDER, _WIDEST_POINT = 640, 300, 12, 48  # Pixels.
_TURN, _TILT = np.radians(20), np.radians(10)
_GREY, _BACKGROUND = 190, 255
# A pixel holds depth and a point's number in one float64, so that a minimum finds the nearest.
_NUMBERS, _DEPTH_STEPS = 2.0**32, 256


def camera_for(points: Array) -> Camera:
    """It looks at the points' broadest side, turned a little, and fits them into the picture."""
    low, high = points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)
    facing = 2 - int(np.argmin((high - low)[::-1]))
    up, toward = np.eye(3)[2 if facing == 1 else 1], np.eye(3)[facing]
    toward = np.cos(_TURN) * toward + np.sin(_TURN) * np.cross(up, toward)
    pose = Pose.facing((low + high) / 2, -np.cos(_TILT) * toward - np.sin(_TILT) * up, up)
    seen = (points - pose.position) @ pose.axes[:2].T
    extent = np.ptp(seen, axis=0)
    scale = (_LONGEST - 2 * _BORDER) / (extent.max() or 1)
    width, height = (max(round(side * scale) + 2 * _BORDER, _SHORTEST) for side in extent.tolist())
    column, row = (width / 2, height / 2) - scale * (seen.min(axis=0) + seen.max(axis=0)) / 2
    return Camera(pose, width, height, scale, (column, row))


def render(geometry: Geometry, camera: Camera) -> NDArray[np.uint8]:
    """(height, width, 3). What lies outside the camera's frame is cut off."""
    image = np.full((camera.height, camera.width, 3), _BACKGROUND, np.uint8)
    _DRAW[geometry.kind](image, geometry, camera)
    return image


def _keep_nearest(nearest: Array, rows: Array, columns: Array, depths: Array, numbers: Array) -> None:
    keys = np.rint(np.clip(depths, -4000, 4000) * _DEPTH_STEPS) * _NUMBERS + numbers
    np.minimum.at(nearest.reshape(-1), rows * nearest.shape[1] + columns, keys)


def _draw_cloud(image: Array, cloud: PointCloud, camera: Camera) -> None:
    """Each point is a square as wide as the gaps between points, darkened where its neighbours are nearer."""
    seen, nearest = camera.project(cloud.points), np.full(image.shape[:2], np.inf)
    colors = np.full((len(seen), 3), _GREY, np.uint8) if cloud.colors is None else cloud.colors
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


def _draw_mesh(image: Array, mesh: Mesh, camera: Camera) -> None:
    """The rasteriser draws it twice: in its own colours, and in the light that each face gets from the camera."""
    device = get_device("cpu")
    model = model_of(Surface(device, mesh))
    a, b, c = np.clip(camera.project(mesh.points), -1e50, 1e50)[mesh.faces.T]
    normals = np.cross(b - a, c - a)
    light = 0.45 + 0.55 * np.abs(normals[:, 2]) / np.maximum(np.linalg.norm(normals, axis=1), 1e-300)
    corners = (255 * light).astype(np.float32).repeat(9).reshape(-1, 3, 3)
    lit = draw(device, model._replace(paint=model.paint._replace(corners=corners)), camera)
    colors = draw(device, model, camera).colors if mesh.has("colors") else _GREY
    covered = np.isfinite(lit.depths)
    image[covered] = np.rint(colors * (lit.colors / 255))[covered]


_DRAW: dict[str, Callable[[Array, Any, Camera], None]] = {
    "cloud": _draw_cloud,
    "mesh": _draw_mesh,
    "splats": _draw_cloud,
}
