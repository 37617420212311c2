"""Ways to ruin a cloud, and ways to change it that nobody would see. Each takes a cloud and a random generator."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from gauge3d import PointCloud

LUMA = np.array([0.2126, 0.7152, 0.0722])


def _kept(cloud, kept):
    return PointCloud(cloud.points[kept], cloud.colors[kept])


def _painted(cloud, colors):
    return PointCloud(cloud.points, np.clip(np.rint(colors), 0, 255).astype(np.uint8))


def _with_added(cloud, points, rng):
    return PointCloud(
        np.vstack([cloud.points, points]), np.vstack([cloud.colors, rng.choice(cloud.colors, len(points))])
    )


def _end(cloud, share, axis=1):
    return cloud.points[:, axis] >= np.quantile(cloud.points[:, axis], 1 - share)


def cut_off(share, axis=1):
    return lambda cloud, rng: _kept(cloud, ~_end(cloud, share, axis))


def holes(share, radius):
    """The radius is a share of the size."""

    def damage(cloud, rng):
        inside = (
            np.linalg.norm(cloud.points - cloud.points[len(cloud) // 2], axis=1) < radius * cloud.longest_side
        ).mean()
        centres = rng.choice(cloud.points, max(round(share / inside), 1))
        distances = KDTree(centres).query(cloud.points, distance_upper_bound=3 * radius * cloud.longest_side)[0]
        return _kept(cloud, distances > np.sort(distances)[int(share * len(cloud))])

    return damage


def slices_lost(count):
    return lambda cloud, rng: _kept(cloud, (cloud.points[:, 1] - cloud.low[1]) / cloud.longest_side * count % 1 > 0.3)


def thinned(share, kept):
    return lambda cloud, rng: _kept(cloud, ~_end(cloud, share) | (rng.random(len(cloud)) < kept))


def fog(share):
    return lambda cloud, rng: _with_added(cloud, rng.uniform(cloud.low, cloud.high, (int(share * len(cloud)), 3)), rng)


def ghost(distance):
    return lambda cloud, rng: PointCloud(
        np.vstack([cloud.points, cloud.points + distance * cloud.longest_side]), np.vstack([cloud.colors] * 2)
    )


def blob(cloud, rng):
    return _with_added(cloud, rng.normal(cloud.high, cloud.longest_side / 30, (len(cloud) // 20, 3)), rng)


def moved(change):
    """`change` takes the points less their middle, as shares of the size."""

    def damage(cloud, rng):
        middle, size = (cloud.low + cloud.high) / 2, cloud.longest_side
        return PointCloud(change((cloud.points - middle) / size) * size + middle, cloud.colors)

    return damage


def recolored(change):
    return lambda cloud, rng: _painted(cloud, change(cloud.colors.astype(float)))


def cast(levels):
    return recolored(lambda colors: colors + levels)


def part_painted(share, color):
    return lambda cloud, rng: _painted(cloud, np.where(_end(cloud, share)[:, None], color, cloud.colors))


def blotches(levels, channels):
    """Patches of a thirtieth of the size, whose colours are off in both directions, so that the mean is right."""

    def damage(cloud, rng):
        cell = ((cloud.points - cloud.low) / cloud.longest_side * 30).astype(int) @ (961, 31, 1)
        return _painted(cloud, cloud.colors + levels * rng.choice([-1, 1], 31**3)[cell, None] * channels)

    return damage


def jitter(voxels):
    return lambda cloud, rng: PointCloud(cloud.points + rng.normal(0, voxels, cloud.points.shape), cloud.colors)


def color_noise(levels):
    return lambda cloud, rng: _painted(cloud, cloud.colors + rng.integers(-levels, levels + 1, cloud.colors.shape))


def grey(colors):
    return np.repeat((colors @ LUMA)[:, None], 3, axis=1)


RUINS = {
    **{f"a tenth cut off along {'xyz'[axis]}": cut_off(0.1, axis) for axis in range(3)},
    "a quarter lost in large holes": holes(0.25, 0.05),
    "a quarter lost in holes": holes(0.25, 0.02),
    "a quarter lost in small holes": holes(0.25, 0.01),
    "slices lost": slices_lost(16),
    "a third all but lost": thinned(0.3, 0.02),
    "all but lost": thinned(1, 0.01),
    "5% of random points added": fog(0.05),
    "1% of random points added": fog(0.01),
    "a blob added": blob,
    "a ghost added": ghost(0.02),
    "shifted": moved(lambda points: points + 0.02),
    "turned": moved(Rotation.from_euler("xyz", [6, 6, 6], degrees=True).apply),
    "stretched": moved(lambda points: 1.15 * points),
    "warped": moved(lambda points: points + 0.03 * np.sin(12 * points[:, [1, 2, 0]])),
    "flattened": moved(lambda points: points * (1, 1, 0.01)),
    "grey": recolored(grey),
    "black": recolored(np.zeros_like),
    "one colour": recolored(lambda colors: 0 * colors + colors.mean(axis=0)),
    "red and blue swapped": recolored(lambda colors: colors[:, [2, 1, 0]]),
    "red and green swapped": recolored(lambda colors: colors[:, [1, 0, 2]]),
    "green and blue swapped": recolored(lambda colors: colors[:, [0, 2, 1]]),
    "channels rotated": recolored(lambda colors: colors[:, [1, 2, 0]]),
    **{
        f"a cast of {levels} in {'RGB'[channel]}": cast(levels * np.eye(3)[channel])
        for channel in range(3)
        for levels in (40, -40)
    },
    "60 levels too bright": recolored(lambda colors: colors + 60),
    "40 levels too dark": recolored(lambda colors: colors - 40),
    "negative": recolored(lambda colors: 255 - colors),
    "linear light": recolored(lambda colors: 255 * (colors / 255) ** 2.2),
    "three times the saturation": recolored(lambda colors: 3 * colors - 2 * grey(colors)),
    "colours of other points": lambda cloud, rng: _painted(cloud, rng.permutation(cloud.colors)),
    "a tenth painted magenta": part_painted(0.1, (255, 0, 255)),
    "a fifth painted white": part_painted(0.2, (255, 255, 255)),
    "blotches of colour": blotches(40, np.array([1, -0.2, -1])),
    "blotches of brightness": blotches(50, np.ones(3)),
}
UNSEEN = {
    "±1 level of noise": color_noise(1),
    "0.05 voxel of jitter": jitter(0.05),
}
