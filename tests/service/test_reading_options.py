"""A server reads files as this machine does: a `.gltf` with its side files, and with the options for reading."""

import gzip
import json

import numpy as np

from formats import writers
from formats.gltf_writer import Scene
from gauge3d import Client, Options
from gauge3d.formats.bundle import bundle
from service.harness import run_gauge3d

POINTS, COLORS = writers.random_cloud(0, 200)


def test_a_gltf_travels_with_its_side_files(server, tmp_path):
    scene, table = Scene(), tmp_path / "a.xyz"
    scene.node(scene.primitive(POINTS, COLOR_0=COLORS / 255))
    path = scene.write_with_side_files(tmp_path / "scene.gltf", COLORS[None])
    table.write_bytes(writers.rows([*POINTS.T, *COLORS.T]))
    flags = "--server", server.url, "--metric", "color", "--gltf-colors", "srgb", "--json"
    outcome = run_gauge3d("score", path, table, path, *flags)
    assert [result["scores"]["y_psnr"] for result in json.loads(outcome.stdout)] == ["Infinity"] * 2, outcome.stderr

    files = [("reference", ("scene.zip", bundle(path)))]
    files += [("distorted", ("whole.gltf", scene.gltf())), ("distorted", ("alone.gltf", path.read_bytes()))]
    job = server.http.post("/v1/jobs", files=files, data={"metric": "d1"}).json()
    whole, alone = server.finish(job["id"])["results"]
    assert whole["scores"]["d1_mse"] == 0
    assert alone["error"]["code"] == "missing_side_file"
    assert "send a zip" in alone["error"]["detail"]


def test_columns_apply_to_the_reference_and_its_decodes(server, tmp_path):
    bgr, named = tmp_path / "bgr.xyz", tmp_path / "named.csv"
    bgr.write_bytes(writers.rows([*POINTS.T, *COLORS.T[::-1]]))
    named.write_bytes(writers.cloud_files(POINTS, COLORS)["cloud.csv"]())
    with Client(server.url) as client:
        results = client.score(bgr, [named, bgr], Options(["color"], columns=["x", "y", "z", "b", "g", "r"]))
    assert [result.scores["y_psnr"] for result in results] == [float("inf")] * 2


def test_a_compressed_nuscenes_scan_keeps_its_five_columns(server, tmp_path):
    rows = np.column_stack([POINTS, COLORS[:, 0], np.arange(len(POINTS)) % 32]).astype("<f4").tobytes()
    (plain := tmp_path / "scan.pcd.bin").write_bytes(rows)
    (packed := tmp_path / "scan.pcd.bin.gz").write_bytes(gzip.compress(rows))
    with Client(server.url) as client:
        (result,) = client.score(plain, [packed], Options(["d1"]))
    assert (result.error, result.distorted["points"], result.scores["d1_mse"]) == (None, len(POINTS), 0)
