import json
import math

import numpy as np
import pytest
from scipy.spatial import KDTree

import gauge3d
from core import generated
from gauge3d import InputError, Options, PointCloud, Scorer
from gauge3d.geometry.sample import sample_cloud

ALL = ["d1", "d2", "color", "reflectance"]


def shuffled(cloud):
    order = np.random.default_rng(0).permutation(len(cloud))
    arrays = cloud.points, cloud.colors, cloud.normals, cloud.reflectance
    return PointCloud(*(None if values is None else values[order] for values in arrays))


def sphere(count, radius, seed):
    directions = np.random.default_rng(seed).normal(size=(count, 3))
    return radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)


@pytest.mark.parametrize("content", ["loot", "box", "drill", "mask"])
def test_psnrs_match_pc_error(data, content):
    expected = json.loads((data / "expected.json").read_text())
    names = [name for name in expected if name.startswith(content)]
    scorer = Scorer(data / "clouds" / content / "reference.ply", Options(["d1", "d2", "color"]))
    for name, result in zip(names, scorer.score_all(data / "clouds" / name for name in names), strict=True):
        assert result.details["d1"]["peak"] == expected[name]["peak"]
        for key, value in expected[name]["pc_error"].items():
            assert result.scores[key] == pytest.approx(float(value), abs=1e-4), (name, key)


def test_scores_are_the_worse_of_the_two_directions():
    a, b = generated.unique()
    result = gauge3d.score(a, b, ALL, peak=100)
    forward, nearest = KDTree(b.points).query(a.points)
    assert result.details["d1"]["reference_to_distorted"]["d1_mse"] == pytest.approx(np.mean(forward**2))
    error = np.mean((a.reflectance.astype(float) - b.reflectance[nearest]) ** 2)
    expected = 10 * np.log10(65535**2 / error)
    assert result.details["reflectance"]["reference_to_distorted"]["reflectance_psnr"] == pytest.approx(expected)
    for details in result.details.values():
        for key, value in details["reference_to_distorted"].items():
            if key.endswith("psnr") and key != "yuv_psnr":
                assert result.scores[key] == min(value, details["distorted_to_reference"][key])
    scores = result.scores
    assert scores["yuv_psnr"] == (6 * scores["y_psnr"] + scores["cb_psnr"] + scores["cr_psnr"]) / 8


def test_the_order_of_the_points_does_not_matter():
    a, b = generated.tied()
    a = PointCloud(a.points, a.colors, reflectance=a.reflectance)  # Of duplicates, the first one's normal counts.
    assert gauge3d.score(a, b, ALL).scores == gauge3d.score(shuffled(a), shuffled(b), ALL).scores
    same = gauge3d.score(a, shuffled(a), ALL).scores
    assert all(value == (0 if key.endswith("mse") else math.inf) for key, value in same.items())


@pytest.mark.parametrize(
    ("points", "peak", "source"),
    [
        ([(0, 0, 0), (5, 1023, 7)], 1023, "bit depth"),
        ([(0, 0, 0), (5, 1024, 7)], 2047, "bit depth"),
        ([(900, 900, 900), (901, 905, 907)], 1023, "bit depth"),
        ([(-600, 0, 0), (600, 0, 0)], 2047, "bit depth"),
        ([(500_000, 4_200_000, 0), (500_100, 4_200_200, 9)], 255, "bit depth"),
        ([(0.5, 0, 0), (3.5, 4, 12)], 13, "box diagonal"),
    ],
)
def test_the_default_peak(points, peak, source):
    reference = PointCloud(points)
    result = gauge3d.score(reference, PointCloud(reference.points + np.array([0.25, 0, 0])), ["d1"])
    assert (result.details["d1"]["peak"], result.details["d1"]["peak_source"]) == (peak, source)
    assert result.scores["d1_psnr"] == pytest.approx(10 * math.log10(3 * peak**2 * 16))


def test_a_cloud_finer_than_the_tie_tolerance_does_not_differ_from_itself():
    cloud, _ = generated.minute()
    scores = gauge3d.score(cloud, cloud, ["d2", "color"]).scores
    assert (scores["d2_mse"], scores["y_psnr"]) == (0, math.inf)


def test_a_single_point_needs_a_peak():
    point = PointCloud([(1.0, 2, 3)])
    with pytest.raises(InputError, match="give `peak`"):
        gauge3d.score(point, point, ["d1"])
    result = gauge3d.score(point, PointCloud([(1.0, 2, 5)]), ["d1"], peak=7)
    assert (result.scores["d1_mse"], result.details["d1"]["peak_source"]) == (4, "given")


@pytest.mark.parametrize("stray", [[], [(0, 0, 0)]])
def test_georeferenced_clouds_keep_their_millimetres(stray):
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(0, 9000, (5000, 3)) + np.array([5e5, 4.2e6, 0]), *stray])
    noise = rng.normal(0, 1e-3, points.shape)
    result = gauge3d.score(PointCloud(points), PointCloud(points + noise), ["d1"])
    assert result.scores["d1_mse"] == pytest.approx((noise**2).sum(axis=1).mean(), rel=1e-6)
    assert result.details["d1"]["precision"] == "float64"


def test_estimated_normals_do_not_cancel():
    points, inner = sphere(20_000, 100, 0), PointCloud(sphere(1500, 99, 1))
    estimated = gauge3d.score(PointCloud(points), inner, ["d2"])
    exact = gauge3d.score(PointCloud(points, normals=points / 100), inner, ["d2"])
    assert (estimated.details["d2"]["normals"], exact.details["d2"]["normals"]) == ("estimated", "reference")
    assert estimated.scores["d2_mse"] == pytest.approx(exact.scores["d2_mse"], rel=0.02)


@pytest.mark.parametrize("filler", [0, np.nan])
def test_normals_that_are_all_missing_are_estimated(filler):
    a, b = sample_cloud(2000), sample_cloud(2000, seed=1)
    result = gauge3d.score(PointCloud(a.points, normals=np.full(a.points.shape, filler)), b, ["d2"])
    assert (result.details["d2"]["normals"], result.scores) == ("estimated", gauge3d.score(a, b, ["d2"]).scores)


def test_a_point_without_a_normal_counts_with_its_whole_distance():
    points = np.array([(0.0, 0, 0), (50, 0, 0), (99, 0, 0)])
    reference = PointCloud(points, normals=[(0, 0, 1), (np.nan, 0, 0), (0, np.inf, 0)])
    scores = gauge3d.score(reference, PointCloud(points + np.array([0, 3, 4])), ["d2"]).scores
    assert scores["d2_mse"] == (16 + 25 + 25) / 3


def test_normals_come_from_a_file_of_the_same_points_in_any_order():
    a, b = generated.unique()
    result = gauge3d.score(PointCloud(a.points), b, ["d2"], normals=shuffled(a))
    assert (result.details["d2"]["normals"], result.scores) == ("file", gauge3d.score(a, b, ["d2"]).scores)
    with pytest.raises(InputError, match="normals file is of another cloud"):
        gauge3d.score(a, b, ["d2"], normals=b)
    with pytest.raises(InputError, match="given for the normals, has none"):
        gauge3d.score(a, b, ["d2"], normals=PointCloud(a.points))
