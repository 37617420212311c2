"""Evaluate scores against ratings in folds by content, with nothing chosen or fitted on a fold's test rows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from gauge3d_models.agreement import CRITERIA, bootstrap, criteria, defined_columns, map_scores
from gauge3d_models.catalog import ModelError
from gauge3d_models.features import Floats
from gauge3d_models.network import run_network
from gauge3d_models.ratings import Ladders, Mask, Ratings, groups
from gauge3d_models.training import RECIPES, train


@dataclass(frozen=True)
class Fold:
    """A fold's test rows, and the scores of every row by a predictor that has not seen those."""

    test: Mask
    scores: Floats
    margin: float | None = None
    chosen: str | None = None


@dataclass(frozen=True)
class Evaluation:
    """Each row's held-out score, and that score mapped to its data set's scale."""

    ratings: Ratings
    folds: list[Fold]
    scores: Floats
    mapped: Floats


def retrained_folds(
    ratings: Ratings,
    recipe: str,
    pool: Ratings | None = None,
    limit: int | None = None,
    seed: int = 0,
    interval: bool = False,
    progress: bool = False,
    ladders: Ladders | None = None,
) -> Iterator[Fold]:
    """Train for each fold on `pool` (by default `ratings` itself) without the fold's contents, in ladders too."""
    pool = ratings if pool is None else pool
    needed = 2 if interval or RECIPES[recipe].chooses else 1
    fitted: dict[bytes, tuple[Floats, float | None, str]] = {}  # Folds that take nothing from the pool share one fit.
    for test in tqdm(ratings.folds(limit), "evaluating", unit="fold", disable=not progress):
        rows = ~np.isin(pool.content, ratings.content[test])
        if (left := len(groups(pool.content[rows]))) < needed:
            raise ModelError(f"too few contents: a fold leaves {left} to train on, and this recipe needs {needed}")
        steps = ladders.without(ratings.content[test]) if ladders else None
        if (key := rows.tobytes() + (steps.content.tobytes() if steps else b"")) not in fitted:
            trained = train(pool[rows], recipe, seed, interval, ladders=steps)
            scores = run_network(trained.network, ratings.values, ratings.ceiling)
            fitted[key] = scores, trained.info["margin"], trained.info["chosen"]
        yield Fold(test, *fitted[key])


def evaluate(ratings: Ratings, folds: Iterable[Fold], mapping: str = "logistic") -> Evaluation:
    """Splice the folds. Each fold's mapping is fitted to the other folds' rows of the same data set."""
    folds = list(folds)
    scores, mapped = np.empty(len(ratings)), np.empty(len(ratings))
    for fold in folds:
        scores[fold.test] = fold.scores[fold.test]
        for rows in groups(ratings.dataset).values():
            test, known = rows & fold.test, rows & ~fold.test
            if test.any():
                mapped[test] = map_scores(mapping, fold.scores[known], ratings.target[known], fold.scores[test])
    return Evaluation(ratings, folds, scores, ratings.mos_min + mapped * (ratings.mos_max - ratings.mos_min))


def summarise(evaluation: Evaluation, resamples: int = 1000, seed: int = 0) -> dict[str, dict[str, Any]]:
    """The figures of each data set as strict JSON values. One that is undefined is None."""
    ratings, scores, mapped = evaluation.ratings, evaluation.scores, evaluation.mapped

    def measure(rows: Mask) -> Floats:
        return criteria(scores[rows], mapped[rows], ratings.mos[rows])

    margins = np.full(len(ratings), np.nan)
    for fold in evaluation.folds:
        margins[fold.test] = np.nan if fold.margin is None else fold.margin
    covered = np.where(np.isnan(margins), np.nan, np.abs(scores - ratings.target) <= margins)

    summary = {}
    for name, rows in groups(ratings.dataset).items():
        folds = [(fold, rows & fold.test) for fold in evaluation.folds if (rows & fold.test).any()]
        by_fold = np.array([measure(test) for _, test in folds])
        intervals = bootstrap(scores[rows], mapped[rows], ratings.mos[rows], ratings.content[rows], resamples, seed)
        summary[name] = {
            "rows": int(rows.sum()),
            "scale": [float(ratings.mos_min[rows][0]), float(ratings.mos_max[rows][0])],
            "pooled": _named(measure(rows)),
            "pooled_low": _named(intervals[:, 0]),
            "pooled_high": _named(intervals[:, 1]),
            "fold_average": _named(column.mean() for column in defined_columns(by_fold)),
            "coverage": _number(covered[rows].mean()),
            "distortions": {
                label: {"rows": int((rows & kind).sum()), **_named(measure(rows & kind))}
                for label, kind in groups(ratings.distortion).items()
                if (rows & kind).any()
            },
            "folds": [
                {
                    "contents": list(groups(ratings.content[test])),
                    **_named(values),
                    "coverage": _number(covered[test].mean()),
                    "chosen": fold.chosen,
                }
                for (fold, test), values in zip(folds, by_fold, strict=True)
            ],
        }
    return summary


def _named(values: Iterable[float]) -> dict[str, float | None]:
    return {name: _number(value) for name, value in zip(CRITERIA, values, strict=True)}


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
