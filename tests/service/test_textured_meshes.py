"""A textured mesh as its loose files: through the command, the client, requests, sweeps and the web page."""

import json

import numpy as np
import pytest

from formats.gltf_writer import Scene
from gauge3d import Client, InputError, Options, Scorer, Textured, read
from gauge3d.formats.loose import from_loose_files
from gauge3d_cli.main import main
from service.browsing import expect, visiting
from textured_meshes import BOX, picture, real_pair, ring, write_obj, write_sequence

QUANTISED = {"box": BOX, "position_bits": 10, "uv_bits": 10}
FLAGS = ["--box", BOX, "--position-bits", "10", "--uv-bits", "10", "--metric", "d1,color"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_sequence(folder := tmp_path_factory.mktemp("sequence"))
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    """The scores of both frames' decodes against the first frame."""
    scorer = Scorer(Textured(folder / "a_03.obj", folder / "a_03.png"), Options(["d1", "color"], **QUANTISED))
    return [scorer.score(Textured(folder / f"b_0{n}.obj", folder / f"b_0{n}.png")).scores for n in (3, 4)]


@pytest.mark.parametrize(
    ("names", "models"),
    [
        ("a.obj a.png b.drc t.jpg c.ply", [("a.obj", "a.png"), ("b.drc", "t.jpg"), "c.ply"]),
        ("a.obj b.jpg b.obj c.jpg c.obj", ["a.obj", ("b.obj", "b.jpg"), ("c.obj", "c.jpg")]),
        ("a.obj a.png b.drc a.png", [("a.obj", "a.png"), ("b.drc", "a.png")]),
        ("a.mtl a.obj a.png b.ply x.png y.png", ["a.obj", "b.ply"]),
    ],
)
def test_images_go_with_their_meshes(names, models):
    assert from_loose_files(names.split()) == [each if isinstance(each, str) else Textured(*each) for each in models]


def test_an_image_of_no_mesh_is_refused():
    with pytest.raises(InputError, match=r"t\.png belongs to no mesh"):
        from_loose_files(["t.png", "a.obj"])


@pytest.mark.parametrize("remote", [False, True])
def test_the_command_takes_each_mesh_with_its_image(server, folder, expected, capsys, monkeypatch, remote):
    monkeypatch.chdir(folder)
    files = [f"{name}.{suffix}" for name in ("a_03", "b_03", "b_04") for suffix in ("obj", "png")]
    assert main(["score", *files, *FLAGS, "--json", *["--server", server.url] * remote]) == 0
    assert [result["scores"] for result in json.loads(capsys.readouterr().out)] == expected


def test_a_request_names_the_textures_as_options(server, folder, expected):
    names = {"reference": "a_03.obj", "reference_texture": "a_03.png", "distorted": "b_03.obj", "texture": "b_03.png"}
    files = {field: (name, (folder / name).read_bytes()) for field, name in names.items()}
    job = server.http.post("/v1/jobs", files=files, data=QUANTISED | {"metrics": "d1,color"}).json()
    (result,) = server.finish(job["id"])["results"]
    assert (result["scores"], result["distorted"]["texture"]["name"]) == (expected[0], "b_03.png")


def test_the_preset_vdmc_gives_the_librarys_samples_and_pcqm(server, folder, tmp_path):
    meshes = [Textured(folder / f"{side}_03.obj", folder / f"{side}_03.png") for side in "ab"]
    options = Options(["d1", "pcqm"], preset="vdmc", grid_size=128, **QUANTISED)
    with Client(server.url) as client:
        (remote,), local = client.score(*meshes, options), Scorer(meshes[0], options, "cpu").score(meshes[1])
        assert (remote.scores, remote.details) == (local.scores, local.details)
        assert local.scores["pcqm"] > 0
        for mesh in meshes:  # The map of a mesh against itself has a point for each distinct sample.
            (tmp_path / "map.ply").write_bytes(client.error_map(mesh, mesh, "d1", options)["ply"])
            samples = Scorer(mesh, options, "cpu").local_errors(mesh, "d1").geometry
            assert len(read(tmp_path / "map.ply")) == len(samples) > 10_000


def test_the_client_reports_a_texture_that_is_missing(server, folder):
    with Client(server.url) as client:
        (result,) = client.score(folder / "a_03.obj", Textured(folder / "b_03.obj", "gone.png"), Options(["d1"]))
    assert result.error["detail"].startswith("b_03.obj: the texture gone.png: cannot be read")


@pytest.mark.parametrize("remote", [False, True])
def test_each_row_of_a_manifest_has_its_own_conditions(server, folder, expected, tmp_path, remote):
    lines = ["content,codec,rate,bytes,reference,reference_texture,distorted,texture,box,position_bits,uv_bits"]
    lines += [f"ring,mine,r{n},{n}000,a_03.obj,a_03.png,b_0{n}.obj,b_0{n}.png,{BOX},10,10" for n in (3, 4)]
    (folder / "sweep.csv").write_text("\n".join(lines))
    flags = ["--metric", "d1,color", "--out", str(tmp_path), *["--server", server.url] * remote]
    assert main(["sweep", str(folder / "sweep.csv"), *flags]) == 0
    points = json.loads((tmp_path / "results.json").read_text())["points"]
    assert [point["scores"] for point in points] == [pytest.approx(scores) for scores in expected]


def test_the_page_takes_loose_files(browser, server, folder, tmp_path):
    bare = (folder / "two_b.obj").read_text().replace("usemtl", "g").replace("mtllib", "#")
    (folder / "bare.obj").write_text(bare)
    (folder / "bare.png").write_bytes((folder / "b_03.png").read_bytes())
    decodes = [folder / "two_b.obj", Textured(folder / "bare.obj", folder / "bare.png")]
    results = Scorer(folder / "two_a.obj", Options(["color"])).score_all(decodes)
    with visiting(browser, server, tmp_path) as site:
        site.open()
        for field, side, more in ("reference", "a", []), ("distorted", "b", ["bare.obj", "bare.png"]):
            names = [f"two_{side}.obj", f"two_{side}.mtl", f"{side}_03.png", f"{side}_04.png", *more]
            site.choose(field, *(folder / name for name in names))
        site.page.get_by_text("Options", exact=True).click()
        site.page.get_by_label("color", exact=True).check()
        site.click("Score")
        expect(site.page.locator("[data-of^=y_psnr]")).to_have_text([f"{one.scores['y_psnr']:.2f}" for one in results])


def test_the_page_gives_no_other_meshs_image_to_a_glb(browser, server, folder, tmp_path):
    (points, faces, uvs), scene = ring(9), Scene()
    material = scene.material(picture(7))
    corners = points[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)
    scene.node(scene.primitive(*corners, material, TEXCOORD_0=uvs.reshape(-1, 2) / 1023))
    (glb := tmp_path / "own.glb").write_bytes(scene.glb())
    write_obj(obj := tmp_path / "bare.obj", points, faces, uvs / 1023)
    other = Scorer(glb, Options(["color"])).score(Textured(obj, folder / "b_03.png")).scores["y_psnr"]
    with visiting(browser, server, tmp_path) as site:
        site.open()
        site.choose("reference", glb)
        site.choose("distorted", obj, folder / "b_03.png", glb)
        site.page.get_by_text("Options", exact=True).click()
        site.page.get_by_label("color", exact=True).check()
        site.click("Score")
        expect(site.page.locator("[data-of^=y_psnr]")).to_have_text([f"{other:.2f}", "∞"])


@pytest.mark.parametrize("name", ["basket_q9", "basket_simplified", "levi_simplified", "colours_q8"])
def test_real_pairs_give_mmetrics_numbers(server, data, name):
    (reference, decode), options, expected = real_pair(data, name)
    with Client(server.url) as client:
        (result,) = client.score(reference, [decode], Options(**options))
    assert {key: result.scores[key] for key in expected} == expected
