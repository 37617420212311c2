"""Each cloud metric on generated pairs of several shapes and sizes."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.generated import SHAPES, make_pair
from benchmarks.interfaces import service, through_each, with_marker
from benchmarks.measure import medians, megabytes_above_idle, milliseconds, print_rows, stages
from gauge3d.formats.ply import write_ply


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        pair = [Path(name, "reference.ply"), Path(name, "distorted.ply")]
        for count in args.points:
            rows = []
            for shape in SHAPES:
                for path, cloud in zip(pair, make_pair(shape, count), strict=True):
                    write_ply(path, cloud)
                    with_marker(path, path)
                for case in ("msissm", "d1 d2 color", "pcqm")[: 3 if count <= 2_000_000 else 2]:
                    works = through_each(pair, case.split(), args.device, client)
                    row = {
                        "metrics": case,
                        "shape": shape,
                        "longest stages, ms": stages(works["library"], args.device, 3),
                    }
                    if shape == "voxelised":
                        row["memory"] = f"{megabytes_above_idle(*pair, case.split()):.0f} MB"
                    else:  # The interfaces' own costs do not depend on the shape.
                        works = {"library": works["library"]}
                    rows.append(row | {way: milliseconds(took) for way, took in medians(works, args.repeats).items()})
            print(f"\n{count:,} points")
            print_rows(sorted(rows, key=lambda row: row["metrics"]), text_columns=3)
