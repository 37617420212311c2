import json

import numpy as np
import pytest

import gauge3d
from core import msissm_oracle
from gauge3d import InputError, Options, PointCloud, Scorer
from gauge3d.geometry.sample import sample_cloud


def features(reference, distorted, **options):
    return np.array(gauge3d.score(reference, distorted, ["msissm"], "cpu", **options).details["msissm"]["features"])


def dense_surface(seed, count=4000, noise=0.0):
    """A wavy sheet 100 units wide, in a box of 1024 that two far clumps span, with too many points to be strays."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(200, 300, (2, count))
    points = np.column_stack([x, y, 400 + 9 * np.sin(x / 11) * np.cos(y / 7) + rng.normal(0, 0.3 + noise, count)])
    points[:20], points[20:40] = (0, 0, 0), (1024, 700, 900)
    return PointCloud(points, rng.integers(0, 256, (count, 3), dtype=np.uint8))


def plane(seed, tilt):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 100, (2, 6000))
    points = np.column_stack([x, y, 300 + tilt * x])
    points[:20] = (1000, 0, 0)
    return PointCloud(points, rng.integers(0, 256, (6000, 3), dtype=np.uint8))


@pytest.mark.parametrize("content", ["loot", "box", "drill", "mask"])
def test_features_match_the_authors_extractor(data, content):
    expected = json.loads((data / "expected.json").read_text())
    names = [name for name in expected if name.startswith(content)]
    scorer = Scorer(data / "clouds" / content / "reference.ply", Options(["msissm"]))
    for name, result in zip(names, scorer.score_all(data / "clouds" / name for name in names), strict=True):
        error = np.abs(np.subtract(result.details["msissm"]["features"], expected[name]["msissm_features"])).mean()
        assert error < (0.015 if content == "box" else 0.004), name


@pytest.mark.parametrize("solver", ["fused", "qr"])
def test_features_match_a_plain_version(solver):
    pair = dense_surface(0), dense_surface(1, 3000, noise=0.5)
    np.testing.assert_allclose(features(*pair, solver=solver), msissm_oracle.features(*pair), atol=1e-4)


def test_a_scale_with_under_30_voxels_uses_them_all():
    reference = dense_surface(0)
    near = (np.abs(reference.points[:, :2] - 250) < 13).all(axis=1)
    distorted = PointCloud(reference.points[near], reference.colors[near])
    assert 10 < len(msissm_oracle.voxelise(distorted.points, distorted.colors, 8)[0]) < 30
    np.testing.assert_allclose(features(reference, distorted), msissm_oracle.features(reference, distorted), atol=1e-4)


@pytest.mark.parametrize("cloud", [sample_cloud(20_000), dense_surface(0), plane(0, 0), plane(0, 0.3)])
def test_a_shuffled_copy_gives_45_zeros_and_a_score_of_1(cloud):
    order = np.random.default_rng(1).permutation(len(cloud))
    result = gauge3d.score(cloud, PointCloud(cloud.points[order], cloud.colors[order]), ["msissm"])
    assert result.details["msissm"]["features"] == [0.0] * 45
    assert result.scores["msissm"] == 1


@pytest.mark.parametrize("tilt", [0, 0.3])
def test_the_solvers_agree_on_flat_content(tilt):
    pair = plane(0, tilt), plane(1, tilt)
    fused = features(*pair)
    assert np.isfinite(fused).all()
    np.testing.assert_allclose(features(*pair, solver="qr"), fused, atol=1e-5)


def test_the_solvers_agree_on_a_real_flat_box(data):
    pair = [data / "clouds/box" / name for name in ("reference.ply", "octree_r05.ply")]
    fused, qr = (gauge3d.score(*pair, ["msissm"], solver=solver).scores["msissm"] for solver in ("fused", "qr"))
    assert qr == pytest.approx(fused, abs=1e-4)


@pytest.mark.parametrize("distance", [1e4, 1e9, 3e38])
def test_stray_points_far_outside_the_box_change_nothing(distance):
    reference, distorted = sample_cloud(5000), sample_cloud(5000, seed=1)
    strays = distance * np.array([(1, 1, 1), (-1, 0, 0), (0, 1, -1)])
    spoiled = PointCloud(np.vstack([distorted.points, strays]), np.vstack([distorted.colors, distorted.colors[:3]]))
    np.testing.assert_array_equal(features(reference, spoiled), features(reference, distorted))


def test_georeferenced_clouds_score_as_at_the_origin():
    pair = sample_cloud(5000), sample_cloud(5000, seed=1)
    moved = [PointCloud(cloud.points.astype(np.float64) / 64 + (5e5, 4.2e6, 100), cloud.colors) for cloud in pair]
    np.testing.assert_array_equal(features(*moved), features(*pair))


@pytest.mark.parametrize("role", ["reference", "distorted"])
def test_a_cloud_too_small_for_a_patch_is_refused_by_name(role):
    cloud = sample_cloud(1000)
    clouds = {"reference": cloud, "distorted": cloud, role: PointCloud(cloud.points[:29], cloud.colors[:29])}
    with pytest.raises(InputError, match=f"^{role}: too small for msissm"):
        gauge3d.score(**clouds, metrics=["msissm"])
