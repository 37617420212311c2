"""Sweeps, reused results and error maps, through the command and a real service."""

import json
import math
import shutil
import subprocess
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest
from PIL import Image

import gauge3d
from gauge3d import Client, InputError, Options
from gauge3d.formats.ply import write_ply
from gauge3d.sweep.local import run_sweep
from gauge3d.sweep.manifest import read_manifest
from gauge3d.sweep.outputs import FILES, SERVED
from gauge3d.sweep.plan import Comparison, Row
from gauge3d_models.catalog import DEFAULT_MODELS, find_model
from gauge3d_workers.store.sweeps import split
from service.harness import ENVIRONMENT, assert_problem, local_results, program, run_gauge3d, untimed
from sweep.made_up import delta
from sweep.recipes import write_recipe


def without_times(results):
    return json.loads(json.dumps(results), object_hook=lambda item: {k: v for k, v in item.items() if k != "seconds"})


def request_for(server, manifest):
    with Client(server.url) as client:
        stored = client.upload(manifest)  # Nothing parses it until a worker does.
    row = {"content": "c", "codec": "a", "reference": stored, "distorted": stored["sha256"], "bytes": 9}
    return {"rows": [row | {"rate": f"r{number}"} for number in range(4)]}


@pytest.mark.parametrize("served", [False, True])
def test_trisoup_against_octree_on_loot(server, data, tmp_path, served):
    flags = ["--server", server.url] if served else []
    outcome = run_gauge3d("sweep", data / "sweep.csv", "--anchor", "octree", "--json", "--out", tmp_path, *flags)
    assert outcome.returncode == 0, outcome.stderr
    results = json.loads(outcome.stdout)
    measures = ("d1_psnr", "geometry"), ("y_psnr", "attributes"), ("y_psnr", "total")
    assert [round(delta(results, *measure)["percent"], 2) for measure in measures] == [-87.35, 19.60, -71.05]


def test_a_served_sweep_equals_a_local_one(server, manifest, clouds):
    rows = read_manifest(manifest)
    rows += [
        replace(
            rows[0], content="own peak", peak=100.0, class_="A", fps=30.0, options={"normals": clouds / "normals.ply"}
        ),
        replace(rows[0], content="bad decode", distorted=clouds / "empty.ply"),
        replace(rows[0], content="bad reference", reference=clouds / "truncated.ply"),
    ]
    rows = [replace(row, encode_seconds=1.5, decode_seconds=0.5) for row in rows]
    gates = {"min_score": ["d1_psnr=inf"], "max_score": ["d1_mse=9"], "max_time_ratio": ["encode=100"]}
    comparison = Comparison(max_bd_rate=["all:geometry=0"], max_bits_ratio=["100"], lossless=True, **gates)
    arguments, done = (rows, Options(peak=255), comparison), []
    with Client(server.url) as client:
        served = client.sweep(*arguments, done.append)
    assert without_times(served) == without_times(run_sweep(*arguments, "cpu"))
    assert delta(served, content="ball")["percent"] == pytest.approx(-50)
    assert [point["conditions"].get("d1 peak") for point in served["points"][5:]] == ["255.0", "100.0", None, None]
    assert (served["points"][6]["class"], len({gate["kind"] for gate in served["gates"]})) == ("A", 5)
    assert served["points"][6]["conditions"]["d2 normals"] == "file"
    assert served["points"][-1]["error"]["detail"].startswith("truncated.ply: ")


def test_exit_statuses_files_and_baseline(server, manifest, tmp_path):
    def sweep(*flags):
        return run_gauge3d("sweep", manifest, "--metric", "d1", "--server", server.url, *flags, cwd=tmp_path)

    assert sweep("--max-bd-rate", "d1_psnr=-49", "--out", "old").returncode == 0
    assert {path.name for path in (tmp_path / "old").iterdir()} == {*FILES, "figures"}
    missed = sweep("--baseline", "old/results.json", "--max-bd-rate", "d1_psnr=-1")
    assert (missed.returncode, "FAIL" in missed.stdout, "+0.00%" in missed.stdout) == (1, True, True)
    for flags, message in [
        (["--baseline", "old/results.json", "--peak", "7", "--max-bd-rate", "d1_psnr=0"], "another d1 peak"),
        (["--anchor", "nobody"], "unknown anchor"),
        (["--out", "old/results.json"], "cannot write"),
    ]:
        refused = sweep(*flags)
        assert (refused.returncode, message in refused.stderr) == (2, True)


def test_the_list_says_whether_each_sweep_passed_and_why_not(server, manifest, clouds):
    rows, options = read_manifest(manifest), Options(["d1"])
    with Client(server.url) as client:
        baseline = client.sweep(rows, options, Comparison(max_bd_rate=["d1_psnr=0"]))
        client.sweep(rows, options, Comparison(max_bd_rate=["d1_psnr=-60"]))
        client.sweep([replace(rows[0], distorted=clouds / "empty.ply")], options)
        with pytest.raises(InputError):
            client.sweep(rows, Options(["d1"], preset="ford"), Comparison(max_bd_rate=["d1_psnr=0"], baseline=baseline))
    refused, broken, missed, met = server.http.get("/v1/sweeps?limit=4").json()["sweeps"]
    assert (met["passed"], met["reason"], "points" in met) == (True, None, False)
    for sweep, reason in (missed, "-50.00%"), (broken, "empty.ply"), (refused, "another d1 peak"):
        assert (sweep["passed"], reason in sweep["reason"]) == (False, True)
    assert refused["status"] == "failed"
    files = {name: server.http.get(f"/v1/sweeps/{met['id']}/report", params={"file": name}).content for name in SERVED}
    assert "figures/ball-d1_psnr-total.pdf" in ZipFile(BytesIO(files["figures.zip"])).namelist()
    assert "xl/workbook.xml" in ZipFile(BytesIO(files["contribution.xlsx"])).namelist()


def test_a_recipe_runs_here_and_is_scored_on_the_server(server, tmp_path):
    scores = []
    for flags in [], ["--server", server.url]:
        outcome = run_gauge3d("sweep", write_recipe(tmp_path), "--json", "--delete-decodes", *flags, cwd=tmp_path)
        scores.append([point["scores"] for point in json.loads(outcome.stdout)["points"]])
    assert scores[0] == scores[1] != [{}, {}]
    assert server.http.get("/v1/jobs?limit=1").json()["jobs"][0]["reference"]["name"].endswith(".xyz")


def test_a_sweep_waits_is_canceled_and_is_deleted(idle_server, manifest):
    http = idle_server.http
    response = http.post("/v1/sweeps", json=request_for(idle_server, manifest))
    path, sweep = response.headers["location"], response.json()
    assert (response.status_code, sweep["status"], len(sweep["jobs"])) == (202, "queued", 2)
    assert http.get(path, params={"wait": 0.1}).json() == sweep == http.get("/v1/sweeps").json()["sweeps"][0]
    assert_problem(http.get(f"{path}/report"), 409, "no_report")
    assert http.post(f"{path}/cancel").json()["status"] == "canceled"
    assert http.delete(path).status_code == 204
    assert_problem(http.get(path), 404, "sweep_not_found")
    assert_problem(http.get(f"/v1/jobs/{sweep['jobs'][0]}"), 404, "job_not_found")


POINT = {"content": "ball", "codec": "a", "bits_per_point": {}, "scores": {}, "error": None, "conditions": {}}


@pytest.mark.parametrize(
    ("fields", "row", "code"),
    [
        ({"anchor": "b"}, {}, "invalid_option"),
        ({"max_bd_rate": ["d1"]}, {}, "invalid_option"),
        ({"model": "../x"}, {}, "invalid_option"),
        ({"baseline": {"format": 1}}, {}, "invalid_baseline"),
        ({"baseline": {"format": 1, "points": [POINT | {"rate": "\ud800"}]}}, {}, "invalid_baseline"),
        ({"rows": []}, {}, "invalid_request"),
        ({"peak": True}, {}, "invalid_request"),
        ({}, {"peak": True}, "invalid_request"),
        ({}, {"model": "../x"}, "invalid_option"),
        ({}, {"preset": "fast"}, "invalid_manifest"),
        ({}, {"normals": "0" * 64}, "file_not_stored"),
        ({}, {"distorted": "decode.ply"}, "invalid_request"),
        ({}, {"distorted": "0" * 64}, "file_not_stored"),
        ({}, {"rate": "r1"}, "invalid_manifest"),
    ],
)
def test_a_bad_sweep_is_refused(idle_server, manifest, fields, row, code):
    request = request_for(idle_server, manifest)
    request["rows"][0] |= row
    body, headers = json.dumps(request | fields), {"Content-Type": "application/json"}
    assert_problem(idle_server.http.post("/v1/sweeps", content=body, headers=headers), 422, code)


def test_rows_are_shared_among_workers_by_reference():
    rows = [Row("c", "a", str(number), reference, "d", 1) for number, reference in enumerate("xxxxyy")]
    assert split(rows, 1, 1000) == [[0, 1, 2, 3], [4, 5]]
    assert split(rows, 3, 1000) == split(rows, 0, 2) == [[0, 2], [1, 3], [4, 5]]


def test_a_result_is_reused_under_new_names_until_an_option_or_the_model_changes(server, clouds, tmp_path):
    write_ply(tmp_path / "grey.ply", gauge3d.PointCloud(gauge3d.read(clouds / "fine.ply").points))
    first = [clouds / "reference.ply", clouds / "normals.ply", tmp_path / "grey.ply", clouds / "empty.ply"]
    second = [shutil.copy(path, tmp_path / f"new {path.name}") for path in first]
    (server.data_dir / "models").mkdir(exist_ok=True)
    model = shutil.copy(find_model(DEFAULT_MODELS["msissm"]), server.data_dir / "models" / "changing.safetensors")

    def reused(reference, normals, *decodes, peak=77):
        with Client(server.url) as client:
            results = client.score(reference, decodes, Options(peak=peak, normals=normals, model="changing"))
        assert untimed(results) == local_results(reference, decodes, peak=peak, normals=normals, model=str(model))
        return [result.seconds == 0 for result in results]

    assert [reused(*first), reused(*second), reused(*second, peak=78)] == [[False] * 2, [True, False], [False] * 2]
    shutil.copy(find_model("msissm-paper-v1"), model)
    assert reused(*second[:2], second[2], clouds / "fine.ply") == [False] * 2


def test_error_maps_are_the_same_here_and_on_the_server(server, clouds, tmp_path):
    written = []
    for name, flags in ("here", []), ("there", ["--server", server.url]):
        pair = clouds / "reference.ply", clouds / "coarse.ply"
        outcome = run_gauge3d("score", *pair, "--error-map", "--error-map", "msissm", "--out", tmp_path / name, *flags)
        assert outcome.returncode == 0, outcome.stderr
        written.append({path.name: path.read_bytes() for path in (tmp_path / name / "error-maps").iterdir()})
    assert written[0] == written[1]
    assert set(written[0]) == {f"coarse.{kind}.{form}" for kind in ("d1", "msissm") for form in ("ply", "png")}


def test_an_error_map_that_cannot_be_made_says_why(server, clouds):
    job_id = server.submit(clouds / "reference.ply", clouds / "empty.ply")
    path = f"/v1/jobs/{job_id}/results/%d/error-map"
    assert_problem(server.http.get(path % 0), 422, "empty_file", "empty.ply: ")
    assert_problem(server.http.get(path % 1), 404, "result_not_found")
    for query in {"kind": "heat"}, {"format": "gif"}:
        assert_problem(server.http.get(path % 0, params=query), 422, "invalid_option")
    assert server.http.get("/v1/jobs").json()["jobs"][0]["id"] == job_id
    with Client(server.url) as client, pytest.raises(InputError, match=r"^normals\.ply has no colo"):
        client.error_map(clouds / "normals.ply", clouds / "fine.ply", "color")


def test_a_textured_mesh_travels_with_its_images_and_options(server, tmp_path):
    grid = [(x, y) for x in range(12) for y in range(12)]
    corners = [(n + 1, n + 13, n + 14, n + 2) for n, (x, y) in enumerate(grid) if max(x, y) < 11]
    for name, height, color in ("a", 1, "red"), ("b", 1.2, "orange"):
        lines = [f"mtllib {name}.mtl", "usemtl skin", "vt 0.5 0.5"]
        lines += [f"v {x} {y} {height * math.sin(x / 2) * math.cos(y / 3)}" for x, y in grid]
        lines += ["f " + " ".join(f"{corner}/1" for corner in face) for face in corners]
        (tmp_path / f"{name}.obj").write_text("\n".join(lines) + "\n")
        (tmp_path / f"{name}.mtl").write_text(f"newmtl skin\nmap_Kd {name}.png\n")
        Image.new("RGB", (2, 2), color).save(tmp_path / f"{name}.png")
    pair, options = (tmp_path / "a.obj", tmp_path / "b.obj"), {"saliency": ["ms", "mssp"], "any_frame": True}
    with Client(server.url) as client:
        (served,) = client.score(pair[0], pair[1:], Options(["tpdmvs", "color"], **options))
        (tmp_path / "map.ply").write_bytes(client.error_map(*pair, "tpdm")["ply"])
    assert served.scores == gauge3d.score(*pair, ["tpdmvs", "color"], "cpu", **options).scores
    assert len(gauge3d.read(tmp_path / "map.ply").faces) == 2 * len(corners)
    (result,) = server.finish(server.submit(*pair, metric="tpdmvs", **options))["results"]
    assert result["scores"] == {"tpdmvs": served.scores["tpdmvs"]}


def test_the_manuals_curl_recipe_works(shared_server, tokens, manifest, tmp_path):
    program("install-package jq", "jq")
    manual = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text()
    folder = shutil.copytree(manifest.parent, tmp_path / "ci")
    variables = ENVIRONMENT | {"GAUGE3D_SERVER": shared_server.url, "GAUGE3D_TOKEN": tokens["red"], "no_proxy": "*"}
    subprocess.run(["bash", "-c", manual.split("```bash")[1].split("```")[0]], cwd=folder, env=variables, check=True)
    assert delta(json.loads((folder / "results.json").read_text()))["percent"] == pytest.approx(-50)
    assert "-50.00%" in (folder / "report.html").read_text()
