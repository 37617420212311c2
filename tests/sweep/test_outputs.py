"""Users' text stays text in every file. The HTML report is tested in a browser, with the service's page."""

import csv
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from gauge3d.errors import problem
from gauge3d.sweep import summary
from gauge3d.sweep.outputs import write_outputs
from sweep.made_up import frame, ladder, results_of

NAMES = ["<script>alert(1)</script>", "=1+1", "a|b `c` *d* [e](f)", "@team #1 www.example.org", '"&amp;\\', "_x_ ~~y~~"]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(tmp_path, name):
    broken = frame("old", "r1", 1, 0, content="other", error=problem(422, "empty_file", f"{name}\x1b\n# .ply: empty"))
    results = results_of([*ladder("old"), *ladder(name, 2), broken], max_bd_rate=["d1_psnr=0"])
    write_outputs(results, tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == results

    for file in "points.csv", "frames.csv", "bd_rate.csv":
        rows = list(csv.DictReader((tmp_path / file).read_text().splitlines(keepends=True)))
        assert {row["codec"] for row in rows} - {"old"} == {f"'{name}" if name[0] in "=@" else name}
    assert float(rows[1]["quality"]) < 0

    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse((tmp_path / "summary.md").read_text())
    pieces = [piece for block in blocks for piece in block.children or []]
    assert {piece.type for piece in pieces} <= {"text", "code_inline"}
    assert name in [piece.content for piece in pieces]
    assert any(piece.content.startswith(f"other/old/r1: {name}") for piece in pieces)
    assert not any("@" in piece.content for piece in pieces if piece.type == "text")

    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["11", "2", "1"]
    assert suite.find("testcase[failure]").get("name") == f"{name} d1_psnr:total=0"
    assert "<script" not in (tmp_path / "report.html").read_text()


def test_a_pass_says_which_of_the_baselines_contents_it_lacks():
    baseline = results_of(ladder("mine") + ladder("mine", content="mask"))
    results = results_of(ladder("mine"), baseline=baseline, max_bd_rate=["d1_psnr=0"])
    assert summary.verdict(results) == "Passed: 1 of 1 gate checks met, but this run lacks 1 of the baseline's contents"
    assert "Not compared, as only the baseline has them: mask." in summary.notes(results)


@pytest.mark.parametrize(
    ("test", "at_gate", "at_bd_rate"),
    [
        (ladder("new"), "", ""),
        (ladder("new")[:2], "low overlap", "low overlap"),
        (ladder("new", 0.5), "", "low overlap in rate"),
    ],
)
def test_a_low_overlap_is_marked_wherever_its_number_is(test, at_gate, at_bd_rate):
    results = results_of(ladder("old") + test, max_bd_rate=["d1_psnr=0"])
    assert summary.gate_table(results)["note"] == [at_gate]
    assert summary.bd_table(results)["note"][0] == at_bd_rate


def test_bd_rate_csv_has_a_header_when_nothing_is_compared(tmp_path):
    write_outputs(results_of(ladder("alone")), tmp_path)
    assert (tmp_path / "bd_rate.csv").read_text() == "content,codec,anchor,score,rate,percent\n"
