"""The folder that `score` and `sweep` write to, their error maps, and how they report files that failed."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import gauge3d
from gauge3d.errors import InputError, Problem
from gauge3d.formats.source import Source
from gauge3d.metrics import MAPS
from gauge3d.pictures import options_for
from gauge3d.sweep.plan import grouped
from gauge3d_cli.main import BAD_INPUT, FAILED
from gauge3d_cli.progress import progress_bar
from gauge3d_cli.scoring_flags import device_from, options_from
from gauge3d_cli.table import printable


class Pair(NamedTuple):
    """A decode to draw. `name` goes into its files' names."""

    name: str
    reference: Source
    distorted: Source
    options: Mapping[str, Any] = MappingProxyType({})  # Its own, which win over the flags.


def add_out_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", default=Path("gauge3d-out"), help="where files go (default: %(default)s)"
    )


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    add_out_flag(parser)
    parser.add_argument(
        "--error-map",
        action="append",
        nargs="?",
        const="d1",
        default=[],
        choices=list(MAPS),
        help="write each decode's local distortion to DIR/error-maps, as PLY and PNG (alone: d1)",
    )


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write to {error.filename or folder}: {error.strerror}", "invalid_option") from None


def write_error_maps(args: argparse.Namespace, pairs: Sequence[Pair]) -> list[Problem]:
    """Write the maps that the flags ask for, and return why any could not be made."""
    kinds, folder, problems = list(dict.fromkeys(args.error_map)), args.out / "error-maps", []
    if not kinds:
        return []
    stems = [re.sub(r"[^\w.-]+", "_", pair.name)[:50].lstrip(".-") for pair in pairs]
    if len({stem.casefold() for stem in stems} - {""}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    jobs = [(kind, stem, pair) for kind in kinds for stem, pair in zip(stems, pairs, strict=True)]
    groups, done = grouped(jobs, lambda job: (job[0], repr(job[2].reference), repr(job[2].options))), 0
    with progress_bar(len(jobs), "map", "drawing") as advance:
        for (kind, _, _), own in groups.items():
            with ExitStack() as stack:
                draw = None
                for _, stem, pair in own:
                    try:
                        draw = draw or _drawer(args, kind, pair, stack)
                        files = draw(pair.distorted)
                    except InputError as error:
                        problems.append(error.to_problem())
                        continue
                    with writing_to(folder):
                        for form, content in files.items():
                            (folder / f"{stem}.{kind}.{form}").write_bytes(content)
                    advance(done := done + 1)
    if done:
        print(f"Error maps: {printable(str(folder))}", file=sys.stderr)
    return problems


def _drawer(args: argparse.Namespace, kind: str, pair: Pair, stack: ExitStack) -> Callable[[Source], dict[str, bytes]]:
    reference, options = pair.reference, options_for(kind, options_from(args).changed(**pair.options))
    if args.server:
        return partial(
            stack.enter_context(gauge3d.Client(args.server)).error_map, reference, kind=kind, options=options
        )
    from gauge3d.pictures.error_map import ErrorMapper

    return ErrorMapper(gauge3d.Scorer(reference, options, device_from(args)), reference, kind).draw


def report_problems(problems: Sequence[Problem]) -> int:
    """Print each problem once, and return the exit status for them all."""
    for detail in dict.fromkeys(problem["detail"] for problem in problems):
        print(f"gauge3d: {printable(detail)}", file=sys.stderr)
    return max((BAD_INPUT if problem["status"] < 500 else FAILED for problem in problems), default=0)
