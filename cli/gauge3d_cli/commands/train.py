"""`gauge3d train`: fit a model to opinion scores, and write it with its card."""

import argparse
import json
from pathlib import Path

from gauge3d.datasets import train
from gauge3d_cli.rated import add_table_arguments, keywords_from
from gauge3d_models.catalog import SUFFIX
from gauge3d_models.training import RECIPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar=f"NAME{SUFFIX}", help="the model to write; its card is NAME.md"
    )
    parser.add_argument("--recipe", choices=RECIPES, default="monotone", help="what to train (default: monotone)")
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> int:
    outcome = train(out=args.out, recipe=args.recipe, **keywords_from(args))
    print(json.dumps(outcome) if args.json else f"Wrote {outcome['model']} and its card, {outcome['card']}.")
    return 0
