"""The default model, through the library, along series of ever better or ever worse clouds."""

import numpy as np
import pytest

import gauge3d
from gauge3d.geometry.sample import sample_cloud

OCTREE = [f"octree_r0{rate}" for rate in range(1, 7)]
TRISOUP = [f"trisoup_r0{rate}" for rate in range(1, 5)]
PCL = ["pcl_low", "pcl_mid", "pcl_high"]


def scores(reference, ladder):
    results = gauge3d.Scorer(reference, gauge3d.Options(metrics=["msissm"]), device="cpu").score_all(ladder)
    return [result.scores["msissm"] for result in results]


@pytest.mark.parametrize(
    ("content", "ladder"), [("loot", OCTREE), ("loot", TRISOUP), ("box", OCTREE), ("loot", PCL), ("mask", PCL)]
)
def test_scores_rise_with_the_rate_of_real_codecs(data, content, ladder):
    folder = data / "clouds" / content
    assert (np.diff(scores(folder / "reference.ply", [folder / f"{name}.ply" for name in ladder])) > 0).all()


def noise(cloud, rng):
    offsets = rng.normal(size=cloud.points.shape)
    return [gauge3d.PointCloud(cloud.points + size * offsets, cloud.colors) for size in (0.05, 0.1, 0.2, 0.5, 1, 2)]


def colour_noise(cloud, rng):
    offsets = rng.normal(size=cloud.colors.shape)
    ladder = [np.clip(np.rint(cloud.colors + size * offsets), 0, 255) for size in (1, 2, 4, 8, 16, 32)]
    return [gauge3d.PointCloud(cloud.points, colors.astype(np.uint8)) for colors in ladder]


def thinning(cloud, rng):
    draws = rng.random(len(cloud.points))
    ladder = [draws < share for share in (0.99, 0.9, 0.7, 0.5, 0.3, 0.1)]
    return [gauge3d.PointCloud(cloud.points[kept], cloud.colors[kept]) for kept in ladder]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("damage", [noise, colour_noise, thinning])
def test_scores_fall_from_exactly_one_with_damage(damage, seed):
    cloud = sample_cloud(30_000, seed)
    ladder = scores(cloud, [cloud, *damage(cloud, np.random.default_rng(seed))])
    assert ladder[0] == 1
    assert (np.diff(ladder) < 0).all()
