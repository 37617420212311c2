import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from gauge3d.datasets.reading import TableReader
from gauge3d.datasets.tables import features_of
from gauge3d_models.agreement import srocc
from gauge3d_models.gauge import COLOR_DIFFERENCES, DIFFERENCES, GaugeNetwork
from gauge3d_models.gauge_fit import CORRECTION, _Loss, fit_gauge
from gauge3d_models.model import load_model
from gauge3d_models.network import under_ceiling

FEATURES = features_of("gauge")
# The least SROCC of each data set: with contents left out, and with its whole laboratory left out.
FLOORS = {
    "sjtu": (0.86, 0.81),
    "mpccd": (0.93, 0.885),
    "wpc": (0.865, 0.70),
    "basics": (0.83, 0.79),
    "unb": (0.94, 0.92),
}


@pytest.fixture(scope="module")
def tables(data):
    reader = TableReader(log=lambda line: None)
    ratings = reader.features([data / f"gauge/pointpca_{name}.csv" for name in FLOORS], FEATURES)
    return ratings, reader.ladders(data / "gauge/pointpca_ladders.csv", "gauge")


def fitted(tables, masks):
    return [network for candidates in fit_gauge(tables[0], masks, 0, tables[1]) for network in candidates.values()]


def test_the_shipped_model_never_changes():
    assert load_model("gauge-v1").sha256 == "780c33d8c4e9ef9cf623f2473866aed903c7d771f9f1f7b1025b1062fd9642bb"


def test_the_arithmetic_gives_the_expected_scores(data):
    given = json.loads((data / "gauge/reference_weights.json").read_text())
    weights = {key: np.array(given["correction"][0][key]) for key in ("low", "high")} | {"least_slope": 0}
    for part in "base", "correction":
        for name, key in {"weights": "W", "biases": "b", "offset": "offset", "slope": "slope"}.items():
            weights[f"{part}.{name}"] = np.array([member[key] for member in given[part]])
        weights[f"{part}.knees"] = np.array(given[part][0]["c"])
    network = GaugeNetwork(weights, FEATURES.names)
    for pair in json.loads((data / "gauge/expected.json").read_text())["pairs"].values():
        expected = pair["centres_20000_floored"]
        assert network.scores(FEATURES.table(expected["features"])) == pytest.approx([expected["score"]], abs=1e-6)


def test_the_recipe_is_accurate_on_contents_and_laboratories_that_it_has_not_seen(tables):
    ratings, scores = tables[0], np.empty(len(tables[0]))
    folds, labs = ratings.folds(13), [ratings.dataset == f"pointpca_{name}" for name in FLOORS]
    for fold, network in zip(folds, fitted(tables, [~fold for fold in folds]), strict=True):
        scores[fold] = network.scores(ratings.values[fold])
    networks = fitted(tables, [~np.isin(ratings.content, ratings.content[rows]) for rows in labs])
    for rows, network, floors in zip(labs, networks, FLOORS.values(), strict=True):
        assert srocc(scores[rows], ratings.mos[rows]) >= floors[0]
        assert srocc(network.scores(ratings.values[rows]), ratings.mos[rows]) >= floors[1]


def test_training_rebuilds_the_shipped_model(tables):
    (rebuilt,), shipped = fitted(tables, [np.ones(len(tables[0]), bool)]), load_model("gauge-v1").network
    assert np.abs(rebuilt.scores(tables[0].values) - shipped.scores(tables[0].values)).mean() < 0.01


def test_the_shipped_model_falls_at_each_step_of_the_ladders_with_colours_and_without(tables):
    network, ladders = load_model("gauge-v1").network, tables[1]
    assert (network.scores(ladders.after) < network.scores(ladders.before)).all()
    plain, error = [name not in COLOR_DIFFERENCES for name in FEATURES.names], FEATURES.names.index("error")
    moved = ladders.after[:, error] > ladders.before[:, error]
    assert (network.scores(ladders.after * plain) < network.scores(ladders.before * plain))[moved].all()


@given(st.integers(0, 999), st.sampled_from(DIFFERENCES))
def test_the_base_falls_from_exactly_one_as_any_difference_grows(seed, name):
    weights = load_model("gauge-v1").network.weights
    base = GaugeNetwork({key: values for key, values in weights.items() if "correction" not in key}, FEATURES.names)
    row = np.random.default_rng(seed).uniform(0, 0.9, 24) ** 3
    assert base.score(row + 0.05 * np.equal(FEATURES.names, name)) < base.score(row) < base.score(0 * row) == 1


def test_the_gradient_is_that_of_the_loss(ratings):
    rng = np.random.default_rng(0)
    loss = _Loss(CORRECTION, ratings, rng.normal(size=(len(ratings) + 20, 3)))
    point = rng.normal(0, 0.3, 3 * CORRECTION.terms + loss.others)
    np.testing.assert_allclose(loss(point)[1], approx_fprime(point, lambda own: loss(own)[0]), atol=1e-4)


@given(st.floats(0.01, 1), st.floats(0.01, 1))
def test_a_score_under_the_ceiling_is_a_little_below_the_lesser_of_the_two(score, ceiling):
    least = min(score, ceiling)
    assert least - 0.05 <= under_ceiling(score, ceiling) <= least + 1e-15
    assert under_ceiling(score, 1) == score
