from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from gauge3d_models import evaluation
from gauge3d_models.agreement import bootstrap, criteria, map_scores
from gauge3d_models.evaluation import Fold, evaluate, retrained_folds, summarise
from gauge3d_models.training import train


def test_the_criteria_are_scipys():
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 9, 50).astype(float)
    mapped, mos = np.sqrt(scores), np.rint(scores / 2 + rng.normal(size=50))
    expected = [
        stats.pearsonr(mapped, mos).statistic,
        stats.spearmanr(scores, mos).statistic,
        stats.kendalltau(scores, mos).statistic,
        np.linalg.norm(mapped - mos) / np.sqrt(50),
    ]
    np.testing.assert_allclose(criteria(scores, mapped, mos), expected)


@pytest.mark.parametrize("unit", [1e-6, -1.0, 1e4])
@pytest.mark.parametrize(
    ("mapping", "curve"),
    [("logistic", lambda x: 0.1 + 0.8 * special.expit((x - 40) / 3)), ("gaussian", lambda x: stats.norm.sf(8 - x / 5))],
)
def test_a_mapping_recovers_its_curve_in_any_unit_and_direction(mapping, curve, unit):
    known, unseen = np.linspace(25, 60, 30), np.array([20, 39.5, 47, 70])
    np.testing.assert_allclose(map_scores(mapping, known * unit, curve(known), unseen * unit), curve(unseen), atol=1e-5)


def test_an_infinite_score_maps_as_the_best_finite_one():
    known = np.array([20, 30, 40, 50, 60, np.inf])
    best, lossless = map_scores("logistic", known, np.array([0.1, 0.3, 0.6, 0.8, 0.9, 1]), known[-2:])
    assert best == lossless > 0.8


def test_the_bootstrap_resamples_whole_contents():
    errors = np.repeat([0.0, 1.0], 50)
    mos = np.tile(np.linspace(1, 4, 50), 2)
    intervals = bootstrap(mos + errors, mos + errors, mos, errors.astype(str), resamples=100, seed=0)
    np.testing.assert_allclose(intervals[3], [0, 1])  # Resampling rows would give about 0.63 to 0.77.


@pytest.mark.parametrize("recipe", ["monotone", "paper"])
def test_a_folds_results_ignore_its_own_ratings_and_its_other_rows(ratings, recipe):
    def first_fold(ratings):
        fold = next(retrained_folds(ratings, recipe))
        result = evaluate(ratings, [fold])
        return result.scores[0], result.mapped[0], fold.margin, fold.chosen

    test = ratings.folds()[0]
    values = ratings.values.copy()
    values[1:12] = 1 - values[1:12] / 2
    assert first_fold(replace(ratings, values=values, mos=np.where(test, 6 - ratings.mos, ratings.mos))) == first_fold(
        ratings
    )


def test_a_cross_dataset_test_trains_without_shared_contents(ratings, monkeypatch):
    trained_on = []

    def record(pool, *arguments, **keywords):
        trained_on.append(sorted(set(pool.content)))
        return train(pool, *arguments, **keywords)

    monkeypatch.setattr(evaluation, "train", record)
    other = replace(ratings, content=np.repeat(["ant", "eel", "fox", "gnu"], 12))
    assert len(list(retrained_folds(other, "monotone", pool=ratings))) == 4
    assert trained_on == [["bee", "cat", "dog"], ["ant", "bee", "cat", "dog"]]


def test_the_pooled_figure_sees_offsets_between_contents_and_the_fold_average_does_not(ratings):
    scores = ratings.target + np.repeat([0, 0.05, 0.5, 0.9], 12)
    summary = summarise(evaluate(ratings, [Fold(test, scores, 0.1) for test in ratings.folds()]), resamples=50)["lab"]
    assert summary["fold_average"]["srocc"] == pytest.approx(1)
    assert summary["pooled"]["srocc"] == pytest.approx(stats.spearmanr(scores, ratings.mos).statistic)
    assert summary["pooled_low"]["srocc"] < summary["pooled"]["srocc"] < summary["pooled_high"]["srocc"]
    assert summary["distortions"]["noise"]["srocc"] == pytest.approx(
        stats.spearmanr(scores[1::2], ratings.mos[1::2])[0]
    )
    assert summary["coverage"] == 0.5


def test_the_default_recipe_on_real_ratings_in_nested_folds(data, command):
    tables = [data / "ratings" / name for name in ("sjtu.csv", "mpccd.csv")]
    figures = command("evaluate", *tables, "--recipe", "monotone", "--resamples", 0)["datasets"]
    assert figures["sjtu"]["pooled"]["srocc"] >= 0.80
    assert figures["mpccd"]["pooled"]["srocc"] >= 0.90
    assert all(0.87 < dataset["coverage"] < 0.93 for dataset in figures.values())
