"""`serve`, `worker` and `demo`: how they start, and why they will not."""

import argparse
import json
import socket
import stat
from pathlib import Path

import psutil
import pytest

from gauge3d_service.supervisor import assign_devices
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.files import prepare_store
from gauge3d_workers.store.sockets import private_url
from gauge3d_workers.store.stores import FolderStore
from service.harness import Command, Server, run_gauge3d


def test_demo_scores_rise_with_the_rate_and_it_leaves_only_its_report(tmp_path):
    outcome = run_gauge3d("demo", cwd=tmp_path, TMPDIR=str(tmp_path), GAUGE3D_DATA_DIR=str(tmp_path / "unused"))
    assert outcome.returncode == 0, outcome.stderr
    assert "gauge3d-out/report.html" in outcome.stderr
    results = json.loads((tmp_path / "gauge3d-out" / "results.json").read_text())
    points = [point for point in results["points"] if point["codec"] == "draco-best"]
    rates, scores = (
        [point["bits_per_point"]["total"] for point in points],
        [point["scores"]["msissm"] for point in points],
    )
    assert len(points) == 5
    assert next(row["percent"] for row in results["bd_rate"] if row["score"] == "d1_psnr") < 0
    assert rates == sorted(set(rates))
    assert scores[0] < scores[2] < scores[4]
    assert [path.name for path in tmp_path.iterdir() if path.name.startswith(("gauge3d", "unused"))] == ["gauge3d-out"]


def test_the_data_folder_is_private_and_has_one_owner(idle_server):
    for name in (".", "files", "redis"):
        assert stat.S_IMODE((idle_server.data_dir / name).stat().st_mode) == 0o700
    outcome = run_gauge3d("serve", "--port", 0, "--data-dir", idle_server.data_dir)
    assert outcome.returncode == 2
    assert "another gauge3d serve" in outcome.stderr
    assert idle_server.http.get("/v1/jobs").status_code == 200


def test_uploads_are_private_in_a_folder_that_is_not(tmp_path):
    tmp_path.chmod(0o755)
    prepare_store(FolderStore(tmp_path))
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir() if path.is_dir()} == {0o700}
    assert (tmp_path / "teams").is_dir()


def test_a_worker_with_another_services_store_does_not_take_jobs(idle_server, tmp_path):
    prepare_store(FolderStore(tmp_path / "files"))
    with private_url(idle_server.data_dir) as url:
        outcome = run_gauge3d("worker", "--data-dir", tmp_path, "--redis-url", url)
    assert outcome.returncode == 2
    assert "not the data folder of the service on this Redis" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "message"),
    [
        (["serve"], {"GAUGE3D_TOKENS": "red:short"}, 2, "GAUGE3D_TOKENS: must be TEAM:SECRET"),
        (["serve", "--store-url", "ftp://files"], {}, 2, "s3://BUCKET"),
        (["serve"], {"GAUGE3D_MAX_ITEMS": "many"}, 2, "GAUGE3D_MAX_ITEMS"),
        (["serve", "--device", "cuda"], {"CUDA_VISIBLE_DEVICES": ""}, 3, "no NVIDIA GPU"),
        (["serve"], {"PATH": ""}, 3, "apt-get install redis-server"),
        (["serve"], {"GAUGE3D_THREADS": "0"}, 2, "GAUGE3D_THREADS must be"),
        (["worker"], {"GAUGE3D_WORKERS": "0"}, 2, "at least 1"),
        (["worker"], {}, 2, "not the data folder"),
    ],
)
def test_a_refusal_to_start_says_why(tmp_path, arguments, variables, status, message):
    outcome = run_gauge3d(*arguments, "--data-dir", tmp_path, GAUGE3D_PORT="0", **variables)
    assert outcome.returncode == status
    assert message in outcome.stderr
    assert "Traceback" not in outcome.stderr


def test_a_port_in_use_is_reported(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = run_gauge3d("serve", "--data-dir", tmp_path, "--port", taken.getsockname()[1])
    assert outcome.returncode == 3
    assert "in use" in outcome.stderr


def test_each_worker_gets_one_of_the_visible_gpus(monkeypatch):
    def gpus(count, **settings):
        return [worker.get("CUDA_VISIBLE_DEVICES") for worker in assign_devices(Settings(**settings), count)]

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus(0) == [None]
    assert gpus(2) == ["0", "1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-8f")
    assert gpus(2, workers=3) == ["3", "GPU-8f", "3"]


def test_the_thread_limit_reaches_the_libraries_of_every_scoring_process(tmp_path):
    with (
        Server(tmp_path, GAUGE3D_THREADS="1", OPENBLAS_NUM_THREADS="64") as server,
        Command("Workers ready: 1", "worker", "--data-dir", tmp_path, GAUGE3D_THREADS="3", OMP_NUM_THREADS="2"),
    ):
        found = [psutil.Process(worker["pid"]).environ() for worker in server.http.get("/v1/workers").json()["workers"]]
    names = "GAUGE3D_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
    assert sorted([variables[name] for name in names] for variables in found) == [list("1111"), list("3222")]


def test_a_flag_wins_over_its_variable(monkeypatch):
    monkeypatch.setenv("GAUGE3D_PORT", "9000")
    monkeypatch.setenv("GAUGE3D_WORKERS", "4")
    settings = Settings.load(argparse.Namespace(workers="0"))
    assert (settings.port, settings.workers) == (9000, 0)


def test_every_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert [name for name in Settings().to_environment() if name not in manual] == []
