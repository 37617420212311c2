"""Today's code opens what released versions stored."""

import json
import shutil
from pathlib import Path

import pytest

import gauge3d
from gauge3d_cli.main import main
from service.harness import Server, eventually

RELEASED = Path(__file__).parent / "0.2.0"
RESULTS = json.loads((RELEASED / "results.json").read_text())
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


def assert_holds(new, old):
    """Everything in `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = shutil.copytree(RELEASED / "data", tmp_path_factory.mktemp("released") / "data")
    with Server(folder, "--job-seconds", "1e10", "--file-seconds", "1e10") as server:
        yield server


def test_a_finished_job_reads_as_it_did(server):
    assert_holds(server.job(ANSWERS["job"]["id"]), ANSWERS["job"])
    assert [result["notes"] for result in server.job(ANSWERS["job"]["id"])["results"]] == [[], []]


def test_a_finished_sweep_reads_as_it_did_and_has_its_report(server):
    path = f"/v1/sweeps/{ANSWERS['sweep']['id']}"
    assert_holds(server.http.get(path).json(), ANSWERS["sweep"] | {"version": gauge3d.__version__})
    assert "Passed: 2 of 2 gate checks met" in server.http.get(f"{path}/report").text


def test_a_queued_job_is_scored_from_the_stored_files(server):
    (result,) = server.finish(ANSWERS["queued"]["id"])["results"]
    stored = next(point for point in RESULTS["points"] if point["rate"] == "s3")
    assert result["scores"]["d1_psnr"] == stored["scores"]["d1_psnr"]


def test_the_stored_files_count_towards_their_teams_use(server):
    sizes = [path.stat().st_size for path in RELEASED.glob("data/files/teams/default/*/*")]
    eventually(lambda: server.http.get("/v1/usage").json()["files"] == len(sizes))
    assert server.http.get("/v1/usage").json()["bytes"] == sum(sizes)


def test_a_stored_result_loads():
    stored = RESULTS["points"][0]["frames"][0]
    result = gauge3d.Result.from_dict(stored)
    assert (result.scores, result.notes) == (stored["scores"], [])


def test_stored_results_gate_a_new_run_of_the_same_decodes(tmp_path):
    gates = [f"--max-bd-rate={score}=0" for score in ("d1_psnr", "d2_psnr:geometry", "msissm")]
    flags = ["--baseline", RELEASED / "results.json", "--model", "msissm-v1", "--out", tmp_path, *gates]
    assert main(list(map(str, ["sweep", RELEASED / "sweep/sweep.csv", *flags]))) == 0
    assert [gate["percent"] for gate in json.loads((tmp_path / "results.json").read_text())["gates"]] == [0] * 6


def test_a_trained_model_gives_its_score_and_interval():
    pair = RELEASED / "sweep/reference.ply", RELEASED / "sweep/s2.ply"
    result = gauge3d.score(*pair, ["msissm"], model=RELEASED / "data/models/studio.safetensors")
    stored = ANSWERS["job"]["results"][0]
    assert result.scores["msissm"] == pytest.approx(stored["scores"]["msissm"], rel=1e-12)
    assert result.details["msissm"]["interval"] == pytest.approx(stored["details"]["msissm"]["interval"], rel=1e-12)
    assert result.details["msissm"]["model_sha256"] == stored["details"]["msissm"]["model_sha256"]
