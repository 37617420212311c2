"""`gauge3d info`, on generated files and on other programs' own."""

import csv
import json

import numpy as np
import pytest

import gauge3d
from formats import writers
from gauge3d.geometry.overlap import check_overlap
from gauge3d_cli.main import main

UNUSABLE = {"trimesh_ply_empty_bin.ply", "draco_inf_nan.obj"}
FIRST_COLORS = {
    "assimp_float-color.ply": [0, 0, 255],
    "made_tmc3_ascii_duplicates.ply": [51, 32, 16],
    "made_uint16_colour.ply": [8, 48, 30],
    "laspy_simple.las": [68, 77, 88],
    "pdal_autzen-utm.pcd": [68, 77, 88],
    "pdal_autzen.pts": [52, 70, 64],
    "pdal_text_extradim.ply": [63, 200, 64],
    "pypcd4_binary_compressed.pcd": [128, 128, 224],
    "trimesh_points_cloudcompare.xyz": [117, 73, 49],
}


@pytest.fixture
def info(capsys):
    def run(path):
        assert main(["info", str(path), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_a_cloud(tmp_path, info, capsys):
    (tmp_path / "a.xyz").write_text("0 0 0\n0 0 0\n1000 2 3\nnan 0 0\n")
    expected = {"kind": "cloud", "points": 4, "faces": 0, "dropped": 1, "duplicates": 1, "bit_depth": 10}
    expected |= {"kept": {"points": 3, "faces": 0}, "color": False, "normals": False, "max": [1000, 2, 3]}
    assert info(tmp_path / "a.xyz").items() >= expected.items()
    assert main(["info", str(tmp_path / "a.xyz")]) == 0
    assert "4; 1 dropped as not finite; 3 kept" in capsys.readouterr().out


def test_a_mesh(tmp_path, info):
    (tmp_path / "a.stl").write_bytes(writers.stl(writers.random_cloud(0, 9)[0], writers.grid_faces(3)))
    expected = {"kind": "mesh", "points": 24, "faces": 8, "duplicates": 15, "kept": {"points": 9, "faces": 8}}
    assert info(tmp_path / "a.stl").items() >= (expected | {"bit_depth": None}).items()


def test_the_files_of_other_programs(data, info, capsys):
    for row in csv.DictReader((data / "formats/MANIFEST.csv").read_text().splitlines()):
        path = data / "formats" / row["file"]
        if path.name in UNUSABLE:
            assert main(["info", str(path)]) == 2
            assert capsys.readouterr().err.startswith(f"gauge3d: {path.name}: ")
        else:
            facts = info(path)
            expected = row["file"], int(row["points"]), int(row["faces"]), row["has_colour"] == "yes"
            assert (facts["name"], facts["points"], facts["faces"], facts["color"]) == expected
    assert {name: gauge3d.read(data / "formats" / name).colors[0].tolist() for name in FIRST_COLORS} == FIRST_COLORS


def test_real_meshes_match_a_plain_reading(data):
    for path in (data / "meshes").rglob("*.o[bf][jf]"):
        lines = [words for line in path.read_text("latin-1").splitlines() if (words := line.partition("#")[0].split())]
        if path.suffix == ".off":
            count = int(lines[1][0])
            points, faces = [words[:3] for words in lines[2 : 2 + count]], [words[1:4] for words in lines[2 + count :]]
        else:
            points = [words[1:4] for words in lines if words[0] == "v"]
            faces = [[int(word.split("/")[0]) - 1 for word in words[1:]] for words in lines if words[0] == "f"]
        mesh = gauge3d.read(path)
        np.testing.assert_array_equal(mesh.points, np.array(points, float))
        np.testing.assert_array_equal(mesh.faces, np.array(faces, int))
        assert (mesh.texture is not None) == (path.name == "textured.obj")


def test_real_decodes_overlap_their_references(data):
    for folder in (data / "clouds").iterdir():
        reference = gauge3d.read(folder / "reference.ply")
        assert all(check_overlap(reference, gauge3d.read(path)) is None for path in folder.glob("*.ply"))
