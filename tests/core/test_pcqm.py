import json

import numpy as np
import pytest
from scipy.integrate import quad

import gauge3d
from core import generated
from gauge3d import PointCloud
from gauge3d.compute import get_device
from gauge3d.metrics.pcqm.lightness import lightness
from gauge3d.spatial import balls
from tests_support import impatient_searches


def pcqm(reference, distorted):
    return gauge3d.score(reference, distorted, ["pcqm"])


def test_real_pairs_are_within_the_spread_that_ties_cause(data):
    expected = {name: row for name, row in json.loads((data / "expected.json").read_text()).items() if "pcqm" in row}
    assert len(expected) == 4
    for name, row in expected.items():
        result = pcqm(data / "clouds" / row["reference"], data / "clouds" / name)
        assert result.scores["pcqm"] == pytest.approx(row["pcqm"], rel=0.015), name


def test_without_ties_the_features_are_the_originals():
    result = pcqm(*generated.sheet())
    found = [result.details["pcqm"][name] for name in ("f3", "f4", "f6")] + [result.scores["pcqm"]]
    assert found == pytest.approx([0.431771, 0.000492973, 0.127357, 0.00513332], rel=1e-5)


def test_an_identical_cloud_scores_0():
    reference, _ = generated.sheet()
    assert pcqm(reference, PointCloud(reference.points[::-1], reference.colors[::-1])).scores["pcqm"] == 0


def test_the_order_does_not_matter_even_among_duplicates():
    pair = generated.tied()
    backwards = [PointCloud(cloud.points[::-1], cloud.colors[::-1]) for cloud in pair]
    assert pcqm(*pair).scores == pcqm(*backwards).scores


def test_a_cloud_far_from_the_origin_is_scored_from_its_corner():
    pair, offset = generated.sheet(), np.array([5e5, 4.2e6, 100])
    near, far = (
        pcqm(*(PointCloud(cloud.points - pair[0].low + shift, cloud.colors) for cloud in pair)) for shift in (0, offset)
    )
    assert (near.details["pcqm"]["origin"], far.details["pcqm"]["origin"]) == ([0, 0, 0], offset.tolist())
    assert far.scores["pcqm"] == pytest.approx(near.scores["pcqm"], rel=1e-6)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_handful_of_points_gives_a_finite_score(count):
    reference, distorted = generated.sheet()
    few = PointCloud(distorted.points[:count], distorted.colors[:count])
    assert all(0 < pcqm(*pair).scores["pcqm"] < 1 for pair in ((reference, few), (few, reference)))


def test_lightness_is_the_integral_of_the_ciede2000_weight():
    greys = np.array([0, 10, 118, 200, 255], np.uint8)
    values = lightness(get_device("cpu"), greys.repeat(3).reshape(-1, 3), np.arange(5))
    srgb = greys / 255
    y = 0.9999565 * np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    stars = 116 * np.where(y > 0.008856, np.cbrt(y), 841 * y / 108 + 4 / 29) - 16
    expected = [quad(lambda t: 1 / (1 + 0.015 * (t - 50) ** 2 / np.sqrt(20 + (t - 50) ** 2)), 0, L)[0] for L in stars]
    assert values == pytest.approx(expected, abs=1e-5)


def test_copies_of_a_point_count_as_so_many_points_in_almost_one_place():
    rng, exact, apart = np.random.default_rng(0), [], []
    for cloud, most in zip(generated.sheet(), (5, 3), strict=True):
        copies = rng.integers(1, most, len(cloud))
        points, colors = cloud.points.astype(float).repeat(copies, axis=0), cloud.colors.repeat(copies, axis=0)
        colors = colors if exact else colors ^ rng.integers(0, 64, colors.shape, np.uint8)
        exact.append(PointCloud(points, colors))
        apart.append(PointCloud(points + rng.normal(0, 1e-12, points.shape), colors))
    assert pcqm(*exact).details["pcqm"]["f6"] != pytest.approx(pcqm(*generated.sheet()).details["pcqm"]["f6"], rel=0.1)
    found, expected = ([pcqm(*pair).details["pcqm"][name] for name in ("f3", "f4", "f6")] for pair in (exact, apart))
    assert found == pytest.approx(expected, rel=1e-6)


def test_a_collapsed_decode_scores_the_same_through_shortlists():
    reference, distorted = generated.sheet()
    middle = distorted.points.mean(axis=0)
    blob = PointCloud((distorted.points[:3000] - middle) / 50 + middle, distorted.colors[:3000])
    expected = gauge3d.score(reference, blob, ["pcqm"], any_frame=True).scores
    with impatient_searches():
        assert gauge3d.score(reference, blob, ["pcqm"], any_frame=True).scores == expected


def test_clusters_that_its_windows_would_swallow_are_refused_and_so_is_a_speck():
    reference, distorted = generated.sheet()
    clusters = PointCloud(reference.points + np.arange(len(reference))[:, None] % 2 * 1e6, reference.colors)
    speck = PointCloud(distorted.points.astype(float) * 1e-10, distorted.colors)
    for pair, cause in ((clusters, clusters), "parts that lie far apart"), ((reference, speck), "collapsed to specks"):
        with pytest.raises(gauge3d.InputError, match=cause) as caught:
            gauge3d.score(*pair, ["pcqm"], any_frame=True)
        assert caught.value.code == "too_crowded"


def test_a_lidar_scan_is_not_too_crowded(data):
    points = gauge3d.read(data / "lidar/kitti_000000.bin").points
    scan = PointCloud(points, np.full(points.shape, 128, np.uint8))
    assert pcqm(scan, scan).scores["pcqm"] == 0


def test_a_long_run_logs_its_progress_and_gives_the_same_score(monkeypatch, caplog):
    expected = pcqm(*generated.sheet()).scores
    assert "pairs" not in caplog.text
    monkeypatch.setattr(balls, "_MANY_PAIRS", 0)
    monkeypatch.setattr(balls, "_SECONDS_BETWEEN_REPORTS", 0)
    assert pcqm(*generated.sheet()).scores == expected
    assert "PCQM's statistics: 50% of about" in caplog.text


def test_copies_keep_their_colours_where_float32_would_round_points_into_other_cells():
    cloud, _ = generated.tied()
    below = PointCloud(cloud.points.astype(float) * (1 - 1e-13), cloud.colors)
    shift = np.random.default_rng(0).normal(0, 0.1, (24, 24, 24, 3))[tuple(cloud.points.astype(int).T)]
    decode = PointCloud(cloud.points + shift, cloud.colors)
    found, expected = (pcqm(reference, decode).details["pcqm"]["f4"] for reference in (below, cloud))
    assert found == pytest.approx(expected, rel=1e-6)
