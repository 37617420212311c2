"""The mesh metrics: four real meshes beside MSDM2, and generated meshes of several sizes."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from tests.distortions import cleaned, noisy

import gauge3d
from benchmarks.interfaces import service, through_each, write_marked
from benchmarks.measure import beside_peer, medians, megabytes_above_idle, print_rows, process, stages, summary
from benchmarks.peers import Work
from gauge3d.geometry.sample import sample_mesh

REAL = "armadillo.obj", "stanford-bunny.obj", "vase-lion.off", "rocker-arm.obj"
MOST_FOR_PEER = 200_000  # Vertices. MSDM2's time grows far faster than their number.


def write_off(path: Path, mesh: gauge3d.Mesh) -> None:
    with path.open("w") as file:
        file.write(f"OFF\n{len(mesh)} {len(mesh.faces)} 0\n")
        np.savetxt(file, mesh.points, "%.7g")
        np.savetxt(file, mesh.faces, "3 %d %d %d")


def msdm2(args: argparse.Namespace, pair: list[Path]) -> Work | None:
    if args.msdm2 is None:
        return None
    copies = [path.with_suffix(".off") for path in pair]
    for path, copy in zip(pair, copies, strict=True):
        write_off(copy, gauge3d.read(path))
    return process([args.msdm2.absolute(), *copies], cwd=copies[0].parent)


def real_mesh(args: argparse.Namespace, name: str, folder: Path) -> dict[str, float]:
    """Against a noisy copy, both as OFF files. MSDM2 needs a mesh with no unused vertices."""
    mesh, pair = cleaned(gauge3d.read(args.data / "meshes" / name)), [folder / "a.off", folder / "b.off"]
    write_off(pair[0], mesh)
    write_off(pair[1], noisy(mesh, 1e-3))
    scorer = gauge3d.Scorer(pair[0], gauge3d.Options(["tpdmvs"]), args.device)
    works = {
        "peer": args.msdm2 and process([args.msdm2.absolute(), *pair], cwd=folder),
        "tpdmvs": lambda: gauge3d.score(*pair, ["tpdmvs"], args.device),
        "further decode": lambda: scorer.score(pair[1]),
        "with mssp too": lambda: gauge3d.score(*pair, ["tpdmvs"], args.device, saliency="ms,mssp,mslce"),
    }
    times = medians(works, args.repeats)
    print(f"Longest stages of {name}, ms:", stages(works["tpdmvs"], args.device))
    return times


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        timings = {mesh: real_mesh(args, mesh, Path(name)) for mesh in REAL}
        print_rows([{"mesh": mesh} | beside_peer(times) for mesh, times in timings.items()])
        if args.msdm2:
            print_rows([summary("tpdmvs", list(timings.values()))])
        print()
        pair, rows = [Path(name, "reference.ply"), Path(name, "distorted.ply")], []
        for count in args.vertices:
            mesh = sample_mesh(count)
            for path, geometry in zip(pair, (mesh, noisy(mesh, 2e-4)), strict=True):
                write_marked(path, geometry)
            for case in ("tpdm", "tpdmvs", "d1 d2"):
                works = through_each(pair, case.split(), args.device, client)
                peer = msdm2(args, pair) if case == "tpdmvs" and count <= MOST_FOR_PEER else None
                options = gauge3d.Options(case.split())
                works["reference alone"] = partial(gauge3d.Scorer, pair[0], options, args.device)
                times = medians(works | {"peer": peer}, args.repeats)
                row = {"vertices": f"{len(mesh):,}", "metrics": case}
                row["longest stages, ms"] = stages(works["library"], args.device, 3)
                rows.append(
                    row | beside_peer(times) | {"memory": f"{megabytes_above_idle(*pair, case.split()):.0f} MB"}
                )
        print_rows(rows, text_columns=3)
