"""`gauge3d sweep`: turn a recipe or a manifest of decodes into curves, BD-rates and a pass or fail."""

import argparse
import sys
from pathlib import Path

from gauge3d.errors import Problem
from gauge3d.sweep import summary
from gauge3d.sweep.baseline import read_baseline
from gauge3d.sweep.bd import LEAST_POINTS
from gauge3d.sweep.contribution import contributions
from gauge3d.sweep.headline import headlines
from gauge3d.sweep.limits import GATE_FIELDS
from gauge3d.sweep.outputs import to_json, write_outputs
from gauge3d.sweep.plan import Comparison, Row
from gauge3d.sweep.results import SweepResults
from gauge3d_cli.outputs import Pair, add_output_flags, report_problems, write_error_maps, writing_to
from gauge3d_cli.progress import client_with_bar, progress_bar
from gauge3d_cli.recipes import add_recipe_flags, refuse_recipe_flags, run_recipe
from gauge3d_cli.scoring_flags import add_scoring_flags, device_from, options_from
from gauge3d_cli.table import print_table, printable

GATE_MISSED = 1

# The form and the help of each of GATE_FIELDS.
_GATES = {
    "max_bd_rate": (
        "SCORE[:RATE]=PERCENT",
        "the highest BD-rate; SCORE may be all, and RATE is total (the default), geometry or attributes",
    ),
    "min_score": ("SCORE[:POINT]=VALUE", "the worst score of any decode, or of those at one rate point"),
    "max_score": ("SCORE[:POINT]=VALUE", "the same, for a score where lower is better"),
    "max_time_ratio": ("STAGE=PERCENT", "the longest time to encode or decode, in percent of the anchor's"),
    "max_bits_ratio": ("[RATE=]PERCENT", "the most bits for an exact decode, in percent of the anchor's"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plan",
        metavar="RECIPE.toml|MANIFEST.csv",
        help="the codecs to run; or decodes that exist, as content, codec, rate, reference, distorted and bytes",
    )
    parser.add_argument("--anchor", metavar="CODEC", help="the codec to compare the others with (default: the first)")
    parser.add_argument("--baseline", metavar="RESULTS.json", help="take the anchor from an earlier run")
    parser.add_argument("--bd-method", choices=list(LEAST_POINTS), help=f"default: {Comparison.method}")
    gates = parser.add_argument_group("gates", "Each may be repeated. The exit status is 1 if any content misses one.")
    for name, (form, text) in _GATES.items():
        gates.add_argument("--" + name.replace("_", "-"), action="append", default=[], metavar=form, help=text)
    gates.add_argument("--lossless", action="store_true", help="every decode must be exact")
    add_recipe_flags(parser)
    add_scoring_flags(parser)
    add_output_flags(parser)
    parser.add_argument("--no-figures", action="store_true", help="write no PDF and SVG files to DIR/figures")
    parser.add_argument("--json", action="store_true", help="print the whole results as JSON")


def run(args: argparse.Namespace) -> int:
    if Path(args.plan).suffix.lower() == ".toml":
        rows, results = run_recipe(args, _comparison)
    else:
        rows, results = _run_manifest(args)
    problems = present(results, args.out, args.json, not args.no_figures)
    problems += write_error_maps(args, list(map(_pair, rows)))
    return report_problems(problems) or (0 if results["passed"] else GATE_MISSED)


def _comparison(args: argparse.Namespace, written: Comparison) -> Comparison:
    """The flags over what a recipe says. Its anchor is one of its own codecs, so a baseline takes that one's place."""
    baseline = None if args.baseline is None else read_baseline(args.baseline)
    comparison = Comparison(
        anchor=args.anchor or (None if baseline else written.anchor),
        method=args.bd_method or written.method,
        baseline=baseline,
        lossless=args.lossless or written.lossless,
        **{name: (*getattr(written, name), *getattr(args, name)) for name in GATE_FIELDS},
    )
    with writing_to(args.out):
        pass  # A folder that cannot be made is found before the scoring, not after.
    if baseline and Path(args.baseline).resolve() == (args.out / "results.json").resolve():
        print(
            "warning: this run replaces its own baseline, so a second run would be compared with this one; "
            "give another --out to keep it",
            file=sys.stderr,
        )
    return comparison


def _run_manifest(args: argparse.Namespace) -> tuple[list[Row[Path]], SweepResults]:
    from gauge3d.sweep.manifest import read_manifest

    refuse_recipe_flags(args)
    options, rows = options_from(args), read_manifest(args.plan)
    comparison = _comparison(args, Comparison())
    with progress_bar(len(rows), "file", "scoring") as advance:
        if args.server:
            with client_with_bar(args.server) as client:
                return rows, client.sweep(rows, options, comparison, advance, args.name)
        from gauge3d.sweep.local import run_sweep

        return rows, run_sweep(rows, options, comparison, device_from(args), advance)


def present(results: SweepResults, folder: Path, as_json: bool = False, with_figures: bool = True) -> list[Problem]:
    """Print the results and write their files. Returns the problems of the decodes that could not be scored."""
    try:
        with writing_to(folder):
            write_outputs(results, folder, with_figures)
    finally:  # If the files cannot be written, the results are at least printed.
        if as_json:
            print(to_json(results), end="", flush=True)
        else:
            _print(results)
    print(f"{summary.verdict(results)}. Report: {printable(str(folder / 'report.html'))}", file=sys.stderr)
    return [frame["error"] for point in results["points"] for frame in point["frames"] if frame["error"]]


def _print(results: SweepResults) -> None:
    _print_table(summary.point_table(results), 3)
    _print_table(summary.bd_table(results), 5)
    for contribution in contributions(results):
        for part in contribution.parts:
            print(printable(f"{contribution.title}: {part.caption}"))
            _print_table(contribution.table(part), len(contribution.labels))
    _print_table(summary.gate_table(results), 4)
    print(*map(printable, [*summary.notes(results), "", *headlines(results)]), sep="\n", flush=True)


def _print_table(table: summary.Table, text_columns: int) -> None:
    """Empty columns are left out. The notes are long, so they are set to the left like the labels."""
    if columns := {title: cells for title, cells in table.items() if any(cells)}:
        if notes := columns.pop("note", None):
            width = max(map(len, map(printable, ["note", *notes])))
            columns["note".ljust(width)] = [printable(note).ljust(width) for note in notes]
        print_table(columns, text_columns)
        print()


def _pair(row: Row[Path]) -> Pair:
    name = f"{row.content}_{row.codec}_{row.rate}" + ("" if row.frame is None else f"_{row.frame}")
    return Pair(name, row.reference, row.distorted, row.own_options)
