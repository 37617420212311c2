"""The part of `gauge3d sweep` that runs a recipe."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import gauge3d
from gauge3d.errors import InputError
from gauge3d.options import OPTIONS
from gauge3d.sweep.plan import Comparison, Row, Score
from gauge3d.sweep.results import SweepResults
from gauge3d_cli.outputs import writing_to
from gauge3d_cli.progress import progress_bar
from gauge3d_cli.scoring_flags import device_from, options_from

if TYPE_CHECKING:
    from gauge3d.sweep.recipes.reading import Recipe

_FLAGS = ("jobs", "set", "work", "delete_decodes")
_LINES_OF_PROGRESS = 20  # In a log, where there can be no bar.


def add_recipe_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("recipes")
    flags.add_argument("--jobs", type=int, metavar="N", help="how many commands run at once (default: the cores)")
    flags.add_argument("--set", action="append", metavar="NAME=VALUE", help="replace one of the recipe's [values]")
    flags.add_argument(
        "--work", type=Path, metavar="DIR", help="for bitstreams, decodes and logs (default: work in --out)"
    )
    flags.add_argument(
        "--delete-decodes", action="store_true", default=None, help="delete each decode once it is scored"
    )


def refuse_recipe_flags(args: argparse.Namespace) -> None:
    for name in (name for name in _FLAGS if getattr(args, name) is not None):
        raise InputError(f"--{name.replace('_', '-')} is for a recipe, whose name ends in .toml", "invalid_option")


def run_recipe(
    args: argparse.Namespace, compare: Callable[[argparse.Namespace, Comparison], Comparison]
) -> tuple[list[Row[Path]], SweepResults]:
    """The rows whose decodes are on the disk, with all their options, and the results."""
    from gauge3d.sweep.recipes.reading import read_recipe

    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {args.jobs}", "invalid_option")
    if args.delete_decodes and args.error_map:
        raise InputError("--error-map needs the decodes, so it cannot go with --delete-decodes", "invalid_option")
    for text in (text for text in args.set or () if "=" not in text):
        raise InputError(f"--set takes NAME=VALUE, not {text!r}", "invalid_option")
    flags = options_from(args)
    recipe = read_recipe(args.plan, args.work or args.out / "work", dict(text.split("=", 1) for text in args.set or ()))
    options = recipe.options.changed(
        **{name: getattr(flags, name) for name in OPTIONS if getattr(args, name) is not None}
    )
    recipe = replace(recipe, options=options, comparison=compare(args, recipe.comparison))
    with ExitStack() as stack:
        if args.server:
            score: Score = partial(stack.enter_context(gauge3d.Client(args.server)).score, name=args.name)
        else:
            from gauge3d.sweep.local import LocalScoring

            score = LocalScoring(device_from(args), kept=2)  # The tasks of two frames end in any order.
        results = run_with_progress(recipe, score, args.server, args.jobs, bool(args.delete_decodes))
    common = {name: getattr(options, name) for name in OPTIONS}
    return [replace(row, options=common | row.own_options) for row in recipe.rows if row.distorted.exists()], results


def run_with_progress(
    recipe: "Recipe", score: Score, server: str | None, jobs: int | None = None, delete_decodes: bool = False
) -> SweepResults:
    from gauge3d.compute.threads import thread_count
    from gauge3d.sweep.recipes.running import Runner

    total, before, unchanged = len(recipe.rows), 0, 0
    with writing_to(recipe.work):
        pass
    with progress_bar(total, "decode", "coding and scoring") as advance, _interrupted_by_termination():

        def show(done: int, kept: int) -> None:
            nonlocal before, unchanged
            advance(done)
            steps = [count * _LINES_OF_PROGRESS // total for count in (before, done)]
            if not sys.stderr.isatty() and steps[0] < steps[1] and kept < done < total:
                print(f"{done:,} of {total:,} decodes are done.", file=sys.stderr)
            before, unchanged = done, kept

        results = Runner(score, server, jobs or thread_count(), delete_decodes, show).run(recipe)
    print(f"All {total:,} decodes are done; {unchanged:,} were unchanged since an earlier run.", file=sys.stderr)
    return results


@contextmanager
def _interrupted_by_termination() -> Iterator[None]:
    """The commands have sessions of their own, so only this process can end them."""
    watched = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in watched:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in watched:
            signal.signal(number, signal.SIG_DFL)
