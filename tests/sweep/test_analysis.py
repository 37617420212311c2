import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator

from gauge3d import InputError
from gauge3d.errors import problem
from gauge3d.sweep.baseline import read_baseline
from gauge3d.sweep.bd import bd_quality, bd_rate
from gauge3d.sweep.local import run_sweep
from gauge3d.sweep.plan import Comparison
from gauge3d_models.model import load_model
from sweep.made_up import delta, frame, ladder, results_of


def mean_gap(anchor, test, method):
    low, high = max(anchor[0, 0], test[0, 0]), min(anchor[-1, 0], test[-1, 0])
    fits = [
        PchipInterpolator(*curve.T).antiderivative()
        if method == "pchip"
        else np.polynomial.Polynomial.fit(*curve.T, 3).integ()
        for curve in (anchor, test)
    ]
    return (fits[1](high) - fits[1](low) - fits[0](high) + fits[0](low)) / (high - low)


@given(st.integers(0, 10**6), st.sampled_from([("pchip", 2), ("pchip", 3), ("pchip", 7), ("cubic", 4), ("cubic", 7)]))
def test_deltas_agree_with_scipy_and_numpy(seed, case):
    rng, (method, count) = np.random.default_rng(seed), case
    logs = [np.cumsum(rng.uniform(0.1, 1, (count, 2)), axis=0) for _ in range(2)]
    logs = [(curve - curve.mean(axis=0) + rng.uniform(0, 0.04, 2)) * (1, 8) + (0, 60) for curve in logs]
    curves = [[(10**rate, quality) for rate, quality in curve.tolist()] for curve in logs]
    expected = 100 * (10 ** mean_gap(*(curve[:, ::-1] for curve in logs), method) - 1)
    assert bd_rate(*curves, method).value == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert bd_quality(*curves, method).value == pytest.approx(mean_gap(*logs, method), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("method", ["pchip", "cubic"])
def test_half_the_bytes_is_minus_fifty_percent_whichever_way_a_score_runs(method):
    results = results_of(ladder("old") + ladder("new", 0.5)[::-1], method=method)
    for score, sign in ("d1_psnr", 1), ("d1_mse", -1), ("pcqm", -1):
        found = delta(results, score)
        assert (found["percent"], found["overlap"], found["quality_overlap"]) == pytest.approx((-50, 1, 0.5))
        assert found["quality"] * sign > 0


@pytest.mark.parametrize(
    ("test", "method", "reason"),
    [
        (ladder("new")[:1], "pchip", "too few points"),
        (ladder("new")[:3], "cubic", "too few points"),
        (ladder("new", psnrs=[math.inf] * 4), "pchip", "too few points"),
        (ladder("new", psnrs=[40, 41, 42, 43]), "pchip", "do not overlap"),
        (ladder("new", psnrs=[30, 35, 34, 39]), "pchip", "new turns back: r3 costs more than r2"),
        ([*ladder("new"), frame("new", "r5", 800, 41)], "pchip", "same rate at r4 and r5"),
        ([*ladder("new"), frame("new", "r5", 900, 0, error=problem(422, "x", "bad"))], "pchip", "r5 could not be"),
        (ladder("new", details={"d1": {"version": 1, "peak": 511.0}}), "pchip", "another d1 peak"),
        (ladder("new", content="other"), "pchip", "too few points"),
    ],
)
def test_without_a_number_there_is_a_reason_and_the_gate_fails(test, method, reason):
    results = results_of(ladder("old") + test, method=method, max_bd_rate=["d1_psnr=1000"])
    found = delta(results, content="loot")
    assert found["percent"] is None
    assert reason in found["reason"] == results["gates"][0]["reason"]
    assert not results["passed"]
    assert delta(results, key="bd_rate_average")["percent"] is None
    json.dumps(results, allow_nan=False)


def test_one_content_fails_a_gate_that_the_average_meets():
    frames = ladder("old") + ladder("new", 0.5) + ladder("old", content="mask") + ladder("new", 1.1, content="mask")
    results = results_of(frames, max_bd_rate=["d1_psnr:total=0.5%"])
    assert delta(results, key="bd_rate_average")["percent"] == pytest.approx(-20)
    assert [(gate["content"], gate["passed"]) for gate in results["gates"]] == [("loot", True), ("mask", False)]
    assert results_of(frames, max_bd_rate=["d1_psnr=10.1"])["passed"]
    for gate in "d1_psnr:geometry=99", "y_psnr=99":
        assert not results_of(frames, max_bd_rate=[gate])["passed"]
    assert not results_of(ladder("alone"), max_bd_rate=["d1_psnr=99"])["passed"]


@pytest.mark.parametrize("gate", ["d1_psnr", "d1=1", "d1_psnr:colour=1", "d1_psnr=nan", "d1_psnr=0,5"])
def test_a_malformed_gate_is_refused(gate):
    with pytest.raises(InputError):
        Comparison(max_bd_rate=[gate])


def test_frames_are_pooled():
    frames = [frame("a", "r1", 100, 60.0, frame=1), frame("a", "r1", 500, math.inf, points=3000, frame=0)]
    frames += [frame("a", "r2", 900, math.inf, frame=number) for number in (0, 1)]
    lossy, lossless = results_of(frames)["points"]
    assert lossy["bits_per_point"] == {"total": 8 * 600 / 4000}
    assert lossy["scores"]["d1_psnr"] == (60 + 99.99) / 2
    assert [(own["frame"], own["scores"]["d1_psnr"]) for own in lossy["frames"]] == [(0, "Infinity"), (1, 60)]
    assert lossless["scores"]["d1_psnr"] == "Infinity"


# As release 0.1 wrote it, less what a baseline does not need. Never edit this: every later release must read it.
VERSION_1 = """{"format": 1, "points": [
{"content": "loot", "codec": "mine", "rate": "r1", "bits_per_point": {"total": 0.8}, "scores": {"d1_psnr": 30.0},
 "error": null, "conditions": {"reference": "aa", "d1 version": "1", "d1 peak": "1023.0", "msissm model": "ab"}},
{"content": "loot", "codec": "mine", "rate": "r2", "bits_per_point": {"total": 1.6}, "scores": {"d1_psnr": 34.0},
 "error": null, "conditions": {"reference": "aa", "d1 version": "1", "d1 peak": "1023.0", "msissm model": "ab"}}]}"""


def test_a_baseline_is_the_anchor_only_under_the_same_conditions(tmp_path):
    (tmp_path / "results.json").write_text(VERSION_1)
    baseline = read_baseline(tmp_path / "results.json")
    for codec in "mine", "renamed":
        assert delta(results_of(ladder(codec, 1.25)[:2], baseline=baseline))["percent"] == pytest.approx(25)


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"d1": {"version": 2}}, "another d1 version .*; score the baseline's decodes again"),
        ({"d1": {"peak": 511.0}}, "another d1 peak .*; add --peak 1023, or"),
    ],
)
def test_a_baseline_is_refused_only_for_a_gated_score(details, message):
    baseline, frames = json.loads(VERSION_1), ladder("mine", details=details)
    with pytest.raises(InputError, match=message):
        results_of(frames, baseline=baseline, max_bd_rate=["d1_psnr=0"])
    assert "the baseline's mine r1 was scored with another d1" in delta(results_of(frames, baseline=baseline))["reason"]


def test_another_model_leaves_the_psnrs_gated_and_is_named_if_its_score_is():
    def scored(sha256, **comparison):
        details = {"msissm": {"model": "m", "model_sha256": sha256}}
        return results_of(ladder("mine", details=details, also=["msissm"]), **comparison)

    baseline = scored(load_model("msissm-v1").sha256)
    results = scored("cd", baseline=baseline, max_bd_rate=["d1_psnr=0"])
    assert results["passed"]
    assert "another msissm model (msissm-v1, not cd)" in delta(results, "msissm")["reason"]
    with pytest.raises(InputError, match="add --model msissm-v1"):
        scored("cd", baseline=baseline, max_bd_rate=["msissm=0"])


def test_labels_in_two_unicode_forms_are_one():
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    baseline = json.loads(VERSION_1.replace("loot", decomposed).replace("mine", decomposed))
    frames = ladder(composed, content=composed)[:2] + ladder(decomposed, content=decomposed)[2:]
    assert delta(results_of(frames, baseline=baseline, anchor=decomposed), content=composed)[
        "percent"
    ] == pytest.approx(0, abs=2)


def test_each_codec_meets_its_namesake_in_a_baseline():
    baseline = results_of(ladder("a") + ladder("b", 2))
    results = results_of(ladder("a", 1.1) + ladder("b"), baseline=baseline)
    assert [delta(results, codec=codec)["percent"] for codec in "ab"] == pytest.approx([10, -50])
    assert delta(results_of(ladder("c"), baseline=baseline, anchor="b"))["percent"] == pytest.approx(-50)
    with pytest.raises(InputError, match="no codec 'c'"):
        results_of(ladder("c"), baseline=baseline)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON"),
        ("[]", "not the results"),
        ('{"format": 1, "points": []}', "not the"),
        ('{"format": 2}', "newer"),
    ],
)
def test_a_bad_baseline_is_named(tmp_path, text, message):
    (tmp_path / "old.json").write_text(text)
    with pytest.raises(InputError, match=f"old.json: .*{message}"):
        read_baseline(tmp_path / "old.json")


@pytest.mark.parametrize("gates", ["d1_psnr=0", iter(["d1_psnr=0"])])
def test_one_gate_or_an_iterator_of_them_still_counts(gates):
    results = results_of(ladder("old") + ladder("new", 2), max_bd_rate=gates)
    assert [gate["passed"] for gate in results["gates"]] == [False]


def test_a_baseline_with_another_file_of_normals_is_refused():
    def scored(sha256, **comparison):
        details = {"d2": {"normals": "file", "normals_file": {"name": "normals.ply", "sha256": sha256}}}
        return results_of(ladder("mine", details=details, also=["d2_psnr"]), **comparison)

    assert delta(scored("ab", baseline=scored("ab")))["percent"] == 0
    with pytest.raises(InputError, match=r"another d2 normals file .* add --normals with the file"):
        scored("cd", baseline=scored("ab"), max_bd_rate=["d2_psnr=0"])
    without_hash = results_of(ladder("mine", details={"d2": {"normals": "file"}}))
    assert delta(scored("cd", baseline=without_hash))["percent"] == 0


def test_rows_made_in_python_are_checked_like_a_manifests():
    row, _ = frame("a", "r1", 100, 30)
    with pytest.raises(InputError, match=r"rows\.1: loot/a/r1 is repeated"):
        run_sweep([row, row])
    with pytest.raises(InputError, match="at least one row"):
        run_sweep([])
