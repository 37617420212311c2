"""A copy of the library gets one file and one line, and the new metric then works through every interface."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gauge3d
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from service.harness import ENVIRONMENT, Server, run_gauge3d

FILE = Path(__file__).with_name("toy.py")
LINE = (
    '"turn": MetricInfo("turn", 1, (Score("turn", "Mean turn of the normals", "lower", "degrees", ".1f", "geometry"),),'
    ' needs=("normals",), options=(Option("least_turn", float, "degrees that count as none", 0.0, limits=(0, 90)),)),'
)
TURNS = 40, 20, 10


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """The environment of a process that uses the copy."""
    package = shutil.copytree(Path(gauge3d.__file__).parent, tmp_path_factory.mktemp("site") / "gauge3d")
    shutil.copy(FILE, package / "metrics/turn.py")
    registry = package / "metrics/__init__.py"
    registry.write_text(registry.read_text().replace("\nMETRICS = {\n", f"\nMETRICS = {{\n    {LINE}\n"))
    return {"PYTHONPATH": str(package.parent)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, points = tmp_path_factory.mktemp("turned"), sample_cloud(2000).points
    write_ply(folder / "bare.ply", gauge3d.PointCloud(points))
    for turn in 0, *TURNS:
        normals = [[np.cos(np.radians(turn)), np.sin(np.radians(turn)), 0]] * len(points)
        write_ply(folder / f"{turn}.ply", gauge3d.PointCloud(points, normals=normals))
    for name, cost in ("old", 1000), ("new", 800):
        rows = [f"ball,codec,t{turn},0.ply,{turn}.ply,{cost * 40 // turn},{cost * 20 // turn}" for turn in TURNS]
        header = "content,codec,rate,reference,distorted,bytes,geometry_bytes"
        (folder / f"{name}.csv").write_text("\n".join([header, *rows]))
    return folder


@pytest.fixture(scope="module")
def command(extended, folder):
    return lambda line: run_gauge3d(*line.split(), cwd=folder, **extended)


@pytest.fixture(scope="module")
def server(extended, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("s") / "data", **extended) as server:
        yield server


def test_the_command_has_its_column_its_flag_and_its_needs(command):
    table = command("score 0.ply 10.ply 40.ply --metric turn --least-turn 15").stdout
    assert re.match(r"distorted +points +turn\n10.ply +\S+ +0\.0\n40.ply +\S+ +40\.0\n", table)
    assert "least_turn must be a number, from 0 to 90" in command("score 0.ply 10.ply --least-turn 91").stderr
    assert "bare.ply has no normals, which turn needs" in command("score 0.ply bare.ply --metric turn").stderr


def test_a_worker_starts_and_takes_its_option_over_rest(server, folder):
    files = [folder / f"{turn}.ply" for turn in (0, 10, 40)]
    results = server.finish(server.submit(*files, metric="turn", least_turn="15"))["results"]
    assert [result["scores"]["turn"] for result in results] == pytest.approx([0, 40])
    assert results[0]["details"] == {"turn": {"version": 1, "least_turn": 15}}
    assert server.http.get("/v1/metrics").json()["scores"]["turn"]["unit"] == "degrees"


@pytest.mark.parametrize("served", [False, True])
def test_a_sweep_gates_on_it_and_its_baseline_must_share_its_option(command, folder, server, served):
    flags = "--metric turn" + f" --server {server.url}" * served
    assert command(f"sweep old.csv {flags} --out old").returncode == 0
    gated = f"sweep new.csv {flags} --baseline old/results.json --max-bd-rate turn=-19"
    assert re.search(r"turn +geometry +-20\.00%", command(gated).stdout)
    assert json.loads((folder / "gauge3d-out/results.json").read_text())["passed"]
    assert "degrees, lower is better" in (folder / "gauge3d-out/report.html").read_text()
    refused = command(f"{gated} --least-turn 5")
    assert refused.returncode == 2
    assert "turn least_turn" in refused.stderr


def test_the_self_check_of_a_gpu_covers_it(extended):
    program = """
import pytest, gauge3d
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.metrics.selfcheck import check_device
class Honest(CpuDevice): name = "cuda"
class Faulty(Honest): upload = lambda self, array: array + 1 if array.dtype == "float32" else array
check_device(Honest(), "turn")
pytest.raises(gauge3d.DeviceError, check_device, Faulty(), "turn")
"""
    subprocess.run([sys.executable, "-c", program], env=ENVIRONMENT | extended, check=True)


def test_the_manual_shows_this_very_metric():
    manual = (Path(__file__).parents[2] / "docs/kernels.md").read_text()
    assert FILE.read_text().partition("\n\n\n")[2] in manual
    assert re.sub(r"[\s,]", "", LINE) in re.sub(r"[\s,]", "", manual)
