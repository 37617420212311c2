"""A generated sample object, for the demo, the GPU's self-check, tests and benchmarks."""

import numpy as np

from gauge3d.cloud import PointCloud


def sample_cloud(points: int, seed: int = 0) -> PointCloud:
    """A painted, lumpy ball with a flat base: a voxelised surface of about `points` points, at most 10 bits wide."""
    rng = np.random.default_rng(seed)
    radius = min(np.sqrt(points / 17), 400)
    directions = rng.normal(size=(4 * points, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lumps = np.sin(directions @ rng.normal(0, 3, (3, 5)) + rng.uniform(0, 6, 5)).mean(axis=1)
    positions = directions * (radius * (1 + 0.2 * lumps))[:, None]
    positions[:, 2] = np.maximum(positions[:, 2], -0.7 * radius)
    cells = np.rint(positions - positions.min(axis=0)).astype(np.int64)
    cells = cells[np.unique(cells @ (1 << 20, 1 << 10, 1), return_index=True)[1]]

    place = cells / radius
    washes = np.sin(place @ rng.normal(0, 2, (3, 3)) + rng.uniform(0, 6, 3))
    stripes = np.sign(np.sin(place @ rng.normal(0, 9, 3) + 2 * np.sin(place @ rng.normal(0, 4, 3))))
    colors = 128 + 70 * washes + 30 * stripes[:, None] + rng.normal(0, 4, (len(cells), 1))
    return PointCloud(cells.astype(np.float32), np.clip(colors, 0, 255).astype(np.uint8))
