"""The pairs whose scores are pinned. Never change one: add another.

`RandomState` streams are frozen, and coordinates are rounded, so that the pairs are the same on every machine.
"""

from functools import cache

import numpy as np

from gauge3d import Mesh, PointCloud, Splats


def _paint(points, random, noise):
    waves = np.sin(points @ np.array([[0.11, 0.02, 0.3], [0.05, 0.17, 0.01], [0.02, 0.23, 0.07]]))
    return np.clip(np.rint(128 + 90 * waves + random.normal(0, noise, points.shape)), 0, 255).astype(np.uint8)


def _ball(random, count, radius):
    """A lumpy ball with a flat base, and the directions of its points from the centre."""
    directions = random.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = directions * radius * (1 + 0.1 * np.sin(5 * directions[:, :1]))
    points[:, 2] = np.maximum(points[:, 2], -0.7 * radius)
    return points + 1.2 * radius, np.round(directions, 3)


def voxels():
    """Whole coordinates with duplicates and ties, normals and reflectance."""
    random = np.random.RandomState(0)
    points, normals = _ball(random, 40_000, 50)
    clouds = []
    for kept, noise in (np.rint(points), 2), (np.rint(points[::2] / 2) * 2, 9):
        colors = _paint(kept, random, noise)
        clouds.append(PointCloud(kept.astype(np.float32), colors, normals[: len(kept)], colors[:, 0]))
    return clouds


def scan(offset=0):
    """Fractional float64 coordinates, with no normals."""
    random = np.random.RandomState(1)
    points = _ball(random, 30_000, 40)[0]
    noisy = points[:20_000] + random.normal(0, 0.3, (20_000, 3))
    return [PointCloud(np.round(own, 4) + offset, _paint(own, random, 4)) for own in (points, noisy)]


def survey():
    """The scan in map coordinates."""
    return scan(np.array([500_000, 4_200_000, 100]))


def ruined():
    """The voxels with a part lost, some fog and a tint, so that the ceiling decides."""
    random, (reference, decode) = np.random.RandomState(3), voxels()
    kept = decode.points[:, 0] < 105
    points = np.vstack([decode.points[kept], np.rint(random.uniform(0, 120, (300, 3)))])
    return reference, PointCloud(points, _paint(points, random, 5) // 8 * 7 + np.uint8([9, 12, 15]))


def rings():
    """A painted mesh, and a coarser and noisy one."""
    random, meshes = np.random.RandomState(2), []
    for across, noise in (40, 0), (27, 0.004):
        i, j = np.indices((3 * across, across)).reshape(2, -1)
        u, v = 2 * np.pi * i / (3 * across), 2 * np.pi * j / across
        tube = 0.12 + 0.02 * np.sin(3 * u) * np.cos(2 * v) + 0.005 * np.maximum(np.cos(u), 0) * np.sin(17 * u)
        ring = 1 + tube * np.cos(v)
        points = np.column_stack([ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)])
        points = np.rint((points + noise * random.normal(size=points.shape)) * 2**16) / 2**16
        steps = (0, 0), (1, 0), (1, 1), (0, 1)
        a, b, c, d = ((i + di) % (3 * across) * across + (j + dj) % across for di, dj in steps)
        meshes.append(Mesh(points, np.column_stack([a, b, c, a, c, d]).reshape(-1, 3), _paint(30 * points, random, 3)))
    return meshes


def scenes():
    """Splats of many shapes, seen from the fixed cameras, and a copy with every attribute quantised."""
    random = np.random.RandomState(4)
    arrays = [
        random.normal(0, 1, (800, 3)),
        random.normal(-2.3, 0.6, (800, 3)),
        random.normal(0, 1, (800, 4)),
        random.normal(1, 2, 800),
        random.normal(0, 0.4, (800, 16, 3)),
    ]
    return [Splats(*(np.rint(array * steps) / steps for array in arrays)) for steps in (1024, 16)]


PAIRS = {make.__name__: cache(make) for make in (voxels, scan, survey, rings)}
CEILING_PAIRS = {"ruined": cache(ruined)}
SPLAT_PAIRS = {"scenes": cache(scenes)}
