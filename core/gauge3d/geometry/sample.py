"""A generated sample object, for the demo, the GPU's self-check, tests and benchmarks."""

import numpy as np

from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.geometry.splats import C0, TERMS, Splats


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


def sample_mesh(vertices: int, seed: int = 0) -> Mesh:
    """A painted, lumpy ring of about `vertices` vertices, smooth on one side and rippled on the other."""
    rng = np.random.default_rng(seed)
    across = max(round(np.sqrt(vertices / 3)), 3)
    i, j = np.indices((3 * across, across)).reshape(2, -1)
    u, v = 2 * np.pi * i / (3 * across), 2 * np.pi * j / across
    phases = rng.uniform(0, 6, 3)
    ripples = 0.02 * np.maximum(np.cos(u), 0) * np.sin(41 * u + phases[0]) * np.sin(13 * v)
    tube = 0.35 + 0.06 * np.sin(3 * u + phases[1]) * np.cos(2 * v + phases[2]) + ripples
    ring = 1 + tube * np.cos(v)
    points = np.column_stack([ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)])
    a, b, c, d = ((i + di) % (3 * across) * across + (j + dj) % across for di, dj in ((0, 0), (1, 0), (1, 1), (0, 1)))
    faces = np.column_stack([a, b, c, a, c, d]).reshape(-1, 3)
    return Mesh(points, faces, (128 + 100 * np.sin(points @ rng.normal(0, 4, (3, 3)))).astype(np.uint8))


def sample_splats(count: int, seed: int = 0, degree: int = 3) -> Splats:
    """A painted, lumpy, slightly glossy ball of radius 1, in a thin shell of splats of many sizes and opacities."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lumps = np.sin(directions @ rng.normal(0, 3, (3, 5)) + rng.uniform(0, 6, 5)).mean(axis=1)
    points = directions * (1 + 0.2 * lumps + rng.normal(0, 0.01, count))[:, None]
    scales = np.log(2.5 / np.sqrt(count)) + rng.normal(0, 0.4, (count, 1)) + np.array([0.3, 0, -1.5])
    harmonics = rng.standard_normal((count, TERMS[degree], 3), np.float32)
    harmonics *= 0.05
    harmonics[:, 0] += 0.35 / C0 * np.sin(points @ rng.normal(0, 5, (3, 3)))
    rotations, opacities = rng.normal(size=(count, 4)), rng.normal(1, 2, count)
    return Splats(points.astype(np.float32), scales, rotations, opacities, harmonics, copy=False)
