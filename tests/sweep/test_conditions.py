"""A baseline may predate a condition. What it was scored with then must still count."""

import pytest

from gauge3d.sweep.conditions import difference


def test_a_baseline_without_a_reflectance_peak_had_65535():
    old = {"reflectance version": "1"}
    assert difference(old | {"reflectance peak": "65535.0"}, old, "reflectance_psnr") is None
    found = difference(old | {"reflectance peak": "255.0"}, old, "reflectance_psnr")
    assert found.remedy.startswith("add --reflectance-peak 65535,")


@pytest.mark.parametrize(("score", "comparable"), [("msissm", False), ("d1_psnr", True)])
def test_a_baseline_that_kept_the_strays_serves_only_the_scores_that_count_them(score, comparable):
    old = {"msissm version": "1", "d1 version": "1"}
    assert (difference(old | {"msissm strays": "2"}, old, score) is None) == comparable
