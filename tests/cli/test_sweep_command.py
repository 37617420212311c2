import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gauge3d import PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d.sweep.outputs import FILES
from gauge3d_cli.main import main

SWEEP = ["sweep", "sweep.csv", "--metric", "d1", "--device", "cpu"]


@pytest.fixture(autouse=True)
def manifest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cloud, lines = sample_cloud(3000), ["content,codec,rate,reference,distorted,bytes"]
    write_ply("ref.ply", cloud)
    for rate, step in ("r1", 8), ("r2", 2):
        Path(rate).mkdir()
        write_ply(f"{rate}/dec.ply", PointCloud(cloud.points[::step]))
        lines.append(f"café,mine,{rate},ref.ply,{rate}/dec.ply,{800 // step}")
    Path("sweep.csv").write_text("\n".join(lines), encoding="utf-8")


def run(*flags, **settings):
    return subprocess.run([sys.executable, "-m", "gauge3d_cli", *SWEEP, *flags], stderr=subprocess.PIPE, **settings)


def test_the_table_says_which_point_failed(capsys):
    Path("r2/dec.ply").write_bytes(b"")
    assert main(SWEEP) == 2
    _, first, second, *_ = capsys.readouterr().out.splitlines()
    assert "dec.ply: " not in first
    assert "dec.ply: " in second


def test_a_run_that_replaces_its_own_baseline_warns(capsys):
    assert main(SWEEP) == 0
    for out, warned in ("elsewhere", False), ("gauge3d-out", True):
        assert main([*SWEEP, "--baseline", "gauge3d-out/results.json", "--out", out]) == 0
        assert ("replaces its own baseline" in capsys.readouterr().err) == warned


def test_a_closed_pipe_loses_no_file():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        outcome = run("--json", stdout=pipe)
    assert outcome.returncode == 3
    assert b"Error" not in outcome.stderr
    assert {path.name for path in Path("gauge3d-out").iterdir()} == {*FILES, "figures"}


def test_a_file_that_cannot_be_written_loses_no_printed_result(capsys):
    Path("gauge3d-out/report.html").mkdir(parents=True)
    assert main([*SWEEP, "--json"]) == 2
    assert len(json.loads(capsys.readouterr().out)["points"]) == 2


def test_a_label_that_the_locale_lacks_is_escaped():
    outcome = run(stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert outcome.returncode == 0
    assert rb"caf\xe9" in outcome.stdout


def test_a_broken_installation_is_not_a_missed_gate(monkeypatch):
    monkeypatch.setitem(sys.modules, "gauge3d_cli.commands.sweep", None)
    assert main(SWEEP) == 3
