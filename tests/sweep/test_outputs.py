"""Users' text stays text in every file. The HTML report is tested in a browser, with the service's page."""

import csv
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from gauge3d.errors import problem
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
    assert not any("@" in piece.content for piece in pieces if piece.type == "text")

    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["11", "2", "1"]
    assert suite.find("testcase[failure]").get("name") == f"{name} d1_psnr:total=0"
    assert "<script" not in (tmp_path / "report.html").read_text()
