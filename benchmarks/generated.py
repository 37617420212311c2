"""Pairs of clouds of several shapes, at any size."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gauge3d import PointCloud

Points = NDArray[np.float64]


def _terrain(count: int, relief: float = 0.06) -> Points:
    """One point for each cell of a square grid."""
    side = round(count**0.5)
    x, y = np.indices((side, side)).reshape(2, -1)
    return np.column_stack([x, y, relief * side * (2 + np.sin(9 * x / side) + np.cos(13 * y / side + 4 * x / side))])


def _lidar(count: int, rng: np.random.Generator) -> Points:
    """Rings on the ground and on a wall, thinning with range, in millimetres."""
    bearing, dip = rng.uniform(0, 2 * np.pi, count), 0.02 + 0.4 * rng.integers(0, 64, count) / 64
    reach = np.minimum(1800 / np.tan(dip), 30_000 + 20_000 * np.sin(3 * bearing)) + rng.normal(0, 15, count)
    return np.column_stack([reach * np.cos(bearing), reach * np.sin(bearing), -reach * np.tan(dip)])


def _with_outliers(points: Points, rng: np.random.Generator) -> Points:
    points[:20] = rng.normal(0, 1e4 * points.max(), (20, 3))
    return points


SHAPES: dict[str, Callable[[int, np.random.Generator], Points]] = {
    "voxelised": lambda count, rng: np.rint(_terrain(count)),
    "noisy float": lambda count, rng: (points := _terrain(count)) + rng.normal(0, 0.7, points.shape),
    "lidar": _lidar,
    "flat": lambda count, rng: np.rint(_terrain(count, relief=0.002)),
    "duplicates": lambda count, rng: np.rint(_terrain(count // 4)).repeat(4, axis=0),
    "far outliers": lambda count, rng: np.rint(_terrain(count)),
}


def make_pair(shape: str, count: int) -> tuple[PointCloud, PointCloud]:
    """A reference in random order, and a decode on a coarser grid. Outliers are in the decode."""
    rng = np.random.default_rng(count)
    points = rng.permutation(SHAPES[shape](count, rng))
    colors = 128 + 60 * np.sin(40 * points / np.ptp(points)) + rng.normal(0, 8, points.shape)
    step = 30 if shape == "lidar" else 4 / 3
    decoded = np.rint(points / step) * step
    decoded = _with_outliers(decoded, rng) if shape == "far outliers" else decoded
    colors = np.clip(colors, 0, 255).astype(np.uint8)
    return PointCloud(points.astype(np.float32), colors), PointCloud(decoded.astype(np.float32), colors & 0xFC)
