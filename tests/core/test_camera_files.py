"""Every kind of camera file gives the same cameras."""

import json
import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gauge3d import InputError
from gauge3d.formats.file import read_bytes
from gauge3d.render.camera_files import parse_cameras

TURNS, PLACES = Rotation.random(3, 0), np.random.default_rng(0).normal(size=(3, 3))
POSES = list(
    zip(TURNS.as_matrix(), TURNS.as_quat()[:, [3, 0, 1, 2]], PLACES, ("a.png", "b c.png", "é.png"), strict=True)
)


def words(*parts):
    return " ".join(str(number) for part in parts for number in np.ravel(part).tolist())


def transforms(**lens):
    matrices = [np.vstack([np.column_stack([axes.T * (1, -1, -1), e]), (0, 0, 0, 1)]) for axes, _, e, _ in POSES]
    return json.dumps(lens | {"frames": [{"transform_matrix": matrix.tolist()} for matrix in matrices]})


VIEWPOINTS = "3\n" + "".join(
    f"{words(e, e + 3 * axes[2], -axes[1])}\n700 710 320 240 640 480\n" for axes, _, e, _ in POSES
)
HEADER = "".join(
    f"comment camera_position 0 1 {words(e, q)} 700 710 640 480 320 240 {name}\n" for _, q, e, name in POSES
)
TRAINED = {"fx": 700, "fy": 710, "width": 640, "height": 480}
IMAGES = [f"{n} {words(q, -axes @ e)} 7 {name}\n{'1.5 2.5 -1 ' * n}\n" for n, (axes, q, e, name) in enumerate(POSES)]
FILES = {
    "viewpoints": {"views.txt": VIEWPOINTS},
    "header": {"scene.ply": f"ply\nformat ascii 1.0\n{HEADER}end_header\n"},
    "transforms": {"transforms.json": transforms(fl_x=700, fl_y=710, cx=320, cy=240, w=640, h=480)},
    "angles": {
        "t.json": transforms(camera_angle_x=2 * np.arctan(32 / 70), camera_angle_y=2 * np.arctan(24 / 71), w=640, h=480)
    },
    "3dgs": {
        "cameras.json": json.dumps(
            [TRAINED | {"position": [*e], "rotation": axes.T.tolist()} for axes, _, e, _ in POSES]
        )
    },
    "colmap text": {
        "images.txt": "# Image list with two lines of data per image:\n" + "".join(IMAGES[::-1]),
        "cameras.txt": "# Camera list\n1 SIMPLE_RADIAL 9 9 5 4 4 0.1\n7 PINHOLE 640 480 700 710 320 240\n",
    },
    "colmap binary": {
        "cameras.bin": struct.pack(
            "<QIiQQ4dIiQQ8d", 2, 1, 2, 9, 9, 5, 4, 4, 0, 7, 4, 640, 480, 700, 710, 320, 240, *[0] * 4
        ),
        "images.bin": struct.pack("<Q", 3)
        + b"".join(
            struct.pack("<I7dI", n, *q, *-axes @ e, 7) + name.encode() + struct.pack(f"<xQ{24 * n}x", n)
            for n, (axes, q, e, name) in enumerate(POSES)
        ),
    },
}


def read(folder, files, named=None):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse_cameras(read_bytes(folder / (next(iter(files)) if named is None else named)))


def check(cameras):
    expected = [[*axes, e, (700, 320, 640), (710, 240, 480)] for axes, _, e, _ in POSES]
    np.testing.assert_allclose([camera.numbers() for camera in cameras], expected, atol=1e-9)


@pytest.mark.parametrize("form", FILES)
def test_each_form_gives_the_same_cameras(tmp_path, form):
    check(read(tmp_path, FILES[form]))
    if form.startswith("colmap"):
        check(read(tmp_path, FILES[form], named="."))


@pytest.mark.parametrize("form", [form for form in FILES if form != "colmap binary"])
@pytest.mark.parametrize(("mark", "ending"), [("\ufeff", "\r\n"), ("", "\r"), ("", " \t\n")])
def test_marks_and_line_ends_change_nothing(tmp_path, form, mark, ending):
    check(read(tmp_path, {name: mark + text.replace("\n", ending) for name, text in FILES[form].items()}))


def test_the_height_sets_the_scale_and_no_principal_point_means_the_middle(tmp_path):
    (camera, *_) = read(tmp_path, FILES["viewpoints"])
    assert camera.resized(1920, 960).numbers()[4:].tolist() == [[1400, 640, 1920], [1420, 480, 960]]
    (camera, *_) = read(tmp_path, {"views.txt": VIEWPOINTS.replace("320 240", "0 0")})
    assert camera.resized(1920, 960).numbers()[4:].tolist() == [[1420, 960, 1920], [1420, 480, 960]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": ""}, "cameras are read from"),
        ({"a.txt": VIEWPOINTS[:-5]}, "3 cameras need 15 numbers each"),
        ({"a.txt": VIEWPOINTS.replace("700", "0")}, "must be positive"),
        ({"a.txt": VIEWPOINTS.replace("700", "1e999")}, "not finite"),
        ({"a.txt": "1 0 0 0 0 1 0 0 1 0 700 700 320 240 640 480"}, "no direction"),
        ({"a.json": transforms()}, "there is no 'camera_angle_x'"),
        ({"a.json": '{"frames": []}'}, "no camera"),
        ({"a.json": '{"frames": ['}, "cannot understand transforms.json"),
        ({"a.ply": "ply\nend_header\n"}, "no camera"),
        ({"images.txt": FILES["colmap text"]["images.txt"]}, "in one folder or zip"),
        ({"images.txt": IMAGES[1]}, "in one folder or zip"),
        ({"cameras.txt": FILES["colmap text"]["cameras.txt"]}, "in one folder or zip"),
        (FILES["colmap text"] | {"cameras.txt": ""}, "has camera 7, which is not among"),
        (FILES["colmap text"] | {"images.txt": "".join(each.split("\n")[0] + "\n" for each in IMAGES)}, "features"),
        (FILES["colmap binary"] | {"images.bin": FILES["colmap binary"]["images.bin"][:-9]}, "cannot understand"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, files)
