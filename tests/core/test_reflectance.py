import math

import numpy as np
import pytest

import gauge3d
from gauge3d import PointCloud
from gauge3d.geometry.sample import sample_cloud

POINTS = sample_cloud(2000).points
LEVELS = np.random.default_rng(0).integers(0, 250, len(POINTS))


def score(reference, distorted, **options):
    return gauge3d.score(*(PointCloud(POINTS, reflectance=own) for own in (reference, distorted)), **options)


@pytest.mark.parametrize(("unit", "peak"), [(1, 255), (1 / 255, 1), (257, 65535), (-1, 255)])
def test_it_is_a_default_and_its_peak_is_that_of_the_references_scale(unit, peak):
    result = score(LEVELS * unit, (LEVELS + 2) * unit)
    assert result.scores["reflectance_psnr"] == pytest.approx(20 * math.log10(255 / 2))
    assert result.details["reflectance"]["peak"] == peak


def test_lost_reflectance_scores_low_even_beside_one_odd_value():
    for reference in LEVELS, np.append(LEVELS[1:], 256), np.append(LEVELS[1:], 65535):
        assert score(reference, 0 * LEVELS).scores["reflectance_psnr"] < 6


def test_mpegs_peak_can_be_given():
    for options in {"reflectance_peak": 65535}, {"preset": "gpcc"}:
        assert score(LEVELS, LEVELS + 1, **options).scores["reflectance_psnr"] == pytest.approx(96.33, abs=0.005)


@pytest.mark.parametrize(
    ("reference", "distorted", "reason"),
    [
        (LEVELS, None, "distorted has no reflectance"),
        (LEVELS / 255, LEVELS, "give both on one scale"),
        (LEVELS, LEVELS / 255, "give both on one scale"),
        (LEVELS, LEVELS * 257, "give both on one scale"),
        (LEVELS, np.append(LEVELS[1:], np.nan), "distorted: its reflectance is not finite"),
        (np.append(LEVELS[1:], np.inf), LEVELS, "reference: its reflectance is not finite"),
    ],
)
def test_what_cannot_be_compared_is_skipped_with_the_reason(reference, distorted, reason):
    result = score(reference, distorted)
    assert reason in result.skipped["reflectance"]
    assert result.scores["d1_psnr"] == math.inf
    with pytest.raises(gauge3d.InputError, match=reason):
        score(reference, distorted, metrics=["reflectance"])


@pytest.mark.parametrize("values", [None, 0 * LEVELS])
def test_a_reference_without_any_hears_nothing_of_it(values):
    result = score(values, values)
    assert "reflectance" not in result.skipped | result.details


def test_a_kitti_scan_keeps_its_own_fractions(data):
    scan = gauge3d.read(data / "lidar/kitti_000000.bin")
    result = gauge3d.score(scan, PointCloud(scan.points, reflectance=scan.reflectance + 0.01))
    assert result.scores["reflectance_psnr"] == pytest.approx(40, abs=1e-3)
    assert result.scores["gauge"] == 1
