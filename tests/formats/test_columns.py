"""Tables whose values do not tell their columns are refused, and the option `columns` settles them."""

import json
import math

import numpy as np
import pytest

import gauge3d
from formats import writers
from formats.writers import rows, saved
from gauge3d import InputError
from gauge3d_cli.main import main

RNG = np.random.default_rng(0)
POINTS, COLORS = RNG.uniform(1, 200, (60, 3)), writers.random_cloud(5, 60)[1]
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
COLUMNS = dict(zip(["x", "y", "z", "r", "g", "b", "nx", "ny", "nz"], [*POINTS.T, *COLORS.T, *NORMALS.T], strict=True))
COLUMNS |= {
    "id": RNG.permutation(60) + 1000,
    "label": RNG.integers(1, 9, 60),
    "returns": RNG.integers(1, 4, 60),
    "time": np.cumsum(RNG.uniform(0, 1, 60)),
    "intensity": RNG.integers(0, 256, 60),
}
UNTOLD = [
    "id,x,y,z",
    "label,x,y,z",
    "time,x,y,z",
    "id,x,y,z,intensity,label",
    "x,y,z,intensity,label,returns",
    "x,y,z,r,g,b,intensity",
    "r,g,b,x,y,z",
    "nx,ny,nz,x,y,z",
]


@pytest.mark.parametrize("form", ["a.xyz", "a.csv", "a.npy", "a.npz", "a.zip"])
@pytest.mark.parametrize("layout", UNTOLD)
def test_a_layout_is_refused_until_it_is_named(tmp_path, layout, form):
    names, path = layout.split(","), tmp_path / form
    table = [COLUMNS[name] for name in names]
    contents = {"a.xyz": rows(table), "a.csv": rows(table, ","), "a.zip": writers.zipped({"a.xyz": rows(table)})}
    contents |= {"a.npy": saved(np.save, np.array(table)), "a.npz": saved(np.savez, np.array(table).T)}
    path.write_bytes(contents[form])
    with pytest.raises(InputError, match="--columns") as caught:
        gauge3d.read(path)
    assert caught.value.code == "ambiguous_columns"
    cloud = gauge3d.read(path, columns=layout)
    np.testing.assert_array_equal(cloud.points, POINTS)
    np.testing.assert_array_equal(cloud.colors, COLORS if "r" in names else None)
    np.testing.assert_array_equal(cloud.reflectance, COLUMNS["intensity"] if "intensity" in names else None)
    assert (cloud.normals is not None) == ("nx" in names)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("lat,lon,alt\n2,1.5,3\n5,4,6\n", "y,x,z"),
        ("oak 1.5 2 3\nelm 4 5 6\n", ["_", "X", "Y", "Z"]),
        ('"7 8 9, old",1.5,2,3\nelm,4,5,6\n', ",x,y,z"),
        ("1.5;2;3;;\n4;5;6;;\n", "x y z"),
        (",0,1,2\n0,1.5,2.0,3.0\n1,4.0,5.0,6.0\n", "_,x,y,z"),
        ("z,y,x\n3,2,1.5\n6,5,4\n", "x,y,z"),
        ("x,y,z\n1.5,2,3\n4,5,6\n", "_,x,y,z"),
    ],
)
def test_columns_name_what_the_file_does_not(tmp_path, text, columns):
    (tmp_path / "a.csv").write_text(text)
    assert gauge3d.read(tmp_path / "a.csv", columns=columns).points.tolist() == [[1.5, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("columns", ["x,y,z", "x,y,z,r,g,b"])
def test_another_number_of_names_is_refused(tmp_path, columns):
    (tmp_path / "a.xyz").write_text("1 2 3 4\n")
    with pytest.raises(InputError, match="has 4 columns, but --columns names"):
        gauge3d.read(tmp_path / "a.xyz", columns=columns)


@pytest.mark.parametrize("columns", ["", "x,y", "x,y,z,z", "x,y,z,red,gren,blue", "x,y,z,rgb"])
def test_bad_names_are_refused(columns):
    with pytest.raises(InputError, match="columns must be names") as caught:
        gauge3d.Options(columns=columns)
    assert caught.value.code == "invalid_option"


def test_the_commands_and_the_library_take_columns(tmp_path, capsys):
    path, layout = tmp_path / "a.xyz", "x,y,z,b,g,r"
    path.write_bytes(rows([COLUMNS[name] for name in layout.split(",")]))
    assert (
        gauge3d.score(gauge3d.PointCloud(POINTS, COLORS), path, ["color"], columns=layout).scores["y_psnr"] == math.inf
    )
    assert main(["info", str(path), "--json", "--columns", "x,y,z,_,_,_"]) == 0
    assert json.loads(capsys.readouterr().out)["color"] is False
    path.write_bytes(rows([COLUMNS[name] for name in ("id", "x", "y", "z")]))
    flags = ["--columns", "_,x,y,z", "--metric", "d1", "--error-map", "--out", str(tmp_path)]
    assert main(["score", str(path), str(path), *flags]) == 0


@pytest.mark.parametrize("label", ['"28 ℃, 87 µm, 61 ㎡, № 27"', "tree 4 5 6", '"a;1;2;3"', "a|1|2|3"])
def test_a_label_in_the_first_row_may_hold_numbers_and_delimiters(load, label):
    cloud = load("a.csv", f"x,y,z,red,green,blue,label\n1.5,2,3,9,8,7,{label}\n4,5,6,1,2,3,wall\n".encode())
    assert (cloud.points.tolist(), cloud.colors.tolist()) == ([[1.5, 2, 3], [4, 5, 6]], [[9, 8, 7], [1, 2, 3]])


@pytest.mark.parametrize(("mark", "delimiter"), [(",", "\t"), (",", ";"), (",", " "), (".", ";"), (".", "\t")])
def test_thousands_are_not_taken_for_decimals(load, mark, delimiter):
    def read(text):
        return load("a.txt", text.replace("_", mark).replace(" ", delimiter).encode()).points[:, 0].tolist()

    with pytest.raises(InputError, match=f"'1{mark}023' could mark decimals or thousands"):
        read("998 5 6\n1_023 7 8\n")
    assert read("9_980 5 6\n1_023 7 8\n") == [9.98, 1.023]
    assert read("998 5 0_125\n1_023 7 8\n") == [998, 1.023]


def test_a_spreadsheets_total_is_not_a_point(load):
    with pytest.raises(InputError, match="line 4, 'Total,5,7,9', looks like a summary"):
        load("a.csv", b"name,x,y,z\noak,1,2,3\nelm,4,5,6\nTotal,5,7,9\n")
