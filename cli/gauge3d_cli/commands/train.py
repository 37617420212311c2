"""`gauge3d train`: fit an MS-ISSM model to opinion scores, and write it with its card."""

import argparse
import hashlib
import json
import sys
from pathlib import Path

from gauge3d import InputError
from gauge3d_cli.rated import add_table_arguments, as_input_errors, check_output, load_ratings, write_output
from gauge3d_cli.table import printable
from gauge3d_models.card import held_out_figures, model_card
from gauge3d_models.catalog import SUFFIX, is_name, is_reserved
from gauge3d_models.training import RECIPES, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar=f"NAME{SUFFIX}", help="the model to write; its card is NAME.md"
    )
    parser.add_argument("--recipe", choices=RECIPES, default="monotone", help="what to train (default: monotone)")
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> int:
    path = args.out if args.out.suffix == SUFFIX else Path(f"{args.out}{SUFFIX}")
    name, card = path.stem, path.with_suffix(".md")
    if is_reserved(name):
        raise InputError(f"the name {name} is kept for a model that gauge3d ships; choose another")
    if not is_name(name):
        raise InputError(f"{name!r} cannot name a model: use up to 100 letters, digits, dots, hyphens and underscores")
    for output in (path, card):
        check_output(output, args.force)
    with as_input_errors():
        ratings = load_ratings(args.tables, args)
        trained = train(ratings, args.recipe, args.seed, progress=sys.stderr.isatty())
    for dataset, figures in held_out_figures(trained, ratings).items():
        if not figures.srocc > 0:
            print(
                f"warning: the model does not predict {printable(dataset)} (held-out SROCC {figures.srocc:.2f}); "
                "check that a higher mos means better quality",
                file=sys.stderr,
            )
    data = trained.to_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    write_output(path, data)
    write_output(card, model_card(name, sha256, trained, ratings).encode())
    if args.json:
        print(json.dumps({"name": name, "model": str(path), "card": str(card), "sha256": sha256} | trained.info))
    else:
        print(f"Wrote {path} and its card, {card}.")
    return 0
