"""`gauge3d sweep`: turn a manifest of decodes into curves, BD-rates and a pass or fail."""

import argparse
import sys
from pathlib import Path

from gauge3d.errors import Problem
from gauge3d.sweep import summary
from gauge3d.sweep.baseline import read_baseline
from gauge3d.sweep.bd import LEAST_POINTS
from gauge3d.sweep.manifest import read_manifest
from gauge3d.sweep.outputs import to_json, write_outputs
from gauge3d.sweep.plan import Comparison, Row
from gauge3d.sweep.results import (
    SweepResults,
)
from gauge3d_cli.outputs import Pair, add_output_flags, report_problems, write_error_maps, writing_to
from gauge3d_cli.progress import client_with_bar, progress_bar
from gauge3d_cli.scoring_flags import add_scoring_flags, device_from, options_from
from gauge3d_cli.table import print_table, printable

GATE_MISSED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifest",
        metavar="MANIFEST.csv",
        help="columns: content, codec, rate, reference, distorted, bytes or bitstream",
    )
    parser.add_argument("--anchor", metavar="CODEC", help="the codec to compare the others with (default: the first)")
    parser.add_argument("--baseline", metavar="RESULTS.json", help="take the anchor from an earlier run")
    parser.add_argument(
        "--max-bd-rate",
        action="append",
        default=[],
        metavar="SCORE[:RATE]=PERCENT",
        help="exit with 1 if any content's BD-rate is higher; RATE is total (the default), geometry or attributes",
    )
    parser.add_argument(
        "--bd-method", choices=list(LEAST_POINTS), default=Comparison.method, help="default: %(default)s"
    )
    add_scoring_flags(parser)
    add_output_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the whole results as JSON")


def run(args: argparse.Namespace) -> int:
    options, rows = options_from(args), read_manifest(args.manifest)
    baseline = None if args.baseline is None else read_baseline(args.baseline)
    comparison = Comparison(args.anchor, args.bd_method, args.max_bd_rate, baseline)
    with writing_to(args.out):
        pass  # A folder that cannot be made is found before the scoring, not after.
    if baseline and Path(args.baseline).resolve() == (args.out / "results.json").resolve():
        print(
            "warning: this run replaces its own baseline, so a second run would be compared with this one; "
            "give another --out to keep it",
            file=sys.stderr,
        )
    with progress_bar(len(rows), "file", "scoring") as advance:
        if args.server:
            with client_with_bar(args.server) as client:
                results = client.sweep(rows, options, comparison, advance)
        else:
            from gauge3d.sweep.local import run_sweep

            results = run_sweep(rows, options, comparison, device_from(args), advance)
    problems = present(results, args.out, args.json) + write_error_maps(args, list(map(_pair, rows)))
    return report_problems(problems) or (0 if results["passed"] else GATE_MISSED)


def present(results: SweepResults, folder: Path, as_json: bool = False) -> list[Problem]:
    """Print the results and write their files. Returns the problems of the decodes that could not be scored."""
    try:
        with writing_to(folder):
            write_outputs(results, folder)
    finally:  # If the files cannot be written, the results are at least printed.
        _print(results, as_json)
    print(f"{summary.verdict(results)}. Report: {printable(str(folder / 'report.html'))}", file=sys.stderr)
    return [frame["error"] for point in results["points"] for frame in point["frames"] if frame["error"]]


def _print(results: SweepResults, as_json: bool) -> None:
    if as_json:
        print(to_json(results), end="", flush=True)
        return
    for table, text_columns in (summary.point_table, 3), (summary.bd_table, 5), (summary.gate_table, 3):
        if columns := {title: cells for title, cells in table(results).items() if any(cells)}:
            print_table(columns, text_columns)
            print()
    print(*map(printable, summary.notes(results)), sep="\n", flush=True)


def _pair(row: Row[Path]) -> Pair:
    name = f"{row.content}_{row.codec}_{row.rate}" + ("" if row.frame is None else f"_{row.frame}")
    return Pair(name, row.reference, row.distorted, row.own_options)
