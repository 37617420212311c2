"""The 24 features of the gauge score, written plainly, with every point a centre."""

import numpy as np

EPSILON = 2.0**-52
TO_YUV = np.array([[0.2126, 0.7152, 0.0722], [-0.1146, -0.3854, 0.5], [0.5, -0.4542, -0.0468]])


def merged(cloud):
    points, which, counts = np.unique(cloud.points.astype(float), axis=0, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(which.ravel(), channel) for channel in cloud.colors.T])
    rgb = np.floor(sums / counts[:, None] + 0.5)
    yuv = np.column_stack([r * rgb[:, 0] + g * rgb[:, 1] + b * rgb[:, 2] for r, g, b in TO_YUV])
    return points, np.clip(np.floor(yuv + np.array([0, 128, 128]) + 0.5), 0, 255)


def nearest(points, centre, k=81):
    return np.argsort(((points - centre) ** 2).sum(axis=1), kind="stable")[:k]


def change(a, b, floor=0):
    return np.abs(a - b) / np.maximum(np.abs(a) + np.abs(b) + EPSILON, floor)


def describe_colors(yuv):
    w = yuv.var(axis=0)
    return np.array([*yuv.mean(axis=0), *w, w.sum(), np.cbrt(w.prod()), -(w * np.log(w + EPSILON)).sum()])


def describe_shape(v):
    return np.array([*v, (v[0] - v[2]) / v[0], (v[1] - v[2]) / v[0], (v[0] - v[1]) / v[0], v[2] / v.sum(), v[2] / v[0]])


def features(reference, distorted):
    (ours, our_colors), (theirs, their_colors), rows = merged(distorted), merged(reference), []
    for centre in ours:
        own, other = nearest(ours, centre), nearest(theirs, centre)
        centroid, axes = ours[own].mean(axis=0), np.linalg.eigh(np.cov(ours[own].T))[1][:, ::-1]
        own_list, other_list = (ours[own] - centroid) @ axes, (theirs[other] - centroid) @ axes
        a, b, m, norm = own_list[0], other_list[0], other_list.mean(axis=0), np.linalg.norm
        floors = 0.001 * np.array([0, 0, own_list.var(axis=0).sum(), 0, 0, 1, 1, 1])
        colors = change(describe_colors(our_colors[own]), describe_colors(their_colors[other]))
        shapes = change(describe_shape(own_list.var(axis=0)), describe_shape(other_list.var(axis=0)), floors)
        lengths = norm(b - a), abs(b[2] - a[2]), abs(a[2]), norm(b), abs(b[2]), norm(m), abs(m[2])
        rows.append([*colors, *lengths, *shapes])
    return np.mean(rows, axis=0)
