"""The contribution table against calculations by hand, by the rules of MPEG's workbook."""

import math
from io import BytesIO

import pytest
from openpyxl import load_workbook

from gauge3d.sweep import summary
from gauge3d.sweep.contribution import contributions
from gauge3d.sweep.headline import headlines
from gauge3d.sweep.outputs import FILES
from sweep.made_up import frame, ladder, results_of


def tables(results):
    (contribution,) = contributions(results)
    return {part.caption: contribution.table(part) for part in contribution.parts}


def test_the_overall_average_is_that_of_the_contents_and_times_are_geometric():
    frames = []
    for content, group, cost, seconds in ("a", "A", 0.5, 8), ("c", "B", 1.3, 1), ("b", "A", 0.9, 2):
        frames += ladder("old", content=content, class_=group, encode_seconds=2)
        frames += ladder("new", cost, content=content, class_=group, encode_seconds=seconds)
    results = results_of(frames)
    rates, ratios = tables(results).values()
    assert rates["content"] == ["a", "b", "c", "A average", "B average", "Overall average"]
    assert [delta["percent"] for delta in results["bd_rate_by_class"] if delta["score"] == "d1_psnr"] == pytest.approx(
        [-30, 30]
    )
    # The cube root of 8 x 2 x 1 is 2.5198.
    assert ratios["encode time"] == ["400.00%", "100.00%", "50.00%", "200.00%", "50.00%", "125.99%"]


def test_the_spreadsheet_holds_the_averages_as_numbers():
    frames = []
    for content, group, cost in ("a", "A", 0.5), ("b", "A", 0.9), ("c", "B", 1.3):
        frames += ladder("old", content=content, class_=group) + ladder("new", cost, content=content, class_=group)
    sheet = load_workbook(BytesIO(FILES["contribution.xlsx"][1](results_of(frames))))["Summary"]
    found = {row[1]: row[2] for row in sheet.iter_rows(values_only=True) if isinstance(row[2], float)}
    expected = {"a": -0.5, "b": -0.1, "c": 0.3, "A average": -0.3, "B average": 0.3, "Overall average": -0.1}
    assert found == pytest.approx(expected)


def test_a_class_of_lossless_codecs_has_the_ratio_of_its_mean_bits_per_point():
    frames = []
    for content, points, old, new in ("a", 1000, 100, 50), ("b", 2000, 1800, 1800):
        for codec, size in ("old", old), ("new", new):
            frames.append(frame(codec, "r", size, math.inf, content, points, class_="A", geometry_bytes=size // 2))
    results = results_of(frames)
    # (0.4 + 7.2) / (0.8 + 7.2), where the mean of the ratios would be 75%.
    ((caption, table),) = tables(results).items()
    assert (caption, table["total bits"]) == ("Ratio to the anchor", ["50.00%", "100.00%", "95.00%", "95.00%"])
    assert table["geometry bits"] == table["total bits"]
    assert not summary.bd_table(results)["content"]
    assert headlines(results) == ["new beats old: new needs 5.0% fewer bits for an exact copy."]


def test_a_sequence_has_a_rate_in_megabits_and_its_frames_times():
    frames = [
        frame("a", "r1", size, 40, frame=n, fps=30.0, decode_seconds=0.5) for n, size in enumerate([10**5, 2 * 10**5])
    ]
    (point,) = results_of(frames)["points"]
    assert (point["mbit_per_second"], point["seconds"]) == (pytest.approx({"total": 36}), {"decode": 1})


def test_a_missing_time_costs_only_its_ratio():
    results = results_of(ladder("old") + ladder("new", 0.5, encode_seconds=1))
    assert [table[list(table)[1]][0] for table in tables(results).values()] == ["-50.00%", "n/a"]
    assert "loot, new (encode ratio): old r1 has no encode_seconds." in summary.remarks(results)


@pytest.mark.parametrize(
    ("test", "sentence"),
    [
        (ladder("new", 0.5), "new beats old: new needs 50.0% fewer bits for the same d1_psnr."),
        (ladder("new", 1.25), "old beats new: new needs 25.0% more bits for the same d1_psnr."),
        (ladder("new"), "new and old are level: new needs as many bits for the same d1_psnr."),
        (ladder("new")[:1], "new cannot be ranked against old: no score has a BD-rate on every content."),
    ],
)
def test_the_opening_sentence_names_the_winner(test, sentence):
    assert headlines(results_of(ladder("old") + test)) == [sentence]


def test_a_codec_that_loses_on_one_score_has_not_won():
    frames = ladder("old", also=["cb_psnr"]) + ladder("new", 0.8, also=["cb_psnr"])
    for _, result in frames[4:]:
        result.scores["cb_psnr"] -= 3
    (sentence,) = headlines(results_of(frames))
    assert sentence.startswith("Neither new nor old wins on every score: new needs 20.0% fewer bits")
    assert sentence.endswith("in cb_psnr.")


def test_nobody_wins_on_a_sliver():
    (sentence,) = headlines(results_of(ladder("old") + ladder("new", 0.1, [27, 28, 29, 31])))
    assert sentence.startswith("new and old cannot be ranked")
    assert sentence.endswith("but the curves hardly overlap in d1_psnr, pcqm.")


def test_a_score_that_is_newer_than_the_baseline_does_not_stop_the_ranking():
    results = results_of(ladder("a", 0.5, also=["gauge"]), baseline=results_of(ladder("a")))
    assert headlines(results) == ["a beats a (baseline): a needs 50.0% fewer bits for the same d1_psnr."]


def test_a_codec_that_is_not_exact_is_not_ranked_against_a_lossless_one():
    results = results_of([frame("old", "r", 100, math.inf), frame("new", "r", 50, 80)])
    assert list(tables(results)) == ["Ratio to the anchor"]
    assert headlines(results) == ["new cannot be ranked against old: no decode of new is exact."]
