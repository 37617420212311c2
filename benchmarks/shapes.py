"""Each cloud metric on generated pairs of several shapes and sizes, beside its peer."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from benchmarks import peers
from benchmarks.generated import SHAPES, make_pair
from benchmarks.interfaces import service, through_each, write_marked
from benchmarks.measure import beside_peer, medians, megabytes_above_idle, print_rows, stages
from gauge3d import Client, PointCloud

# PCQM's time follows its pairs of neighbours. Beyond so many, it is timed through the library alone.
MANY_PAIRS = 1.5e9
# Beyond so many points, the peers and the other interfaces are timed on the first shape alone.
LARGE = 2_000_000


class Case(NamedTuple):
    label: str
    metrics: list[str]
    pair: list[Path]
    peer: peers.Work | None
    units: float  # Of work: points, or for PCQM pairs of neighbours.


def pcqm_pairs(reference: PointCloud) -> float:
    radius = 0.008 * (np.abs(reference.low) + np.maximum(reference.high, 0)).max()
    thinned = reference.points[:100_000]  # They are in random order.
    near = KDTree(thinned).query_ball_point(reference.points[-500:], radius, return_length=True).mean()
    return near * len(reference) ** 2 / len(thinned)


def cases(args: argparse.Namespace, shape: str, count: int, folder: Path) -> Iterator[Case]:
    clouds = make_pair(shape, count)
    pair = [write_marked(folder / f"{number}.ply", cloud) for number, cloud in enumerate(clouds)]
    yield Case("msissm", ["msissm"], pair, peers.extractor(args, pair), count)
    if (pairs := pcqm_pairs(clouds[0])) < args.most_pairs:
        yield Case("pcqm", ["pcqm"], pair, peers.pcqm(args, pair), pairs)

    upright = np.broadcast_to(np.float32([0, 0, 1]), clouds[0].points.shape)
    write_marked(pair[0], PointCloud(clouds[0].points, clouds[0].colors, upright))
    yield Case("d1 d2 color", ["d1", "d2", "color"], pair, peers.pc_error(args, pair), count)

    for path, cloud in zip(pair, clouds, strict=True):
        write_marked(path, PointCloud(cloud.points, reflectance=cloud.colors[:, 0]))
    yield Case("d2 (no normals) reflectance", ["d2", "reflectance"], pair, None, count)


def measure(args: argparse.Namespace, case: Case, client: Client, whole: bool) -> dict[str, str]:
    """With `whole`, through every interface and beside the peer."""
    works = through_each(case.pair, case.metrics, args.device, client)
    times = medians(works | {"peer": case.peer} if whole else {"library": works["library"]}, args.repeats)
    row = {"longest stages, ms": stages(works["library"], args.device, 3) if times["library"] < 20 else "-"}
    row |= beside_peer(times) | {"ns a unit": f"{1e9 * times['library'] / case.units:,.1f}"}
    if whole:
        row["memory"] = f"{megabytes_above_idle(*case.pair, case.metrics):,.0f} MB"
    return row


def run(args: argparse.Namespace) -> None:
    print("A unit is a point of the reference or, for PCQM, one of its neighbours.")
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        for count in args.points:
            rows = []
            for shape in SHAPES:
                for case in cases(args, shape, count, Path(name)):
                    whole = (count <= LARGE or shape == "voxelised") and case.units < MANY_PAIRS
                    rows.append({"metrics": case.label, "shape": shape} | measure(args, case, client, whole))
            print(f"\n{count:,} points")
            print_rows(sorted(rows, key=lambda row: row["metrics"]), text_columns=3)
