"""`gauge3d evaluate`: measure how well a metric, a model or a training recipe predicts opinion scores."""

import argparse
import json
from pathlib import Path
from typing import Any

from gauge3d.datasets.evaluating import PLOT_SUFFIXES, evaluate
from gauge3d.metrics import SCORES
from gauge3d_cli.rated import add_table_arguments, keywords_from, whole_number
from gauge3d_cli.table import print_table, printable
from gauge3d_models.agreement import CRITERIA, MAPPINGS
from gauge3d_models.catalog import DEFAULT_MODELS
from gauge3d_models.training import RECIPES

_FLAGS = ("model", "recipe", "metric", "column", "train", "folds", "mapping", "resamples", "coverage", "plot")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--model", help=f"a trained model, by name or file (default: {DEFAULT_MODELS['msissm']})")
    subject.add_argument("--recipe", choices=RECIPES, help="train this recipe anew for each fold")
    subject.add_argument("--metric", choices=SCORES, help="a score that gauge3d computes from the pairs of clouds")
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
        "--coverage",
        action="store_true",
        help="measure the interval of --recipe gauge or paper too, with many more fits",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help=f"write a scatter plot: {', '.join(PLOT_SUFFIXES)}")
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> int:
    report = evaluate(**keywords_from(args), **{name: getattr(args, name) for name in _FLAGS})
    if args.json:
        print(json.dumps(report, indent=2, allow_nan=False))
        return 0
    for number, (name, figures) in enumerate(report["datasets"].items()):
        title = f"{report['subject']} on {name}: {figures['rows']} stimuli in {len(figures['folds'])} folds"
        print(("\n" if number else "") + printable(title))
        _print_figures(figures)
    return 0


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
