"""Users' text stays text in every file. The HTML report is tested in a browser, with the service's page."""

import cProfile
import csv
import json
import math
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from openpyxl import load_workbook

from gauge3d.errors import problem
from gauge3d.sweep import summary
from gauge3d.sweep.latex import to_latex
from gauge3d.sweep.outputs import FILES, write_outputs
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
    assert not any("\x1b" in piece.content for piece in pieces)
    assert name in [piece.content for piece in pieces]
    assert any(piece.content.startswith(f"Error in other/old/r1: {name}") for piece in pieces)
    assert not any("@" in piece.content for piece in pieces if piece.type == "text")

    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["11", "2", "1"]
    assert suite.find("testcase[failure]").get("name") == f"{name} d1_psnr:total=0"
    assert "<script" not in (tmp_path / "report.html").read_text()

    cells = [cell for sheet in load_workbook(tmp_path / "contribution.xlsx") for row in sheet for cell in row]
    assert name in [cell.value for cell in cells]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    figure = ElementTree.parse(tmp_path / "figures" / "loot-d1_psnr-total.svg")
    assert name in [element.text for element in figure.iter()]


def test_latex_gets_no_command_from_a_label():
    tex = to_latex(
        results_of(ladder("old", content="[a]_b&c%$#{}~^") + ladder("\\input x \u00e9\u4e2d", content="[a]_b&c%$#{}~^"))
    )
    assert r"{[}a{]}\_b\&c\%{\char36}\#\{\}\textasciitilde{}\textasciicircum{} & $+0.00$" in tex
    assert "\\textbackslash{}input x \\'{e}\\protect\\gaugeletter{4E2D}{\u4e2d} against old" in tex


def test_figures_tell_a_baseline_from_the_run_and_follow_a_sequence(tmp_path):
    frames = [own for number in (7, 8) for own in ladder("mine", frame=number, fps=30.0, content="a/b")]
    write_outputs(results_of(frames, baseline=results_of(frames)), tmp_path)
    files = {path.name.partition("-")[2]: path.read_bytes() for path in (tmp_path / "figures").iterdir()}
    stems = [f"{score}-{against}" for score in ("d1_psnr", "pcqm") for against in ("total", "frames")]
    assert set(files) == {f"{stem}.{form}" for stem in stems for form in ("svg", "pdf")}
    assert all(b"/FontFile2" in files[f"{stem}.pdf"] for stem in stems)
    curves = ElementTree.fromstring(svg := files["d1_psnr-total.svg"]).findall("*[@class='curve']")
    assert ["stroke-dasharray" in curve.attrib for curve in curves] == [False, True]
    assert b"mine (baseline)" in svg
    assert b"Mbit/s" in svg


def test_the_outputs_take_work_in_proportion_to_the_rows():
    def calls(contents):
        frames = [
            own for n in range(contents) for codec in "ab" for own in ladder(codec, content=f"c{n}", class_=f"k{n}")
        ]
        with cProfile.Profile() as profile:
            results = results_of(frames, max_bd_rate=["all=0"], min_score=["d1_psnr=1"])
            for _, write in FILES.values():
                write(results)
        return sum(entry.callcount for entry in profile.getstats())

    calls(1)
    assert calls(60) < 10.5 * calls(6)


def test_a_pass_says_which_of_the_baselines_contents_it_lacks():
    baseline = results_of(ladder("mine") + ladder("mine", content="mask"))
    results = results_of(ladder("mine"), baseline=baseline, max_bd_rate=["d1_psnr=0"])
    assert summary.verdict(results) == "Passed: 1 of 1 gate checks met, but this run lacks 1 of the baseline's contents"
    assert "Not compared, as only the baseline has them: mask." in summary.notes(results)


@pytest.mark.parametrize(
    ("test", "at_gate", "overlaps"),
    [
        (ladder("new"), "", ["100%", "100%"]),
        (ladder("new")[1:], "low overlap in quality", ["low, 56%", "low, 67%"]),
        (ladder("new", 0.5), "", ["100%", "low, 50%"]),
    ],
)
def test_a_low_overlap_is_marked_wherever_its_number_is(test, at_gate, overlaps):
    results = results_of(ladder("old") + test, max_bd_rate=["d1_psnr=1"])
    assert summary.gate_table(results)["note"] == [at_gate]
    assert [summary.bd_table(results)[f"{axis} overlap"][0] for axis in ("quality", "rate")] == overlaps
    assert bool(summary.remarks(results)) == bool(at_gate)


def test_bd_rate_csv_has_a_header_when_nothing_is_compared(tmp_path):
    write_outputs(results_of(ladder("alone")), tmp_path)
    assert (tmp_path / "bd_rate.csv").read_text() == "content,codec,anchor,score,rate,percent\n"


def test_a_note_names_its_points_unless_all_have_it():
    frames = ladder("a")
    for number, (_, result) in enumerate(frames):
        result.notes.extend([{"code": "x", "detail": "always"}] + [{"code": "y", "detail": "once"}] * (number == 1))
    assert summary.result_notes(results_of(frames)) == ["Note on loot: always.", "Note on loot (a r2): once."]


POINTS = st.tuples(
    st.sampled_from([1, 2, 3, 10**6, 2**62]), st.sampled_from([-90, 0, 30, 30 + 1e-13, 31, 300, math.inf])
)


@settings(max_examples=25)
@given(st.lists(st.lists(POINTS, min_size=1, max_size=5), min_size=2, max_size=2), st.sampled_from(["pchip", "cubic"]))
def test_any_two_curves_give_every_file(curves, method):
    frames = [
        frame(codec, f"r{number}", size, psnr, encode_seconds=0.0, geometry_bytes=size // 2, fps=30.0)
        for codec, curve in zip("ab", curves, strict=True)
        for number, (size, psnr) in enumerate(curve)
    ]
    gates = {
        "max_bd_rate": ["all=0", "d1_mse:geometry=0"],
        "max_bits_ratio": ["geometry=100"],
        "max_time_ratio": ["encode=100"],
    }
    results = results_of(frames, method=method, lossless=True, **gates)
    assert all(write(results) for _, write in FILES.values())
    assert (summary.why_failed(results) is None) == results["passed"]
