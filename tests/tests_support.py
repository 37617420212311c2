"""Helpers that test processes share."""

import numpy as np

from gauge3d import Options, PointCloud
from gauge3d.metrics import METRICS, by_module, load_module
from gauge3d.metrics.base import Subject
from gauge3d.metrics.mpeg.comparison import Comparer
from gauge3d.metrics.mpeg.conditions import Conditions
from gauge3d.metrics.mpeg.peak import spacing_range


def awkward_pair(count):
    """A small pair with a flat part, duplicates, normals and points that share a Morton cell."""
    rng = np.random.default_rng(0)
    points = rng.integers(0, 24, (count, 3)).astype(np.float64)
    points[: count // 2, 2] = 0
    points[1], points[2], points[-1] = points[0], points[0] + 1e-4, 1000
    colors = rng.integers(0, 256, (count, 3), dtype=np.uint8)
    reference = PointCloud(points, colors, rng.normal(size=(count, 3)), colors[:, 0])
    return reference, PointCloud(points[::-1] + np.array([0.5, 0, 0]), colors, reflectance=colors[:, 1])


def exercise_kernels(device, count=300):
    """Launch every kernel on a device, and give all the numbers that come of it."""
    reference, distorted = (Subject(cloud, device) for cloud in awkward_pair(count))
    numbers = {}
    for module, metrics in by_module(METRICS).items():
        prepared = load_module(module)(reference, metrics, Options())
        (measurement,) = prepared.finish([prepared.score(distorted, metrics)])
        numbers[module] = [measurement.scores, measurement.details]
    comparer = Comparer(reference, Conditions(), False, False)
    comparer.use_normals(None, reference)
    numbers["estimated normals"] = comparer.compare(comparer.merge(distorted, False, False))
    numbers["spacing"] = spacing_range(device, comparer.reference.index.forest)
    return numbers
