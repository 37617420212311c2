"""Every interface passes on the same notes."""

import csv
import json

import numpy as np
import pytest

import gauge3d
from gauge3d.geometry.sample import sample_cloud
from service.harness import run_gauge3d

DROPPED = "holed.xyz: dropped 2 of 902 points, whose coordinates are not finite"
ESTIMATED = "the reference has no normals, so D2 uses ones estimated from each point's 16 nearest"
COLORLESS = "the reference has no colours, so gauge scores the geometry alone"
DETAILS = {"dropped_points": DROPPED, "geometry_only": COLORLESS, "estimated_normals": ESTIMATED}
NOTES = [{"code": code, "detail": detail} for code, detail in DETAILS.items()]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, points = tmp_path_factory.mktemp("notes"), sample_cloud(2000).points[:900]
    np.savetxt(folder / "whole.xyz", points)
    np.savetxt(folder / "holed.xyz", np.vstack([points + 0.25, np.full((2, 3), np.nan)]))
    (folder / "sweep.csv").write_text("content,codec,rate,reference,distorted,bytes\nball,a,r1,whole.xyz,holed.xyz,9")
    return folder / "whole.xyz", folder / "holed.xyz"


def test_the_library_the_command_and_the_api_give_the_same_notes(pair, server):
    assert gauge3d.score(*pair).notes == NOTES
    assert gauge3d.score(pair[0], pair[0], ["d1"]).notes == []
    for _ in ("computed", "reused"):
        assert server.finish(server.submit(*pair))["results"][0]["notes"] == NOTES
    assert run_gauge3d("score", *pair).stdout.endswith("".join(f"note: {detail}\n" for detail in DETAILS.values()))


@pytest.mark.parametrize("served", [False, True])
def test_a_sweep_gives_them_in_every_report(pair, server, tmp_path, served):
    done = run_gauge3d("sweep", pair[0].with_name("sweep.csv"), "--out", tmp_path, *["--server", server.url] * served)
    assert json.loads((tmp_path / "results.json").read_text())["points"][0]["frames"][0]["notes"] == NOTES
    for text in done.stdout, (tmp_path / "summary.md").read_text(), (tmp_path / "report.html").read_text():
        assert DROPPED in text
    for name in "points.csv", "frames.csv":
        assert next(csv.DictReader((tmp_path / name).read_text().splitlines()))["notes"] == "; ".join(DETAILS.values())


def test_a_missing_texture_is_noted(tmp_path):
    path = tmp_path / "bare.obj"
    path.write_text("mtllib gone.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 .1 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    notes = gauge3d.score(path, path, ["d1"]).notes
    assert [note["code"] for note in notes] == ["missing_texture"]
    assert notes[0]["detail"].startswith("bare.obj: ")
    assert "gone.mtl" in notes[0]["detail"]
