import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gauge3d
from cloud_damage import cut_off, fog, jitter
from core import gauge_oracle
from gauge3d import PointCloud
from gauge3d.compute import get_device
from gauge3d.geometry.sample import sample_cloud
from gauge3d.metrics import METRICS
from gauge3d.metrics.gauge.features import CENTRES, choose_centres, merge_colors, pool, tabulate
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.index import index_points
from gauge3d.spatial.lexical import lexical_order
from gauge3d.spatial.selection import nearest_sets

CPU = get_device("cpu")
NAMES = METRICS["gauge"].features


def gauge(reference, distorted):
    return gauge3d.score(reference, distorted, ["gauge"], "cpu")


def lattice_or_not(seed, count, kind):
    rng = np.random.default_rng(seed)
    points = rng.integers(-9, 9, (count, 3)).astype(float)
    noise = rng.normal(size=points.shape)
    far = np.where(rng.random((count, 1)) < 0.05, 1e7, 1)
    choices = points, points / 0.9375, points * (1, 1, 0), noise, noise.astype("f4"), points + noise * (0, 1e-9, 1)
    return np.unique((*choices, points * far)[kind], axis=0).astype(float) + 0.0


@given(st.integers(0, 99), st.integers(1, 900), st.integers(0, 6))
def test_lexical_order_is_numpys(seed, count, kind):
    points = np.random.default_rng(seed).permutation(lattice_or_not(seed, count, kind))
    assert np.array_equal(lexical_order(CPU, points, PointCloud(points).box()), np.lexsort(points.T[::-1]))


@given(st.integers(0, 99), st.integers(1, 3000), st.integers(0, 6), st.integers(1, 96))
def test_sets_of_nearest_points_are_exact_with_ties_to_the_lexically_first(seed, count, kind, k):
    points = lattice_or_not(seed, count, kind)
    (index, order), k = index_points(CPU, points), min(k, len(points))
    queries = np.vstack([points[:: len(points) // 9 + 1], [[0.5, 0.5, 0.5], [0, 0, 1e9]]])
    sets = nearest_sets(CPU, queries, index, k)
    assert (np.diff(sets) > 0).all()
    for query, found in zip(queries, order[sets], strict=True):
        assert set(found) == set(gauge_oracle.nearest(points, query, k))


@pytest.mark.parametrize("step", [1, 0.001])
def test_features_match_a_plain_version(step):
    rng, reference = np.random.default_rng(0), sample_cloud(900)
    rows = rng.integers(0, len(reference), 700)
    points = np.rint((reference.points[rows] + rng.normal(0, 0.4, (700, 3))) / step) * step
    distorted = PointCloud(points, reference.colors[rows] ^ rng.integers(0, 16, (700, 3), np.uint8))
    found = gauge(reference, distorted).details["gauge"]["features"]
    assert found == pytest.approx(dict(zip(NAMES, gauge_oracle.features(reference, distorted), strict=True)), abs=1e-9)


@pytest.mark.parametrize("content", ["loot", "box", "mask"])
def test_features_match_the_expected_ones(data, content):
    scorer = gauge3d.Scorer(data / "clouds" / content / "reference.ply", gauge3d.Options(["gauge"]), "cpu")
    pairs = json.loads((data / "gauge/expected.json").read_text())["pairs"]
    for name in (name for name in pairs if name.startswith(content)):
        distorted = gauge3d.read(data / "clouds" / name)
        expected = {key: pairs[name]["centres_20000_floored"]["features"][key] for key in NAMES}
        tolerance = 0.003 if (distorted.points % 1).any() else 1e-4
        assert scorer.score(distorted).details["gauge"]["features"] == pytest.approx(expected, abs=tolerance)


def test_without_sampling_or_a_floor_the_features_are_the_published_row(data):
    published = json.loads((data / "gauge/expected.json").read_text())["published"]["loot/mpccd_row123.ply"]["features"]
    clouds = [gauge3d.read(data / "clouds/loot" / name) for name in ("mpccd_row123.ply", "reference.ply")]
    distorted, reference = (merge_colors(Subject(cloud, CPU), True) for cloud in clouds)
    centres = choose_centres(CPU, distorted, clouds[0].box(), most=len(clouds[0]))
    assert len(centres) > CENTRES
    found = pool(CPU, tabulate(CPU, centres, distorted, reference, floor=0.0))
    assert found == pytest.approx([published[name] for name in NAMES], abs=1e-4)


def test_the_order_of_the_points_changes_nothing_and_a_copy_scores_exactly_one():
    rng, reference = np.random.default_rng(0), sample_cloud(30_000)
    distorted = PointCloud(np.rint(reference.points / 1.1) * 1.1, reference.colors)

    def shuffled(cloud):
        order = rng.permutation(len(cloud))
        return PointCloud(cloud.points[order], cloud.colors[order])

    first, second = gauge(reference, distorted), gauge(shuffled(reference), shuffled(distorted))
    assert first.details["gauge"]["centres"] == CENTRES
    assert (first.scores, first.details) == (second.scores, second.details)
    assert first.details["gauge"]["interval"][0] < first.scores["gauge"] < first.details["gauge"]["interval"][1]
    assert gauge(reference, shuffled(reference)).scores == {"gauge": 1}


def test_the_unit_of_length_and_the_origin_change_nothing():
    rng, reference = np.random.default_rng(0), sample_cloud(5000)
    clouds = jitter(0.1)(reference, rng), jitter(0.4)(reference, rng)
    moved = [PointCloud(cloud.points / 1000 + 4e6, cloud.colors) for cloud in clouds]
    assert gauge(*moved).scores == pytest.approx(gauge(*clouds).scores, abs=1e-4)


def test_jitter_on_a_flat_grid_lowers_the_score_steadily():
    rng = np.random.default_rng(0)
    points = np.indices((70, 70, 1)).reshape(3, -1).T
    flat = PointCloud(points, np.full(points.shape, 90, np.uint8))
    scores = [gauge(flat, jitter(size)(flat, rng)).scores["gauge"] for size in (1e-6, 0.03, 0.1, 0.3, 1)]
    assert scores[0] > 0.95
    assert (np.diff(scores) < 0).all()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_score_rises_with_each_bit_of_a_nearly_lossless_ladder(seed):
    cloud = sample_cloud(18_000, seed)
    steps = (3.4, 16), (1.7, 8), (0.85, 4), (0.425, 2), (0.2125, 1), (0.106, 1), (0.053, 1)
    ladder = [PointCloud(np.rint(cloud.points / step) * step, cloud.colors // q * q + q // 2) for step, q in steps]
    assert (np.diff([gauge(cloud, decode).scores["gauge"] for decode in ladder]) > 0).all()


def test_a_reference_without_colours_gets_a_score_of_its_geometry_with_a_note():
    reference = sample_cloud(5000)
    bare, noisy = PointCloud(reference.points), jitter(1)(reference, np.random.default_rng(0))
    result = gauge3d.score(bare, PointCloud(noisy.points), device="cpu")
    assert 0 < result.scores["gauge"] < 0.8
    assert result.details["gauge"]["covers"] == "geometry"
    assert "geometry_only" in [note["code"] for note in result.notes]
    assert gauge(bare, noisy).scores["gauge"] == result.scores["gauge"]


def test_a_decode_that_has_lost_its_colours_does_not_pass_for_perfect():
    reference = sample_cloud(2000)
    result = gauge3d.score(reference, PointCloud(reference.points), device="cpu")
    assert result.skipped["gauge"] == "distorted has no colors, unlike the reference"
    assert "gauge" not in result.scores


@pytest.mark.parametrize("tiny", ["reference", "distorted"])
def test_a_tiny_cloud_skips_the_perceptual_scores_unless_they_are_named(tiny):
    cloud = sample_cloud(2000)
    pair = {"reference": cloud, "distorted": cloud} | {tiny: PointCloud(cloud.points[::100], cloud.colors[::100])}
    result = gauge3d.score(**pair, device="cpu")
    assert {metric: reason.split(":")[:2] for metric, reason in result.skipped.items()} == {
        metric: [tiny, f" too small for {metric}"] for metric in ("gauge", "msissm")
    }
    assert list(result.details) == ["d1", "d2", "color"]
    with pytest.raises(gauge3d.InputError, match="too small for gauge") as refusal:
        gauge(**pair)
    assert refusal.value.code == "cloud_too_small"


def test_a_few_far_points_in_a_decode_do_not_swamp_its_features():
    rng, reference = np.random.default_rng(0), sample_cloud(5000)
    noisy = jitter(0.3)(reference, rng)
    strayed = PointCloud(np.vstack([noisy.points, [[1e9, 0, 0]]]), np.vstack([noisy.colors, noisy.colors[:1]]))
    assert gauge(reference, strayed).scores == pytest.approx(gauge(reference, noisy).scores, abs=1e-3)


def test_the_error_map_shows_noise_lost_parts_and_added_points():
    rng, reference = np.random.default_rng(0), sample_cloud(30_000)
    low = reference.points[:, 1] < np.quantile(reference.points[:, 1], 0.2)
    noisy = PointCloud(reference.points + rng.normal(0, 2, reference.points.shape) * low[:, None], reference.colors)
    scorer = gauge3d.Scorer(reference, gauge3d.Options(["gauge"]), "cpu")
    assert not scorer.local_errors(reference, "gauge").values.any()
    found = scorer.local_errors(fog(0.01)(cut_off(0.2)(noisy, rng), rng), "gauge")
    count, heights = len(reference), found.geometry.points[: len(reference), 1]
    bottom, middle, top = (np.median(part) for part in np.array_split(found.values[np.argsort(heights)], 7)[::3])
    assert middle < 0.2 < 0.5 < min(bottom, top)
    assert len(found.values) > count + 50
    assert (found.values[count:] == 1).all()
