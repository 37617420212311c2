"""Gaussian splats through the command, requests, sweeps and the web page."""

import io
import json

import numpy as np
import pytest
from PIL import Image

import gauge3d
import splat_writers as write
from gauge3d.metrics.samples import sample_scenes
from gauge3d_cli.main import main
from service.browsing import expect, visiting

DECODES = ["b.spz", "sog", "b.splat", "b.ply"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (scene, coarse) = tmp_path_factory.mktemp("splats"), sample_scenes((), np.float32)
    files = {f"sog/{name}": content for name, content in write.sog(scene).items()} | {
        "a.ply": write.ply(scene, scene.camera_lines),
        "b.ply": write.ply(coarse),
        "b.spz": write.spz(scene, 4),
        "b.splat": write.dot_splat(scene),
        "sparse/cameras.txt": b"1 SIMPLE_PINHOLE 64 48 60 32 24\n",
        "sparse/images.txt": b"1 1 0 0 0 0 0 3 1 front.png\n\n",
        "views.txt": b"1\n0 0 -3 0 0 0 0 -1 0 60 60 32 24 64 48\n",
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def scores(folder, decode, **options):
    return gauge3d.score(folder / "a.ply", folder / decode, **options).scores


@pytest.fixture(params=["here", "on a server"])
def run(request, server, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda *words: main([*words, "--out", str(tmp_path), *["--server", server.url] * (request.param != "here")])


def test_the_command_takes_each_format_and_colmaps_folder_and_draws_the_worst_view(run, folder, tmp_path, capsys):
    flags = ["--cameras", "sparse", "--image-size", "128x96", "--error-map", "views", "--json"]
    assert run("score", "a.ply", *DECODES, *flags) == 0
    expected = [scores(folder, name, cameras=folder / "views.txt", image_size="128x96") for name in DECODES]
    assert [result["scores"] for result in json.loads(capsys.readouterr().out)] == expected
    assert [path.name.endswith(".views.png") for path in (tmp_path / "error-maps").iterdir()] == [True] * 4


def test_info_tells_the_kind(folder, capsys):
    assert main(["info", str(folder / "a.ply"), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [facts[key] for key in ("kind", "points", "degree", "cameras")] == ["splats", 600, 3, 2]


def test_a_request_takes_cameras_and_its_map_is_only_a_picture(server, folder):
    names = {"reference": "a.ply", "distorted": "b.ply", "cameras": "views.txt"}
    files = {field: (name, (folder / name).read_bytes()) for field, name in names.items()}
    job = server.http.post("/v1/jobs", files=files, data={"image_size": "400x300"}).json()
    (result,) = server.finish(job["id"])["results"]
    assert result["scores"] == scores(folder, "b.ply", cameras=folder / "views.txt", image_size="400x300")
    path = f"/v1/jobs/{job['id']}/results/0/error-map?kind=views"
    picture = np.asarray(Image.open(io.BytesIO(server.http.get(path).content)).convert("RGB"))
    scorer = gauge3d.Scorer(folder / "a.ply", gauge3d.Options(cameras=folder / "views.txt", image_size="400x300"))
    view = scorer.worst_view(folder / "b.ply")
    assert np.array_equal(picture[40:340, 20:420], view.reference)
    assert np.array_equal(picture[40:340, 440:840], view.distorted)
    assert server.http.get(f"{path}&format=ply").status_code == 422


def test_a_sweep_has_rates_per_splat_and_a_baseline_must_share_its_cameras(run, folder, tmp_path, capsys):
    rows = [f"ball,mine,r{n},a.ply,{name},{300 * n}" for n, name in enumerate(["b.ply", "b.splat", "b.spz", "sog"], 1)]
    (folder / "sweep.csv").write_text("\n".join(["content,codec,rate,reference,distorted,bytes", *rows]))
    assert run("sweep", "sweep.csv") == 0
    (baseline := tmp_path / "baseline.json").write_bytes((tmp_path / "results.json").read_bytes())
    points = json.loads(baseline.read_text())["points"]
    assert [point["bits_per_point"]["total"] for point in points] == [4, 8, 12, 16]
    assert points[0]["scores"] == pytest.approx(scores(folder, "b.ply"))
    gated = "sweep", "sweep.csv", "--baseline", str(baseline), "--max-bd-rate", "views_rgb_psnr=1"
    assert run(*gated) == 0
    for flags, cause in (
        (["--cameras", "views.txt"], "views cameras"),
        (["--image-size", "36x24"], "--image-size 72x48"),
    ):
        capsys.readouterr()
        assert run(*gated, *flags) != 0
        assert cause in "".join(capsys.readouterr())


@pytest.mark.parametrize(("decode", "status"), [("a.ply", 0), ("b.splat", 1)])
def test_only_splats_that_look_the_same_are_lossless(folder, tmp_path, decode, status):
    (manifest := folder / "exact.csv").write_text(
        f"content,codec,rate,reference,distorted,bytes\na,b,c,a.ply,{decode},9"
    )
    assert main(["sweep", str(manifest), "--lossless", "--metric", "d1,views", "--out", str(tmp_path)]) == status


def test_the_page_takes_a_sogs_loose_files_and_shows_the_worst_view(browser, server, folder, tmp_path):
    with visiting(browser, server, tmp_path) as site:
        site.open()
        site.choose("reference", folder / "a.ply")
        site.choose("distorted", *sorted((folder / "sog").iterdir()))
        site.click("Score")
        expected = f"{scores(folder, 'sog')['views_rgb_psnr']:.2f}"
        expect(site.page.locator("[data-of^=views_rgb_psnr]")).to_have_text([expected])
        site.link("meta.json").click()
        expect(site.page.get_by_alt_text("the views map")).to_be_visible()
