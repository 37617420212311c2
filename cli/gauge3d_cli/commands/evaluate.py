"""`gauge3d evaluate`: measure how well a metric, a model or a training recipe predicts opinion scores."""

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gauge3d import InputError
from gauge3d_cli.rated import (
    SCORE_KEYS,
    add_table_arguments,
    as_input_errors,
    check_output,
    load_ratings,
    whole_number,
    write_output,
)
from gauge3d_cli.table import print_table, printable
from gauge3d_models.agreement import CRITERIA, MAPPINGS
from gauge3d_models.catalog import DEFAULT_MODEL
from gauge3d_models.evaluation import Fold, evaluate, retrained_folds, summarise
from gauge3d_models.model import load_model
from gauge3d_models.plot import scatter_plot
from gauge3d_models.ratings import Ratings, groups
from gauge3d_models.training import RECIPES

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--model", help=f"a trained model, by name or file (default: {DEFAULT_MODEL})")
    subject.add_argument("--recipe", choices=RECIPES, help="train this recipe anew for each fold")
    subject.add_argument("--metric", choices=SCORE_KEYS, help="a score that gauge3d computes from the pairs of clouds")
    subject.add_argument("--column", help="scores that are already in this column of the tables")
    parser.add_argument(
        "--train", action="append", type=Path, metavar="TABLE", help="train --recipe on this table instead (repeatable)"
    )
    parser.add_argument("--folds", type=whole_number(2), help="the most folds (default: one for each content)")
    parser.add_argument(
        "--mapping", choices=MAPPINGS, default="logistic", help="the curve behind PLCC and RMSE (default: logistic)"
    )
    parser.add_argument(
        "--resamples", type=whole_number(0), default=1000, help="bootstrap resamples of the contents (default: 1000)"
    )
    parser.add_argument(
        "--coverage", action="store_true", help="measure the interval of --recipe paper too, with six times the fits"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help=f"write a scatter plot: {', '.join(PLOT_SUFFIXES)}")
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.train and not args.recipe:
        raise InputError(f"--train needs --recipe: {' or '.join(RECIPES)}")
    if args.plot:
        if args.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"{args.plot}: a plot's name must end in {', '.join(PLOT_SUFFIXES)}")
        check_output(args.plot, args.force)
    with as_input_errors():
        subject, ratings, folds, seen = _predict(args)
        evaluation = evaluate(ratings, folds, args.mapping)
    datasets = summarise(evaluation, args.resamples, args.seed)
    if seen:
        print(
            f"warning: {subject} was trained on {printable(', '.join(seen))}, so these figures are not leak-free; "
            "--recipe trains without each fold's contents",
            file=sys.stderr,
        )
    if args.json:
        report = {"subject": subject, "mapping": args.mapping, "seed": args.seed, "seen_contents": seen}
        print(json.dumps(report | {"datasets": datasets}, indent=2, allow_nan=False))
    else:
        for number, (name, figures) in enumerate(datasets.items()):
            title = f"{subject} on {name}: {figures['rows']} stimuli in {len(figures['folds'])} folds"
            print(("\n" if number else "") + printable(title))
            _print_figures(figures)
    if args.plot:
        write_output(args.plot, scatter_plot(evaluation, subject, args.plot.suffix[1:].lower()))
    return 0


def _predict(args: argparse.Namespace) -> tuple[str, Ratings, Iterable[Fold], list[str]]:
    """What is evaluated, the ratings, the folds, and the contents that the predictor was trained on."""
    if args.recipe:
        ratings = load_ratings(args.tables, args)
        pool = load_ratings(args.train, args) if args.train else None
        subject = f"recipe {args.recipe}" + (f" (trained on {', '.join(groups(pool.dataset))})" if pool else "")
        folds = retrained_folds(ratings, args.recipe, pool, args.folds, args.seed, args.coverage, sys.stderr.isatty())
        return subject, ratings, folds, []
    if args.column or args.metric not in (None, "msissm"):
        ratings = load_ratings(args.tables, args, args.metric, args.column)
        subject, scores, margin, seen = args.column or args.metric, ratings.values, None, []
    else:
        model = load_model(args.model or DEFAULT_MODEL)
        ratings = load_ratings(args.tables, args)
        subject, scores, margin = model.name, model.predict(ratings.values).score, model.margin
        seen = [content for content in groups(ratings.content) if content in model.info["contents"]]
    return subject, ratings, [Fold(test, scores, margin) for test in ratings.folds(args.folds)], seen


def _print_figures(figures: dict[str, Any]) -> None:
    rows = [
        ("pooled", figures["pooled"]),
        ("  95% interval from", figures["pooled_low"]),
        ("  to", figures["pooled_high"]),
        ("fold average", figures["fold_average"]),
        *((f"{label} ({values['rows']})", values) for label, values in figures["distortions"].items()),
    ]
    columns = {
        name.upper(): ["-" if values[name] is None else f"{values[name]:.3f}" for _, values in rows]
        for name in CRITERIA
    }
    print_table({"": [label for label, _ in rows], **columns})
    if figures["coverage"] is not None:
        print(f"The scores' 90% intervals hold {figures['coverage']:.1%} of the ratings.")
