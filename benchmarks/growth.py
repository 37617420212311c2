"""Awkward inputs at one size and at ten times that: how much longer the larger takes, or how soon it is refused."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from tests.distortions import noisy, on_floor, on_one_edge

import gauge3d
from benchmarks.measure import median, milliseconds, print_rows
from gauge3d import InputError, PointCloud
from gauge3d.compute import get_device
from gauge3d.geometry.sample import sample_mesh
from gauge3d.metrics.mpeg.comparison import Comparer
from gauge3d.metrics.mpeg.conditions import Conditions, Duplicates
from gauge3d.metrics.subject import Subject

Points = NDArray[np.float64]


def ball(count: int, seed: int = 0) -> Points:
    """On an ellipsoid, at about one point to a unit of area."""
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * (1, 0.8, 0.6) * (count / 8) ** 0.5


def blob(count: int, width: float) -> Points:
    return np.random.default_rng(1).normal(0, width * (count / 8) ** 0.5, (count, 3))


def clusters(count: int, seed: int) -> Points:
    return ball(count, seed) + np.arange(count)[:, None] % 2 * 1e5


def copies(count: int, seed: int) -> Points:
    return ball(100, seed).repeat(count // 100, axis=0)


def colored(points: Points) -> PointCloud:
    return PointCloud(points, np.random.default_rng(2).integers(0, 256, points.shape, np.uint8))


def keeping_duplicates(reference: PointCloud, distorted: PointCloud, device: str) -> None:
    """As `gauge3d pc-error --dropdups=0` does."""
    one, other = (Subject(cloud, get_device(device)) for cloud in (reference, distorted))
    comparer = Comparer(one, Conditions(Duplicates.KEEP), True, False)
    comparer.use_normals(None, one)
    comparer.compare(comparer.merge(other, True, False))


CLOUDS: dict[str, Callable[[int], tuple[Points, Points]]] = {
    "a good decode": lambda count: (ball(count), ball(count, 1)),
    "a decode collapsed to a blob": lambda count: (ball(count), blob(count, 0.01)),
    "a decode collapsed to a speck": lambda count: (ball(count), blob(count, 1e-9)),
    "a decode collapsed to a point": lambda count: (ball(count), blob(count, 0)),
    "two distant clusters": lambda count: (clusters(count, 0), clusters(count, 1)),
    "copies of 100 points": lambda count: (copies(count, 0), copies(count, 1)),
}
MESHES: dict[str, Callable[[int], gauge3d.Mesh]] = {
    "an object": sample_mesh,
    **{
        f"on a floor {size} times as wide": lambda count, size=size: on_floor(sample_mesh(count), size)
        for size in (3, 10, 30, 100)
    },
    "many faces on one edge": on_one_edge,
}


def outcome(work: Callable[[], object], repeats: int) -> tuple[float, bool]:
    """Its time, and whether it was refused."""
    refusals = []

    def run() -> None:
        try:
            work()
        except InputError as error:
            if error.code != "too_crowded":
                raise
            refusals.append(error)

    return median(run, repeats), bool(refusals)


def row(case: str, metrics: str, works: list[Callable[[], object]], repeats: int) -> dict[str, str]:
    (small, large) = found = [outcome(work, repeats) for work in works]
    cells = (("refused in " if refused else "") + milliseconds(took) for took, refused in found)
    sizes = dict(zip(("smaller", "larger"), cells, strict=True))
    return {"input": case, "metrics": metrics} | sizes | {"ratio": f"{large[0] / small[0]:.1f}"}


def run(args: argparse.Namespace) -> None:
    score, rows = partial(gauge3d.score, device=args.device, any_frame=True), []
    ways = {
        "default": score,
        "pcqm": partial(score, metrics=["pcqm"]),
        "--dropdups=0": partial(keeping_duplicates, device=args.device),
    }
    for case, make in CLOUDS.items():
        pairs = [list(map(colored, make(count))) for count in (20_000, 200_000)]
        rows += [row(case, name, [partial(way, *pair) for pair in pairs], args.repeats) for name, way in ways.items()]
    for case, build in MESHES.items():
        works = [partial(score, mesh, noisy(mesh, 1e-5), ["tpdmvs"]) for mesh in map(build, (10_000, 100_000))]
        rows.append(row(case, "tpdmvs", works, args.repeats))
    print("Clouds have 20,000 and 200,000 points, and meshes 10,000 and 100,000 vertices.")
    print_rows(rows, text_columns=2)
