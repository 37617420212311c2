"""`gauge3d score`: score decodes against their reference, here or on a server."""

import argparse
import json
from pathlib import Path

import gauge3d
from gauge3d.formats.loose import from_loose_files
from gauge3d_cli.outputs import Pair, add_output_flags, report_problems, write_error_maps
from gauge3d_cli.progress import client_with_bar, progress_bar
from gauge3d_cli.scoring_flags import add_scoring_flags, device_from, options_from
from gauge3d_cli.table import print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REFERENCE")
    parser.add_argument("distorted", metavar="DISTORTED", nargs="+", help="a mesh may be followed by its texture")
    add_scoring_flags(parser)
    add_output_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the whole results as a JSON list")


def run(args: argparse.Namespace) -> int:
    options, results = options_from(args), []
    sources = from_loose_files([args.reference, *args.distorted])
    if len(sources) < 2:
        raise gauge3d.InputError("there is no decode among the files, only textures", "invalid_option")
    reference, *decodes = sources
    with progress_bar(len(decodes), "file", "scoring") as advance:
        if args.server:
            with client_with_bar(args.server) as client:
                results = client.score(reference, decodes, options, advance, args.name)
        else:
            from gauge3d.formats.loading import Input

            # The first two files are read while the metrics are imported.
            own, first = Input(reference, "reference", options.reading), Input(decodes[0], "distorted", options.reading)
            for result in gauge3d.Scorer(own, options, device_from(args)).score_all([first, *decodes[1:]]):
                results.append(result)
                advance(len(results))
    if args.json:
        print(json.dumps([result.to_dict() for result in results], indent=1, allow_nan=False))
    else:
        print_results(results)
    pairs = [Pair(Path(getattr(decode, "mesh", str(decode))).stem, reference, decode) for decode in decodes]
    return report_problems([result.error for result in results if result.error] + write_error_maps(args, pairs))
