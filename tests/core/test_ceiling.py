"""Both default perceptual scores, on decodes that are plainly ruined and on ones that are not."""

from functools import cache

import numpy as np
import pytest

import gauge3d
from cloud_damage import RUINS, UNSEEN, cast, color_noise, cut_off, fog, thinned
from gauge3d import PointCloud
from gauge3d.geometry.sample import sample_cloud

BOTH = ["gauge", "msissm"]
CONTENTS = ["loot", "mask", "box", "drill"]
# Every kind is tried on the sparse content, where damage is hardest to tell. These are tried on the others too.
COMMON = [
    *("a tenth cut off along y", "a quarter lost in holes", "5% of random points added", "grey"),
    *("red and blue swapped", "a cast of 40 in R", "a cast of -40 in B", "60 levels too bright"),
]


@pytest.fixture(scope="module")
def prepared(data):
    @cache
    def prepare(content):
        reference = gauge3d.read(data / "clouds" / content / "reference.ply")
        return reference, gauge3d.Scorer(reference, gauge3d.Options(BOTH), "cpu")

    return prepare


@pytest.fixture(scope="module")
def ball():
    reference = sample_cloud(40_000)
    return reference, gauge3d.Scorer(reference, gauge3d.Options(BOTH), "cpu")


def scored(prepared, damage):
    reference, scorer = prepared
    return scorer.score(damage(reference, np.random.default_rng(0)))


@pytest.mark.parametrize("content", CONTENTS)
def test_ruined_copies_of_real_clouds_score_at_most_half(prepared, content):
    kinds = RUINS if content == "mask" else COMMON
    scores = {kind: scored(prepared(content), RUINS[kind]).scores for kind in kinds}
    assert {kind: own for kind, own in scores.items() if max(own.values()) > 0.5} == {}


@pytest.mark.parametrize("content", CONTENTS)
def test_changes_that_nobody_would_see_score_high(prepared, content):
    for damage in UNSEEN.values():
        result = scored(prepared(content), damage)
        assert result.scores["gauge"] >= 0.8
        assert not result.notes


@pytest.mark.parametrize("content", CONTENTS)
def test_real_ladders_rise_and_the_ceiling_leaves_real_decodes_alone(data, prepared, content):
    paths = [path for path in sorted((data / "clouds" / content).iterdir()) if path.stem != "reference"]
    results = {path.stem: result for path, result in zip(paths, prepared(content)[1].score_all(paths), strict=True)}
    ladders = [[name for name in results if name.startswith(codec)] for codec in ("octree", "trisoup")]
    for metric in BOTH:
        for result in results.values():
            assert 0 <= result.details[metric]["ceiling"]["score_without"] - result.scores[metric] <= 0.01
        for ladder in *ladders, [name for name in ("pcl_low", "pcl_mid", "pcl_high") if name in results]:
            assert (np.diff([results[name].scores[metric] for name in ladder]) > 0).all()


@pytest.mark.parametrize("kind", [kind for kind in COMMON if "holes" not in kind])
def test_ruined_copies_of_a_small_cloud_score_at_most_half(ball, kind):
    assert max(scored(ball, RUINS[kind]).scores.values()) <= 0.5


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (cut_off(0.2), "% of the reference has nothing near it in the decode"),
        (fog(0.05), "% of the decode is far from the reference"),
        (cast(30), "whole regions differ in brightness by about 30 levels"),
        (cast(np.array([0, 0, 30])), "whole regions differ in colour by about 15 levels"),
    ],
)
def test_one_note_says_why(ball, damage, words):
    (note,) = scored(ball, damage).notes
    assert note["code"] == "ceiling"
    assert words in note["detail"]
    assert " and " not in note["detail"]


@pytest.mark.parametrize(
    "ladder",
    [
        [cut_off(share) for share in (0.01, 0.03, 0.1, 0.3, 0.6)],
        [fog(share) for share in (0.001, 0.01, 0.05, 0.2)],
        [cast(levels) for levels in (3, 10, 30, 60)],
        # Under a ceiling that decides the score, other damage still counts.
        [lambda cloud, rng, size=size: color_noise(size)(cut_off(0.1)(cloud, rng), rng) for size in (1, 3, 9, 27)],
    ],
)
def test_scores_fall_strictly_under_the_ceiling(ball, ladder):
    scores = np.array([list(scored(ball, damage).scores.values()) for damage in ladder])
    assert (np.diff(scores, axis=0) < 0).all()


@pytest.mark.parametrize("count", [300, 3000, 100_000])
def test_another_sampling_of_the_same_surface_is_not_missing_or_stray(count):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(2, count, 3))
    directions[..., 2] += 1  # Far denser on one side.
    spheres = directions / np.linalg.norm(directions, axis=2, keepdims=True)
    reference, other = (PointCloud(own, (128 + 60 * own + rng.normal(0, 8, own.shape)).astype("u1")) for own in spheres)
    for distorted in other, thinned(1, 0.3)(other, rng):
        assert gauge3d.score(reference, distorted, ["gauge"]).details["gauge"]["ceiling"]["value"] > 0.85


@pytest.mark.parametrize("step", [1.7, 3.4, 7])
def test_a_coarse_grid_is_not_missing_even_if_its_duplicates_are_kept(ball, step):
    reference, scorer = ball
    result = scorer.score(PointCloud(np.rint(reference.points / step) * step, reference.colors))
    assert result.details["gauge"]["ceiling"]["missing"] < 0.005


def test_the_first_model_of_msissm_keeps_its_scores(ball):
    reference, distorted = ball[0], cut_off(0.1)(ball[0], None)
    old, new = (gauge3d.score(reference, distorted, ["msissm"], model=model) for model in ("msissm-v1", None))
    assert old.scores["msissm"] == new.details["msissm"]["ceiling"]["score_without"] > 0.8
    assert (old.notes, "ceiling" in old.details["msissm"]) == ([], False)
