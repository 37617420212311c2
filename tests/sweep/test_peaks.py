import copy
import math

import numpy as np
import pytest

import gauge3d
from gauge3d import Options, PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.sweep import summary
from gauge3d.sweep.local import run_sweep
from gauge3d.sweep.plan import Comparison, Row


@pytest.fixture
def rows(tmp_path):
    """Two frames, of which only the second reaches past 511."""
    rows = []
    for frame, side in enumerate((500, 600)):
        points = np.random.default_rng(frame).integers(0, side, (300, 3)).astype(float)
        write_ply(reference := tmp_path / f"{frame}.ply", PointCloud(points))
        for step in 2, 8:
            write_ply(decode := tmp_path / f"{frame}_{step}.ply", PointCloud(points // step * step))
            rows.append(Row("walk", "a", f"s{step}", reference, decode, 800 // step, frame=frame))
    return rows


def test_a_sequence_scores_as_if_its_largest_default_peak_were_given(rows):
    default, given = (run_sweep(rows, Options(["d1", "d2"], peak=peak)) for peak in (None, 1023))
    for ours, theirs in zip(default["points"], given["points"], strict=True):
        assert ours["scores"] == pytest.approx(theirs["scores"], rel=1e-12)
        assert ours["conditions"] == theirs["conditions"]
        ways = [point["frames"][0]["details"]["d1"]["distorted_to_reference"] for point in (ours, theirs)]
        assert ways[0] == pytest.approx(ways[1], rel=1e-12)
    assert "Peak of walk: 1023." in summary.notes(default)


def test_a_baseline_with_a_peak_for_each_frame_still_gates(rows):
    baseline = copy.deepcopy(run_sweep(rows, Options(["d1"])))
    for point, row in zip(baseline["points"], rows, strict=False):
        point["frames"][0] |= gauge3d.score(row.reference, row.distorted, ["d1"]).to_dict()
        point["scores"]["d1_psnr"] -= 10 * math.log10(1023 / 511)
        point["conditions"]["d1 peak"] = "0" * 64
    results = run_sweep(rows, Options(["d1"]), Comparison(max_bd_rate=["d1_psnr=0"], baseline=baseline))
    assert results["gates"][0]["percent"] == 0


def test_a_preset_gives_way_to_an_option(rows):
    pair = rows[0].reference, rows[0].distorted
    peaks = [gauge3d.score(*pair, ["d1"], preset="kitti", peak=peak).details["d1"]["peak"] for peak in (None, 5)]
    assert peaks == [59.70, 5]
