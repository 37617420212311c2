"""The metric `views`: its scores, its cameras, and what must not fool it."""

import json
import math
from itertools import pairwise

import numpy as np
import pytest

import gauge3d
from gauge3d import InputError, Options, Result, Scorer, Splats
from gauge3d.geometry.sample import sample_splats
from gauge3d.metrics import METRICS, views
from gauge3d.metrics.samples import sample_scenes
from splat_writers import arrays_of, ply

SCENE, SMALL = sample_splats(2000), Options(image_size="96x96")
NAMES = "points", "scales", "rotations", "opacities", "harmonics"
KEYS = [score.key for score in METRICS["views"].scores]
WITH_CAMERAS, COARSE = sample_scenes((), np.float32)
FRONT, AWAY = (f"0 0 -3  0 0 {z}  0 -1 0  60 60 32 24 64 48\n" for z in (0, -9))


def changed(scene, camera_lines=(), **arrays):
    return Splats(**dict(zip(NAMES, arrays_of(scene), strict=True)) | arrays, camera_lines=camera_lines)


def joined(*scenes):
    return Splats(*map(np.concatenate, zip(*map(arrays_of, scenes), strict=True)))


def viewpoints(folder, *cameras):
    (path := folder / "views.txt").write_text(f"{len(cameras)}\n{''.join(cameras)}")
    return path


@pytest.fixture(scope="module")
def scorer():
    return Scorer(SCENE, SMALL)


def test_real_decodes_score_as_with_opensplats_images(data):
    scorer = Scorer(data / "splats/playbot.ply")
    for name, expected in json.loads((data / "splats/expected.json").read_text())["distorted"].items():
        result = scorer.score(data / "splats" / name)
        for key in "rgb_psnr", "yuv_psnr":
            assert result.scores[f"views_{key}"] == pytest.approx(expected[key], abs=0.05)
        details = result.details["views"]
        by_view = [view["rgb_psnr"] for view in details["by_view"]]
        assert np.mean(by_view) == pytest.approx(result.scores["views_rgb_psnr"])
        assert np.argsort(by_view).tolist() == np.argsort(expected["rgb_psnr_by_view"]).tolist()
        assert (details["camera_source"], details["image_size"], result.notes) == ("header", "640x480", [])


@pytest.mark.parametrize(
    ("name", "part"),
    [(name, np.s_[:]) for name in NAMES[:4]] + [("harmonics", np.s_[:, n * n : (n + 1) ** 2]) for n in range(4)],
)
def test_damage_to_each_attribute_lowers_every_score_in_order_of_its_size(scorer, name, part):
    noise = np.zeros_like(getattr(SCENE, name))
    noise[part] = np.random.default_rng(0).normal(0, 0.1 if name == "points" else 1, noise[part].shape)
    ladder = [
        scorer.score(changed(SCENE, **{name: getattr(SCENE, name) + size * noise})) for size in (0, 0.03, 0.2, 1, 3)
    ]
    for better, worse in pairwise(ladder):
        assert all(better.scores[key] > worse.scores[key] for key in KEYS)


@pytest.mark.parametrize("arrays", [{"opacities": SCENE.opacities - 99}, {"scales": SCENE.scales + 9}])
def test_a_decode_that_is_invisible_or_all_fog_scores_badly(scorer, arrays):
    assert scorer.score(changed(SCENE, **arrays)).scores["views_rgb_psnr"] < 15


def test_an_exact_copy_in_another_order_is_perfect_and_survives_json(scorer):
    result = scorer.score(Splats(*(array[::-1] for array in arrays_of(SCENE))))
    assert list(result.scores.values()) == [math.inf, math.inf, 1]
    assert Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result


def test_views_that_miss_the_damage_do_not_make_the_mean_infinite(tmp_path):
    behind = changed(SCENE, points=SCENE.points - (0, 0, 6))
    ruined = changed(behind, harmonics=-behind.harmonics)
    result = gauge3d.score(joined(SCENE, behind), joined(SCENE, ruined), cameras=viewpoints(tmp_path, FRONT, AWAY))
    exact, damaged = (view["rgb_psnr"] for view in result.details["views"]["by_view"])
    assert exact == math.inf
    assert result.scores["views_rgb_psnr"] == pytest.approx(damaged + 10 * math.log10(2))
    assert [note["code"] for note in result.notes] == ["exact_views"]


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e3, 0), (1, 4e6)])
def test_the_fixed_cameras_follow_the_scenes_units_and_place(scorer, scale, shift):
    pair = SCENE, changed(SCENE, opacities=SCENE.opacities - 1)
    moved = (
        changed(own, points=own.points.astype(float) * scale + shift, scales=own.scales + np.log(scale)) for own in pair
    )
    assert gauge3d.score(*moved, image_size="96x96").scores == pytest.approx(scorer.score(pair[1]).scores, rel=1e-3)


def test_floaters_do_not_shrink_the_scene_in_the_fixed_views(scorer):
    floaters = sample_splats(40, 1)
    floaters, decode = changed(floaters, points=floaters.points * 500), changed(SCENE, harmonics=SCENE.harmonics / 2)
    result = gauge3d.score(joined(SCENE, floaters), joined(decode, floaters), image_size=(96, 96))
    assert result.scores["views_rgb_psnr"] == pytest.approx(scorer.score(decode).scores["views_rgb_psnr"], abs=0.5)
    assert [note["code"] for note in result.notes] == ["fixed_cameras"]


def test_a_subject_within_an_opaque_background_is_seen():
    sky = sample_splats(2500, 1)
    sky = changed(sky, points=sky.points * 30, scales=sky.scales + np.log(90), opacities=sky.opacities + 9)
    result = gauge3d.score(
        joined(SCENE, sky), joined(changed(SCENE, harmonics=-SCENE.harmonics), sky), image_size="64x64"
    )
    assert result.scores["views_rgb_psnr"] < 25


def test_a_file_wins_over_the_header_and_other_cameras_are_other_conditions(tmp_path):
    (scene := tmp_path / "scene.ply").write_bytes(ply(WITH_CAMERAS, WITH_CAMERAS.camera_lines))
    ways = [{}, {"cameras": scene}, {"cameras": viewpoints(tmp_path, FRONT)}, {"image_size": "36X24"}]
    found = [gauge3d.score(scene, COARSE, **options).details["views"] for options in ways]
    assert [(own["camera_source"], own["image_size"], len(own["by_view"])) for own in found] == [
        ("header", "72x48", 2),
        ("file", "72x48", 2),
        ("file", "64x48", 1),
        ("header", "36x24", 2),
    ]
    first, *others = map(METRICS["views"].conditions_in, found)
    assert [own == first for own in others] == [True, False, False]


def test_a_decode_with_other_cameras_is_refused():
    lines = WITH_CAMERAS.camera_lines
    assert gauge3d.score(WITH_CAMERAS, changed(COARSE, [line.replace("-3", "-3.00001") for line in lines])).scores
    for other in lines[:1], [line.replace("-3", "-4") for line in lines]:
        with pytest.raises(InputError, match="other cameras than the reference's"):
            gauge3d.score(WITH_CAMERAS, changed(COARSE, other))


def test_cameras_that_see_almost_nothing_are_refused(tmp_path):
    for cameras in [FRONT, AWAY], [FRONT, FRONT.replace("-3", "-90")]:
        with pytest.raises(InputError, match="view 1 sees almost nothing") as caught:
            Scorer(SCENE, Options(cameras=viewpoints(tmp_path, *cameras), image_size="320x240"))
        assert caught.value.code == "empty_view"
    for arrays in {"opacities": SCENE.opacities - 99}, {"harmonics": np.full((len(SCENE), 3), -9)}:
        with pytest.raises(InputError, match="the fixed cameras see almost nothing"):
            Scorer(changed(SCENE, **arrays), SMALL)


@pytest.mark.parametrize("size", ["1920", "0x0", "8x8", "99999x100", (1.5, 2), "16384x16384"])
def test_a_bad_image_size_is_refused(size):
    with pytest.raises(InputError, match="image_size") as caught:
        gauge3d.score(SCENE, SCENE, image_size=size)
    assert caught.value.code == "invalid_option"


def test_the_references_images_are_drawn_once(monkeypatch):
    drawn, draw = [], views.draw_splats
    monkeypatch.setattr(views, "draw_splats", lambda *arguments: drawn.append(1) or draw(*arguments))
    assert len(list(Scorer(WITH_CAMERAS).score_all([COARSE] * 3))) == 3
    assert len(drawn) == 2 * (1 + 3)


@pytest.mark.parametrize("order", [1, -1])
def test_splats_meet_a_cloud_only_in_point_metrics_that_are_named(order):
    pair = (WITH_CAMERAS, gauge3d.PointCloud(WITH_CAMERAS.points))[::order]
    with pytest.raises(InputError, match=r"holds Gaussian splats, but \w+ does not.*--metric d1"):
        gauge3d.score(*pair)
    with pytest.raises(InputError, match="has no splats, which views needs"):
        gauge3d.score(*pair, ["views"])
    assert gauge3d.score(*pair, ["d1"]).scores["d1_mse"] == 0


def test_point_metrics_see_the_centres_as_a_cloud():
    points = WITH_CAMERAS.points.copy()
    points[0] = 1e4
    pair = changed(WITH_CAMERAS, WITH_CAMERAS.camera_lines, points=points), COARSE
    expected = gauge3d.score(*(own.centres() for own in pair), ["d1", "color"]).scores | gauge3d.score(*pair).scores
    assert gauge3d.score(*pair, ["d1", "color", "views"]).scores == expected


def test_arrays_are_checked_copied_and_cleared_of_what_is_not_a_number():
    points, scales, rotations, opacities, harmonics = (array[:6].copy() for array in arrays_of(SCENE))
    points[0, 0], scales[1, 1], harmonics[2, 5, 2], opacities[3], opacities[4] = np.nan, np.inf, np.nan, np.nan, np.inf
    scene = Splats(points, scales, rotations, opacities[:, None], harmonics)
    assert (len(scene), scene.dropped, scene.degree, scene.kind) == (2, 4, 3, "splats")
    assert "dropped 4 of 6 splats" in scene.notes()[0]["detail"]
    assert not np.shares_memory(changed(SCENE).harmonics, SCENE.harmonics)
    with pytest.raises(InputError, match=r"harmonics must have shape \(2000, 16, 3\), not \(2000, 3, 16\)"):
        changed(SCENE, harmonics=SCENE.harmonics.transpose(0, 2, 1))
    with pytest.raises(InputError, match="no splats with finite values"):
        changed(SCENE, scales=SCENE.scales * np.nan)
