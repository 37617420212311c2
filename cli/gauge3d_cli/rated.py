"""The arguments that `train` and `evaluate` share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gauge3d_cli.scoring_flags import add_device_flag, device_from
from gauge3d_cli.table import printable


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables",
        nargs="+",
        type=Path,
        metavar="TABLE",
        help="a CSV file with content, mos and either the features or reference and distorted; or a .mat file",
    )
    parser.add_argument(
        "--scale",
        nargs=2,
        type=float,
        metavar=("MIN", "MAX"),
        help="the rating scale of tables without mos_min and mos_max (default: the narrowest usual one that fits)",
    )
    parser.add_argument(
        "--contents", metavar="NAME,...", help="the contents of a .mat file, one for each equal run of its rows"
    )
    parser.add_argument(
        "--ladders",
        type=Path,
        metavar="FILE",
        help="for --recipe gauge: a CSV file of unrated stimuli in a known order, with content, ladder and step",
    )
    add_device_flag(parser)
    parser.add_argument("--seed", type=whole_number(0), default=0, help="seed of all random numbers (default: 0)")
    parser.add_argument("--force", action="store_true", help="replace output files that exist")
    parser.add_argument("--json", action="store_true", help="print the outcome as JSON")


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) < 2**32):
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {2**32 - 1}, not {text!r}")
        return int(text)

    return parse


def keywords_from(args: argparse.Namespace) -> dict[str, Any]:
    """The shared arguments, as the library's `train` and `evaluate` take them."""
    return {
        "tables": args.tables,
        "ladders": args.ladders,
        "scale": args.scale,
        "contents": args.contents and args.contents.split(","),
        "device": device_from(args),
        "seed": args.seed,
        "force": args.force,
        "progress": sys.stderr.isatty(),
        "log": lambda line: print(printable(line), file=sys.stderr),
    }
