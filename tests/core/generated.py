"""Seeded pairs of clouds on which pc_error and PCQM were run. `RandomState` streams never change."""

import numpy as np

from gauge3d import PointCloud


def _dress(random, points, dtype=np.float32):
    normals = random.normal(size=points.shape)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    colors = random.randint(0, 256, points.shape).astype(np.uint8)
    return PointCloud(points.astype(dtype), colors, normals, random.randint(0, 65536, len(points)).astype(np.uint16))


def tied():
    """Voxels, with many duplicates and tied neighbours."""
    random = np.random.RandomState(1)
    return _dress(random, random.randint(0, 24, (4000, 3))), _dress(random, random.randint(0, 12, (1500, 3)) * 2)


def untied():
    """Float points with duplicates, and no two neighbours at one distance."""
    random = np.random.RandomState(2)
    a, b = random.uniform(0, 100, (2, 3000, 3))
    return _dress(random, np.vstack([a, a[:400]])), _dress(random, np.vstack([b, b[:300], b[:100]]), np.float64)


def unique():
    """As `untied`, with no duplicates."""
    random = np.random.RandomState(3)
    return _dress(random, random.uniform(0, 100, (3000, 3))), _dress(random, random.uniform(0, 100, (2000, 3)))


def minute():
    """So small that the tolerance of 1e-8 chains neighbours that do not truly tie."""
    random = np.random.RandomState(4)
    return _dress(random, random.uniform(0, 2e-3, (3000, 3))), _dress(random, random.uniform(0, 2e-3, (2500, 3)))


def crowded():
    """Up to 24 neighbours at exactly one distance."""
    random = np.random.RandomState(5)
    cube = np.indices((7, 7, 7)).reshape(3, -1).T - 3
    shells = [cube[(cube**2).sum(axis=1) == radius] + 20 * i for i, radius in enumerate((1, 2, 3, 5, 6, 8), start=1)]
    return _dress(random, 20 * np.arange(1, 13)[:, None] + np.zeros(3)), _dress(random, np.vstack(shells))


def sheet():
    """A noisy, wavy sheet with no ties, dense enough for PCQM's radius."""
    random = np.random.RandomState(6)
    clouds = []
    for count, noise in ((9000, 0.1), (7000, 0.4)):
        x, y = random.uniform(0, 60, (2, count))
        points = np.column_stack([x, y, 4 * np.sin(x / 7) * np.cos(y / 5) + random.normal(0, noise, count)])
        shade = 128 + 90 * np.sin(points[:, :1] / (3, 5, 9)) + random.normal(0, 40 * noise, (count, 3))
        clouds.append((points, np.clip(shade, 0, 255).astype(np.uint8)))
    # A small far copy of each sets the radius, and gives every point enough neighbours for a fit.
    return [
        PointCloud(
            np.vstack([points, points[points[:, :2].max(axis=1) < 10] + 900]).astype(np.float32),
            np.vstack([colors, colors[points[:, :2].max(axis=1) < 10]]),
        )
        for points, colors in clouds
    ]
