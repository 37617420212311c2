"""`gauge`, `ibsm`, `views` and a recipe, on small and large generated inputs, through each interface."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from shutil import rmtree

import numpy as np
from tests.distortions import noisy
from tests.splat_writers import arrays_of, ply

import gauge3d
from benchmarks.generated import make_pair
from benchmarks.interfaces import mark_as_new, settings_for, through_each, with_marker, write_marked
from benchmarks.measure import COMMAND, beside_peer, medians, print_rows, process, stages
from gauge3d.geometry.sample import sample_cloud, sample_mesh, sample_splats
from gauge3d_cli.commands.demo import RECIPE
from gauge3d_service.supervisor import run_service


def write_splats(path: Path, scene: gauge3d.Splats) -> Path:
    path.write_bytes(ply(scene))
    return with_marker(path, path)


def pairs(folder: Path) -> Iterator[tuple[str, str, list[Path]]]:
    """A metric, the size of its input, and the two files."""
    paths = [folder / "reference.ply", folder / "distorted.ply"]
    for shape, count in ("noisy float", 5000), ("lidar", 5_000_000):
        yield "gauge", f"{count:,} points", list(map(write_marked, paths, make_pair(shape, count)))
    for count in 2000, 2_000_000:
        mesh = sample_mesh(count)
        yield "ibsm", f"{len(mesh):,} vertices", list(map(write_marked, paths, (mesh, noisy(mesh, 2e-4))))
    for count in 5000, 500_000:
        points, *rest = arrays_of(scene := sample_splats(count))
        coarse = gauge3d.Splats(points, *(np.round(array, 1) for array in rest))
        yield "views", f"{count:,} splats", list(map(write_splats, paths, (scene, coarse)))


def recipe(args: argparse.Namespace, points: int, folder: Path, url: str) -> dict[str, str]:
    """The demo's ten rate points, from nothing and then again with nothing changed."""
    sample, out = write_marked(folder / "sample.ply", sample_cloud(points)), folder / "out"
    command = [COMMAND, "sweep", RECIPE, "--set", f"sample={sample}", "--out", out]

    def from_nothing(*flags: str) -> None:
        rmtree(out, ignore_errors=True)
        mark_as_new(sample)
        process([*command, *flags])()

    works = {
        "through the service": lambda: from_nothing("--server", url),
        "local": lambda: from_nothing("--device", args.device),
        "local, again": process([*command, "--device", args.device]),
    }
    times = medians(works, args.repeats)
    return {"a recipe on": f"{points:,} points"} | beside_peer(times)


def run(args: argparse.Namespace) -> None:
    rows = []
    with (
        tempfile.TemporaryDirectory() as name,
        run_service(settings_for(Path(name), args.device)) as url,
        gauge3d.Client(url) as client,
    ):
        for metric, size, pair in pairs(Path(name)):
            works = through_each(pair, [metric], args.device, client)
            times = beside_peer(medians(works, args.repeats))
            row = {"metric": metric, "input": size, "longest stages, ms": stages(works["library"], args.device, 4)}
            rows.append(row | times)
        print_rows(rows, text_columns=3)
        print()
        print_rows([recipe(args, points, Path(name), url) for points in (5000, 1_000_000)])
