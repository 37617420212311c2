"""Each cloud metric on generated pairs of several shapes and sizes."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.generated import SHAPES, make_pair
from benchmarks.interfaces import service, through_each, with_marker
from benchmarks.measure import medians, megabytes_above_idle, milliseconds, print_rows, stages
from gauge3d import PointCloud
from gauge3d.formats.ply import write_ply

# PCQM's time follows its pairs of neighbours. Beyond so many, it is left out.
MOST_PAIRS = 1.5e9


def pcqm_pairs(reference: PointCloud) -> float:
    radius = 0.008 * (np.abs(reference.low) + np.maximum(reference.high, 0)).max()
    thinned = reference.points[:100_000]  # They are in random order.
    near = KDTree(thinned).query_ball_point(reference.points[-500:], radius, return_length=True).mean()
    return near * len(reference) ** 2 / len(thinned)


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        pair = [Path(name, "reference.ply"), Path(name, "distorted.ply")]
        for count in args.points:
            rows = []
            for shape in SHAPES:
                clouds = make_pair(shape, count)
                for path, cloud in zip(pair, clouds, strict=True):
                    write_ply(path, cloud)
                    with_marker(path, path)
                pairs = pcqm_pairs(clouds[0])
                for case in ("msissm", "d1 d2 color", "pcqm")[: 3 if pairs < MOST_PAIRS else 2]:
                    works = through_each(pair, case.split(), args.device, client)
                    row = {"metrics": case, "shape": shape}
                    row["longest stages, ms"] = stages(works["library"], args.device, 3)
                    if shape == "voxelised":
                        row["memory"] = f"{megabytes_above_idle(*pair, case.split()):.0f} MB"
                    else:  # The interfaces' own costs do not depend on the shape.
                        works = {"library": works["library"]}
                    times = medians(works, args.repeats)
                    row |= {way: milliseconds(took) for way, took in times.items()}
                    if case == "pcqm":
                        row["each neighbour"] = f"{1e9 * times['library'] / pairs:.1f} ns"
                    rows.append(row)
            print(f"\n{count:,} points")
            print_rows(sorted(rows, key=lambda row: row["metrics"]), text_columns=3)
