"""Jobs that a real worker scores."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import gauge3d
from gauge3d.options import OPTIONS
from gauge3d_models.catalog import DEFAULT_MODELS, find_model
from service.harness import local_results, untimed

BAD_FILES = ["truncated.ply", "empty.ply", "notes.ply", "no_points.ply"]


def curl(*arguments, cwd=None):
    command = ["curl", "--silent", "--fail", "--noproxy", "*", *arguments]
    return json.loads(subprocess.run(command, cwd=cwd, check=True, capture_output=True).stdout)


def test_curl_on_loot_gives_exactly_the_librarys_results(server, data):
    loot = data / "clouds" / "loot"
    decodes = ["octree_r01.ply", "trisoup_r02.ply", "pcl_mid.ply"]
    form = [f"-Fdistorted=@{name}" for name in decodes]
    job = curl("-Freference=@reference.ply", *form, f"{server.url}/v1/jobs", cwd=loot)
    job = curl(f"{server.url}/v1/jobs/{job['id']}?wait=300")
    assert job["status"] == "succeeded"
    assert untimed(job["results"]) == local_results(loot / "reference.ply", [loot / name for name in decodes])


def test_bad_decodes_get_errors_and_the_others_are_scored(server, clouds):
    decodes = [clouds / name for name in ("fine.ply", *BAD_FILES, "coarse.ply")]
    job = server.finish(server.submit(clouds / "reference.ply", *decodes))
    assert (job["status"], job["error"]) == ("succeeded", None)
    assert job["progress"] == {"total": 6, "completed": 6, "failed": 4}
    assert untimed(job["results"]) == local_results(clouds / "reference.ply", decodes)
    assert [result["error"]["detail"].split(":")[0] for result in job["results"][1:5]] == BAD_FILES
    assert "sha256/" not in json.dumps(job)
    assert server.job(job["id"], after=5)["results"] == job["results"][5:]


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_reference_fails_the_job(server, clouds, name):
    job = server.finish(server.submit(clouds / name, clouds / "fine.ply"))
    assert (job["status"], job["results"], job["error"]["status"]) == ("failed", [], 422)
    assert job["error"]["detail"].startswith(f"{name}: ")


def test_a_job_with_nothing_scored_fails_with_its_first_error(server, clouds):
    job = server.finish(server.submit(clouds / "reference.ply", clouds / "empty.ply", clouds / "notes.ply"))
    assert (job["status"], job["progress"]["failed"]) == ("failed", 2)
    assert job["error"] == job["results"][0]["error"]
    assert server.http.post(f"/v1/jobs/{job['id']}/cancel").json()["code"] == "job_finished"


def test_options_reach_the_scorer(server, clouds):
    (server.data_dir / "models").mkdir(exist_ok=True)
    mine = shutil.copy(find_model(DEFAULT_MODELS["msissm"]), server.data_dir / "models" / "mine.safetensors")
    assert "mine" in [model["name"] for model in server.http.get("/v1/models").json()["models"]]
    reference, decode = clouds / "reference.ply", clouds / "coarse.ply"
    job = server.finish(server.submit(reference, decode, metric="msissm", solver="qr", model="mine", peak="511"))
    given = {"metrics": ["msissm"], "peak": 511, "model": "mine", "solver": "qr"}
    assert job["options"] == {name: own.default for name, own in OPTIONS.items() if own.default is not None} | given
    assert untimed(job["results"]) == local_results(reference, [decode], metrics="msissm", solver="qr", model=str(mine))


def test_a_job_may_name_a_model_for_each_metric(server, clouds):
    pair = clouds / "reference.ply", clouds / "coarse.ply"
    (result,) = server.finish(server.submit(*pair, model=["msissm-v1", "gauge-v1"]))["results"]
    assert [result["details"][metric]["model"] for metric in ("gauge", "msissm")] == ["gauge-v1", "msissm-v1"]
    with gauge3d.Client(server.url) as client, pytest.raises(gauge3d.InputError, match="both serve msissm"):
        client.score(pair[0], pair[1:], gauge3d.Options(model=["msissm-v1", "msissm-v2"]))


def test_a_damaged_model_is_reported_without_its_path(server, clouds):
    (server.data_dir / "models").mkdir(exist_ok=True)
    (server.data_dir / "models" / "damaged.safetensors").write_text("no weights")
    job = server.finish(server.submit(clouds / "reference.ply", clouds / "fine.ply", model="damaged"))
    assert job["status"] == "failed"
    assert "damaged" in job["error"]["detail"]
    assert str(server.data_dir) not in job["error"]["detail"]


def test_the_server_says_what_it_has(server):
    assert server.http.get("/readyz").json() == {"status": "ready"}
    [worker] = server.http.get("/v1/workers").json()["workers"]
    assert (worker["status"], worker["device"]) == ("ready", "cpu")
    assert "msissm" in [metric["name"] for metric in server.http.get("/v1/metrics").json()["metrics"]]
    assert server.http.get("/v1/models").json()["default"] == DEFAULT_MODELS["msissm"]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_only_the_scoring_process_loads_numerical_code(server, clouds):
    assert server.finish(server.submit(clouds / "reference.ply", clouds / "fine.ply"))["status"] == "succeeded"

    def loaded(pid):
        maps = Path(f"/proc/{pid}/maps").read_text()
        return {package for package in ("torch", "numba", "llvmlite", "numpy") if f"/{package}/" in maps}

    [api], [worker] = server.children("gauge3d_service"), server.children("gauge3d_workers")
    assert loaded(api) == loaded(worker) == set()
    assert "llvmlite" in loaded(server.http.get("/v1/workers").json()["workers"][0]["pid"])
