import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gauge3d import InputError, PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d.sweep import summary
from gauge3d.sweep.local import run_sweep
from gauge3d.sweep.plan import Comparison, Row
from sweep.made_up import delta, frame, ladder, results_of

ALL = {"max_bd_rate": ["all=0.5"]}


def missed(results):
    json.dumps(results, allow_nan=False)
    return {gate["score"]: summary.miss(gate) for gate in results["gates"] if not gate["passed"]}


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    """Gives the rows of a toy codec's ladder. `fault` changes each decode's points and colours."""
    folder, cloud = tmp_path_factory.mktemp("gates"), sample_cloud(8000)
    points, colors = np.asarray(cloud.points, float), np.asarray(cloud.colors, float)
    reflectance = colors[:, 1].astype(np.uint8)
    write_ply(folder / "ref.ply", PointCloud(points, cloud.colors, reflectance=reflectance))

    def coded(codec, fault=lambda points, colors: (points, colors), steps=(4, 2, 1, 0.5)):
        rows = []
        for step in steps:
            rng = np.random.default_rng(0)
            own, tints = fault(
                points + rng.normal(0, step / 8, points.shape), colors + rng.normal(0, 4 * step, colors.shape)
            )
            tints = None if tints is None else tints.clip(0, 255).round().astype(np.uint8)
            echo = (reflectance + rng.normal(0, 4 * step, len(points))).clip(0, 255).round().astype(np.uint8)
            write_ply(decode := folder / f"{codec}{step}.ply", PointCloud(own, tints, reflectance=echo[: len(own)]))
            rows.append(Row("ball", codec, f"s{step}", folder / "ref.ply", decode, int(8000 / (step or 0.1))))
        return rows

    return coded


@pytest.fixture(scope="module")
def baseline(coded):
    return run_sweep(coded("good"))


def test_all_passes_a_codec_against_itself_on_every_main_score(coded, baseline):
    results = run_sweep(coded("good"), comparison=Comparison(baseline=baseline, **ALL))
    assert results["passed"]
    assert {"d1_psnr", "d2_psnr", "y_psnr", "cb_psnr", "cr_psnr", "reflectance_psnr", "gauge"} <= {
        gate["score"] for gate in results["gates"]
    }


LUMA = np.array([0.2126, 0.7152, 0.0722])


def bluer(points, colors):
    """Noise in Cb alone."""
    return points, colors + np.random.default_rng(1).normal(0, 5, (len(points), 1)) * [0, -0.1873, 1.8556]


@pytest.mark.parametrize(
    ("fault", "failing", "passing"),
    [
        (lambda points, colors: (points, np.repeat(colors @ LUMA, 3).reshape(-1, 3)), "cr_psnr", "d1_psnr"),
        (lambda points, colors: (points, None), "y_psnr", "d1_psnr"),
        (bluer, "cb_psnr", "d1_psnr"),
        (lambda points, colors: (points[: len(points) * 9 // 10], colors[: len(points) * 9 // 10]), "d1_psnr", None),
    ],
    ids=["grey", "no colour", "chroma", "a tenth dropped"],
)
def test_all_fails_a_faulty_decoder(coded, baseline, fault, failing, passing):
    found = missed(run_sweep(coded("bad", fault), comparison=Comparison(baseline=baseline, **ALL)))
    assert (failing in found, passing in found) == (True, False)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda points, colors: (points, colors), None),
        (lambda points, colors: (points + (np.arange(len(points)) == 5)[:, None], colors), "d1_psnr is"),
        (lambda points, colors: (points, colors + (np.arange(len(points)) == 5)[:, None]), "y_psnr is"),
        (lambda points, colors: (points, None), "has no colors"),
    ],
)
def test_the_lossless_gate_sees_one_wrong_value(coded, fault, reason):
    (gate,) = run_sweep(coded("copy", fault, [0]), comparison=Comparison(lossless=True))["gates"]
    assert gate["passed"] if reason is None else reason in gate["reason"]


@pytest.mark.parametrize("colored", [False, True])
def test_a_decode_without_colours_is_exact_only_if_its_reference_of_the_same_name_has_none(tmp_path, colored):
    cloud, files = sample_cloud(3000), [tmp_path / folder / "ball.ply" for folder in ("reference", "decode")]
    for file, colors in zip(files, [cloud.colors if colored else None, None], strict=True):
        file.parent.mkdir()
        write_ply(file, PointCloud(cloud.points, colors))
    assert run_sweep([Row("ball", "a", "r", *files, 9)], comparison=Comparison(lossless=True))["passed"] != colored


def test_a_decode_that_merged_duplicates_is_not_exact():
    row, result = frame("a", "r1", 100, math.inf)
    results = results_of([(row, replace(result, distorted={"name": "a.ply", "points": 999}))], lossless=True)
    assert "999 points, and the reference 1,000" in results["gates"][0]["reason"]


@given(
    st.lists(st.tuples(st.integers(1, 9), st.sampled_from([30, 30.5, 31, 35, 40, math.inf])), min_size=1, max_size=7),
    st.sampled_from(["pchip", "cubic"]),
)
def test_no_curve_fails_against_itself(points, method):
    frames = [frame("a", f"r{number}", 100 * size, psnr) for number, (size, psnr) in enumerate(points)]
    assert not missed(results_of(frames, baseline=results_of(frames), method=method, max_bd_rate=["all=0"]))


@pytest.mark.parametrize(
    ("old", "test", "reason"),
    [
        ((30, 34, 37, 39), ladder("new", 0.5, [28, 29, 30, 31]), "fallen from 39.00 at r4 to 31.00 at r4, .* only 11%"),
        ((30, 34, 37, 39), ladder("new", 0.5, [20, 21, 22, 23]), "fallen .* only 0%"),
        ((30, 34, 37, 39), ladder("new", 0.9, [30, 34, 37, 37.01]), "fallen .* reaches with fewer bits"),
        ((30, 34, 37, 39), ladder("new")[:2], "fallen .* only 44%"),
        ((30, 34, 37, 39), [frame("new", "a", 700, 38.8), frame("new", "b", 9000, 39.1)], "only 2% .* add lower rates"),
        ((30, 34, 37, math.inf), ladder("new"), "fallen from inf at r4"),
        ((math.inf,) * 4, ladder("new", psnrs=[math.inf, 70, math.inf, math.inf]), "worst d1_psnr has fallen"),
        ((50,) * 4, ladder("new", psnrs=[49] * 4), "best d1_psnr has fallen"),
        ((30, 34, 33, 39), ladder("new", psnrs=[30, 34, 20, 39]), "new turns back: r3"),
        ((30, 34, 33, 39), ladder("new", psnrs=[30, 29, 36, 39]), "new turns back: r2"),
    ],
)
def test_a_gate_does_not_pass_on_what_the_curves_share(old, test, reason):
    found = missed(results_of(ladder("old", psnrs=old) + test, **ALL))
    assert re.search(reason, found["d1_psnr"])


@pytest.mark.parametrize(
    ("old", "test", "note"),
    [
        ((30, 34, 33, 39), ladder("new", psnrs=[30, 34, 32.9, 39]), "both curves turn back at r3"),
        ((30, 34, 33, 39), [frame("new", f"q{n}", 100 << n, q) for n, q in enumerate((30, 34, 33, 39))], "at r3"),
        ((30, 34, 33, 39), ladder("new"), "old turns back at r3"),
        ((math.inf,) * 4, ladder("new", 1.2, [math.inf] * 4), "point by point"),
        ((30, 34, 37, 39), ladder("new", psnrs=[38.5, 42, 45, 47]), ""),
    ],
)
def test_a_gate_does_not_cry_wolf(old, test, note):
    (gate,) = results_of(ladder("old", psnrs=old) + test, max_bd_rate=["d1_psnr=25"])["gates"]
    assert (gate["passed"], note in (gate["note"] or "")) == (True, True)


def test_lossless_geometry_passes_beside_lossy_colours():
    def with_colors(codec, cost):
        return [
            (row, replace(result, scores={"d1_psnr": math.inf, "y_psnr": result.scores["d1_psnr"]}))
            for row, result in ladder(codec, cost, geometry_bytes=round(50 * cost))
        ]

    frames = with_colors("old", 1) + with_colors("new", 1.1)
    assert set(missed(results_of(frames, **ALL))) == {"y_psnr"}
    assert results_of(frames, max_bd_rate=["all:geometry=0.5"])["gates"][0]["percent"] == pytest.approx(10)


def test_lossless_geometry_must_stay_so_at_every_rate_though_its_bits_never_change():
    old = ladder("old", psnrs=[math.inf] * 4, geometry_bytes=50)
    new = ladder("new", psnrs=[math.inf, math.inf, 20, math.inf], geometry_bytes=50)
    found = missed(results_of(old + new, max_bd_rate=["all:geometry=0.5"]))
    assert "the worst d1_psnr has fallen from inf at r4 to 20.00 at r3" in found["d1_psnr"]


def six_rates(codec, labels="123456"):
    return [frame(codec, f"r{label}", 100 << step, 30 + 3 * step) for step, label in enumerate(labels)]


@pytest.mark.parametrize("broken", range(1, 6))
def test_a_decode_that_is_ruined_in_few_bits_is_not_taken_for_a_lower_rate(broken):
    new = six_rates("new")
    new[broken] = frame("new", f"r{broken + 1}", 1, 10)
    found = missed(results_of(six_rates("old") + new, **ALL))
    assert f"to 10.00 at r{broken + 1}, which now has fewer bits than r1" in found["d1_psnr"]


def test_nor_is_the_lowest_rate_of_the_same_ladder():
    ruined = [frame("new", "r1", 1, 10), *six_rates("new")[1:]]
    assert "to 10.00 at r1, which now lies below" in missed(results_of(six_rates("old") + ruined, **ALL))["d1_psnr"]
    cheaper = [ruined[0], *(frame("new", f"r{step + 1}", 70 << step, 30 + 3 * step) for step in range(1, 6))]
    assert "lies below" in missed(results_of(cheaper, baseline=results_of(six_rates("new")), **ALL))["d1_psnr"]


def test_another_codec_may_begin_its_ladder_far_lower():
    lower = [frame("new", f"r{step + 1}", 20 * 3**step, 24 + 5 * step) for step in range(6)]
    assert results_of(six_rates("old") + lower, **ALL)["passed"]


def test_two_codecs_may_number_their_rates_in_opposite_directions():
    assert results_of(six_rates("old") + six_rates("new", "654321"), **ALL)["passed"]


def test_all_takes_the_anchors_scores_and_gives_way_to_a_scores_own_gate():
    plain, more = ladder("a"), ladder("a", also=["y_psnr"])
    newer = results_of(more, baseline=results_of(plain), **ALL)
    assert newer["passed"]
    assert "The anchor has no y_psnr, so a gate on all leaves that out." in summary.notes(newer)
    assert "a r1 has no y_psnr" in missed(results_of(plain, baseline=results_of(more), **ALL))["y_psnr"]
    assert "again" in missed(results_of(more, baseline=results_of(plain), max_bd_rate=["y_psnr=1"]))["y_psnr"]
    assert set(missed(results_of(plain + ladder("b", 1.02), max_bd_rate=["all=0.5", "pcqm=3"]))) == {"d1_psnr"}
    assert not results_of(plain, **ALL)["passed"]


def test_a_score_that_both_lack_at_one_rate_is_left_out():
    frames = ladder("a")[:1] + ladder("a", also=["y_psnr"])[1:]
    results = results_of(frames, baseline=results_of(frames), **ALL)
    assert (results["passed"], delta(results, "y_psnr")["note"]) == (
        True,
        "the baseline's a r1 has no y_psnr, and is left out",
    )


@pytest.mark.parametrize(
    ("gates", "passed"),
    [
        ({"min_score": ["d1_psnr=30"]}, True),
        ({"min_score": ["d1_psnr=30.5"]}, False),
        ({"min_score": ["d1_psnr:r4=39"]}, True),
        ({"min_score": ["d1_psnr:r9=1"]}, False),
        ({"min_score": ["d1_psnr=inf"]}, False),
        ({"min_score": ["y_psnr=1"]}, False),
        ({"max_score": ["pcqm=70"]}, True),
        ({"max_score": ["pcqm=69"]}, False),
        ({"min_score": ["pcqm=69"]}, False),
        ({"max_time_ratio": ["encode=150"]}, True),
        ({"max_time_ratio": ["encode=149%"]}, False),
        ({"max_time_ratio": ["decode=999"]}, False),
        ({"max_bits_ratio": ["999"]}, False),
    ],
)
def test_the_other_gates(gates, passed):
    results = results_of(ladder("old", psnrs=[1, 2, 3, 4], encode_seconds=2) + ladder("new", encode_seconds=3), **gates)
    assert (results["passed"], len(results["gates"]), not missed(results)) == (passed, 1, passed)


def test_one_bad_frame_misses_a_minimum():
    frames = [frame("a", "r1", 100, psnr, frame=number) for number, psnr in enumerate([60, 20, 60])]
    assert results_of(frames, min_score=["d1_psnr=40"])["gates"][0]["reason"] == "d1_psnr is 20 at r1, frame 1"


@pytest.mark.parametrize("gates", [{"max_bits_ratio": ["total=101"]}, {"max_bd_rate": ["all=1"]}])
def test_lossless_codecs_are_gated_on_their_bits(gates):
    def passes(size, psnr=math.inf):
        return results_of([frame("old", "r", 1000, math.inf), frame("new", "r", size, psnr)], **gates)["passed"]

    assert [passes(1010), passes(1011), passes(500, 90)] == [True, False, False]


@pytest.mark.parametrize(
    "gates",
    [
        {"min_score": ["all=1"]},
        {"min_score": ["pcqm=inf"]},
        {"max_score": ["d1_psnr=70"]},
        {"max_time_ratio": ["110"]},
        {"max_time_ratio": ["both=110"]},
        {"max_bits_ratio": ["colour=100"]},
    ],
)
def test_a_malformed_gate_is_refused(gates):
    with pytest.raises(InputError):
        Comparison(**gates)
