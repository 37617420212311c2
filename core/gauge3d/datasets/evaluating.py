"""Measure how well a metric, a model or a training recipe predicts the ratings in some tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from gauge3d.datasets.outputs import check_output, write_output
from gauge3d.datasets.reading import File, TableReader, Tables, as_input_errors
from gauge3d.datasets.tables import features_of
from gauge3d.errors import InputError, check_choice
from gauge3d.metrics import METRICS, SCORES
from gauge3d_models import evaluation
from gauge3d_models.agreement import MAPPINGS
from gauge3d_models.catalog import DEFAULT_MODELS
from gauge3d_models.evaluation import Fold, retrained_folds, summarise
from gauge3d_models.model import load_model
from gauge3d_models.ratings import Ratings, groups
from gauge3d_models.training import RECIPES

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class _Predictions(NamedTuple):
    subject: str  # What is evaluated.
    ratings: Ratings
    folds: Iterable[Fold]
    seen: list[str]  # The contents that it was trained on.


def evaluate(
    tables: Tables,
    *,
    model: File | None = None,
    recipe: str | None = None,
    metric: str | None = None,
    column: str | None = None,
    train: Tables | None = None,
    ladders: File | None = None,
    folds: int | None = None,
    mapping: str = "logistic",
    resamples: int = 1000,
    coverage: bool = False,
    seed: int = 0,
    plot: File | None = None,
    force: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """What `gauge3d evaluate --json` prints, for one of `model`, `recipe`, `metric` and `column`.

    The keywords are the command's flags; `reading` are the fields of `TableReader`. Bad input raises `InputError`.
    """
    reader = TableReader(**reading)
    check_choice("mapping", mapping, list(MAPPINGS))
    if sum(subject is not None for subject in (model, recipe, metric, column)) > 1:
        raise InputError("give only one of model, recipe, metric and column", "invalid_option")
    if (folds is not None and folds < 2) or resamples < 0 or seed < 0:
        raise InputError("folds must be 2 or more, and resamples and seed 0 or more", "invalid_option")
    if (train or ladders) and not recipe:
        raise InputError(f"{'--train' if train else '--ladders'} needs --recipe: {', '.join(RECIPES)}")
    if plot is not None:
        if Path(plot).suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"{plot}: a plot's name must end in {', '.join(PLOT_SUFFIXES)}")
        check_output(Path(plot), force)

    with as_input_errors():
        if recipe is not None:
            predicted = _by_recipe(reader, tables, recipe, train, ladders, folds, seed, coverage)
        elif column is not None:
            predicted = _as_they_are(column, reader.column(tables, column), folds)
        elif metric is not None and not (metric in METRICS and METRICS[metric].features):
            check_choice("score", metric, list(SCORES))
            predicted = _as_they_are(metric, reader.scores(tables, metric), folds)
        else:
            predicted = _by_model(reader, tables, model or DEFAULT_MODELS[metric or "msissm"], folds)
        spliced = evaluation.evaluate(predicted.ratings, predicted.folds, mapping)

    if predicted.seen:
        reader.log(
            f"warning: {predicted.subject} was trained on {', '.join(predicted.seen)}, so these figures are not "
            "leak-free; --recipe trains without each fold's contents"
        )
    if plot is not None:
        from gauge3d_models.plot import scatter_plot

        write_output(Path(plot), scatter_plot(spliced, predicted.subject, Path(plot).suffix[1:].lower()))
    about = {"subject": predicted.subject, "mapping": mapping, "seed": seed, "seen_contents": predicted.seen}
    return about | {"datasets": summarise(spliced, resamples, seed)}


def _as_they_are(subject: str, ratings: Ratings, folds: int | None) -> _Predictions:
    return _Predictions(subject, ratings, [Fold(test, ratings.values) for test in ratings.folds(folds)], [])


def _by_model(reader: TableReader, tables: Tables, name: File, folds: int | None) -> _Predictions:
    model = load_model(name if isinstance(name, str) else Path(name))
    check_choice("metric of the model:", model.features.metric, list(METRICS))
    ratings = reader.features(tables, model.features)
    scores = model.predict(model.features.columns(ratings.values), ratings.ceiling).score
    seen = [content for content in groups(ratings.content) if content in model.info["contents"]]
    return _Predictions(model.name, ratings, [Fold(test, scores, model.margin) for test in ratings.folds(folds)], seen)


def _by_recipe(
    reader: TableReader,
    tables: Tables,
    recipe: str,
    train: Tables | None,
    ladders: File | None,
    folds: int | None,
    seed: int,
    coverage: bool,
) -> _Predictions:
    check_choice("recipe", recipe, list(RECIPES))
    features, steps = features_of(RECIPES[recipe].metric), reader.ladders(ladders, recipe)
    ratings, pool = reader.features(tables, features), reader.features(train, features) if train else None
    subject = f"recipe {recipe}" + (f" (trained on {', '.join(groups(pool.dataset))})" if pool else "")
    return _Predictions(
        subject, ratings, retrained_folds(ratings, recipe, pool, folds, seed, coverage, reader.progress, steps), []
    )
