"""`gauge3d score`: score decodes against their reference, here or on a server."""

import argparse
import json
from pathlib import Path

import gauge3d
from gauge3d_cli.outputs import Pair, add_output_flags, report_problems, write_error_maps
from gauge3d_cli.progress import client_with_bar, progress_bar
from gauge3d_cli.scoring_flags import add_scoring_flags, device_from, options_from
from gauge3d_cli.table import print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REFERENCE")
    parser.add_argument("distorted", metavar="DISTORTED", nargs="+")
    add_scoring_flags(parser)
    add_output_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the whole results as a JSON list")


def run(args: argparse.Namespace) -> int:
    options, results = options_from(args), []
    with progress_bar(len(args.distorted), "file", "scoring") as advance:
        if args.server:
            with client_with_bar(args.server) as client:
                results = client.score(args.reference, args.distorted, options, advance)
        else:
            for result in gauge3d.Scorer(args.reference, options, device_from(args)).score_all(args.distorted):
                results.append(result)
                advance(len(results))
    if args.json:
        print(json.dumps([result.to_dict() for result in results], indent=1, allow_nan=False))
    else:
        print_results(results)
    pairs = [Pair(path.stem, Path(args.reference), path) for path in map(Path, args.distorted)]
    return report_problems([result.error for result in results if result.error] + write_error_maps(args, pairs))
