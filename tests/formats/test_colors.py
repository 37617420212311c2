"""The scale of colours comes from their bulk, so no odd value decides for a whole file."""

import numpy as np
import pytest

import gauge3d
from formats import writers
from formats.writers import named, rows, saved
from gauge3d import InputError

POINTS, COLORS = writers.random_cloud(2, 200)
COLORS[0] = 255, 0, 9
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
FORMS = {
    "cloud": lambda load, colors: gauge3d.PointCloud(POINTS, colors),
    "mesh": lambda load, colors: gauge3d.Mesh(POINTS, writers.grid_faces(14), colors),
    "ply": lambda load, colors: load(
        "a.ply", writers.ply(named("x y z", POINTS, "f4") | named("r g b", colors, colors.dtype))
    ),
    "xyz": lambda load, colors: load("a.xyz", rows([*POINTS.T, *colors.T])),
    "obj": lambda load, colors: load("a.obj", rows([*POINTS.T, *colors.T], prefix="v ")),
    "npy": lambda load, colors: load("a.npy", saved(np.save, np.column_stack([POINTS, colors]))),
}


def changed(colors, dtype, channel, value):
    colors = colors.astype(dtype)
    colors[0, channel] = value
    return colors


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("dtype", "scale", "channel", "value"),
    [
        ("f4", 1, 0, 1.003),
        ("f8", 1, 0, 1.4),
        ("f4", 1, 1, -0.02),
        ("u2", 255, 0, 256),
        ("i2", 255, 1, -3),
        ("f4", 255, 0, 261.5),
        ("i4", 65535, 0, 65600),
    ],
)
def test_an_overshoot_is_clipped_with_a_note(load, form, dtype, scale, channel, value):
    geometry = FORMS[form](load, changed(COLORS * (scale / 255), dtype, channel, value))
    np.testing.assert_array_equal(geometry.colors, COLORS)
    (note,) = geometry.notes()
    assert note["code"] == "clipped_colors"
    assert note["detail"].startswith(f"clipped 1 of 600 colour values to 0..{scale};")


def test_a_networks_noise_on_a_white_object_scores_as_if_it_had_been_clipped():
    noisy = 1 + np.random.default_rng(0).normal(0, 0.05, (200, 3))
    reference = gauge3d.PointCloud(POINTS, np.ones((200, 3)))
    given, clipped = (
        gauge3d.score(reference, gauge3d.PointCloud(POINTS, colors), ["color"]) for colors in (noisy, noisy.clip(0, 1))
    )
    assert given.scores == clipped.scores
    assert ([note["code"] for note in given.notes], clipped.notes) == (["clipped_colors"], [])


AMBIGUOUS = {
    "one byte among fractions": changed(COLORS / 255, "f4", 0, 200),
    "one 16-bit value among bytes": changed(COLORS, "u2", 0, 65535),
    "10 bit": COLORS.astype("u2") * 4 + 1,
    "10 bit with one 16-bit value": changed(COLORS.astype("u2") * 4, "u2", 0, 60000),
    "twice too bright": COLORS / 127.5,
    "-1 to 1": COLORS / 127.5 - 1,
    "16-bit fractions": COLORS * 200.5,
    "nan": changed(COLORS, "f4", 0, np.nan),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", AMBIGUOUS)
def test_what_fits_no_scale_is_refused(load, form, case):
    with pytest.raises(InputError, match="colours"):
        FORMS[form](load, AMBIGUOUS[case])


@pytest.mark.parametrize("factor", [1, 1.0, 256, 257, 1 / 255])
def test_dark_colours_and_black_with_one_highlight_keep_their_scale(factor):
    for colors in COLORS // 64, changed(0 * COLORS, "u1", 0, 200):
        cloud = gauge3d.PointCloud(POINTS, colors.astype(int) * factor)
        np.testing.assert_array_equal(cloud.colors, colors)
        assert cloud.notes() == []


def test_one_short_normal_does_not_turn_normals_into_colours(load):
    normals = changed(np.abs(NORMALS), "f8", slice(None), 0.1)
    cloud = load("a.xyz", rows([*POINTS.T, *normals.T]))
    assert cloud.colors is None
    np.testing.assert_allclose(cloud.normals, normals)


def test_packed_colours_printed_as_integers_need_not_be_opaque(load):
    packed = writers.packed_rgb(COLORS, "u4") | np.uint32(0xFF000000)
    packed[5] &= 0xFFFFFF
    content = writers.pcd(named("x y z", POINTS, "f4") | {"rgb": packed}, "ascii").replace(b"F F F U", b"F F F F")
    np.testing.assert_array_equal(load("a.pcd", content).colors, COLORS)


def test_one_point_at_the_origin_does_not_cost_utm_coordinates_their_digits(load):
    points = changed(POINTS.astype(float) / 8 + (665187, 5648349, 240), "f8", slice(None), 0)
    content = writers.ply(named("x y z", points, "f8"), "ascii").replace(b"float64", b"float")
    np.testing.assert_array_equal(load("utm.ply", content).points, points)


def test_one_gap_does_not_turn_row_numbers_into_coordinates(load):
    with pytest.raises(InputError, match="row number"):
        load("a.xyz", rows([np.delete(np.arange(201), 90), *COLORS.T]))


@pytest.mark.parametrize(("channel", "value"), [(3, -1), (0, 3e38), (1, 1e-40)])
def test_one_odd_value_does_not_turn_a_kitti_scan_into_a_bitstream(load, channel, value):
    table = changed(np.column_stack([POINTS, COLORS[:, 0] / 255]), "<f4", channel, value)
    np.testing.assert_array_equal(load("scan.bin", table.tobytes()).points, table[:, :3])
