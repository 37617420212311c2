"""MS-ISSM's features in plain NumPy and SciPy, for clouds in general position."""

import numpy as np
from scipy.spatial import KDTree


def voxelise(points, colors, size):
    _, cell = np.unique(np.floor(points / size), axis=0, return_inverse=True)
    counts = np.bincount(cell)[:, None]
    sums = np.stack([np.bincount(cell, column) for column in np.hstack([points, colors]).T], axis=1)
    centroids = sums[:, :3].astype(np.float32) / counts.astype(np.float32)
    return centroids.astype(np.float64), sums[:, 3:] // counts


def curvature(points):
    x, y, z = points.T
    terms = np.stack([x * x, y * y, x * y, x, y, np.ones_like(x)], axis=1)
    q, r = np.linalg.qr(terms)
    a, b, c, d, e, _ = np.linalg.solve(r, q.T @ z)
    return ((1 + d * d) * a + (1 + e * e) * b - 4 * a * b * c) / (1 + d * d + e * e) ** 1.5


def fit(points, values):
    linear = np.hstack([points, np.ones((len(points), 1))])
    kernel = np.exp(-0.5 * ((points[:, None] - points) ** 2).sum(axis=2))
    system = np.block([[kernel, linear], [linear.T, np.zeros((4, 4))]])
    weights = np.linalg.solve(system, np.vstack([values, np.zeros((4, 3))]))
    return np.vstack([weights[-4:], np.abs(weights[:-4]).mean(axis=0)]).T


def coefficients(points, colors, anchors, size):
    points, colors = voxelise(points, colors, size)
    tree = KDTree(points)
    curvatures = [curvature(points[near]) for near in tree.query(points, 10)[1]]
    values = np.column_stack([colors @ (0.2126, 0.7152, 0.0722), colors @ (0.1927, -0.4198, 0.2271) + 128, curvatures])
    return [fit(points[near], values[near]) for near in tree.query(anchors, min(30, len(points)))[1]]


def features(reference, distorted):
    side = np.float32(reference.longest_side)
    clouds = [
        ((cloud.points - reference.low).astype(np.float32) / side * np.float32(1024), cloud.colors)
        for cloud in (reference, distorted)
    ]
    anchors = voxelise(*clouds[0], 32)[0]
    a, b = (np.array([coefficients(*cloud, anchors, size) for size in (2, 4, 8)]) for cloud in clouds)
    differences = np.abs(a - b) / (np.maximum(np.abs(a), np.abs(b)) + 1e-5)
    return differences.mean(axis=1).transpose(1, 0, 2).ravel()
