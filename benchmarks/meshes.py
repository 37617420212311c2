"""The mesh metrics: the Armadillo beside MSDM2, and generated meshes of several sizes."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from tests.distortions import noisy

import gauge3d
from benchmarks.interfaces import service, through_each, write_marked
from benchmarks.measure import beside_peer, medians, megabytes_above_idle, milliseconds, print_rows, process, stages
from benchmarks.peers import Work
from gauge3d.geometry.sample import sample_mesh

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


def armadillo(args: argparse.Namespace, folder: Path) -> None:
    mesh, pair = gauge3d.read(args.data / "meshes/armadillo.obj"), [folder / "a.off", folder / "b.off"]
    write_off(pair[0], mesh)
    write_off(pair[1], noisy(mesh, 1e-3))
    scorer = gauge3d.Scorer(pair[0], gauge3d.Options(["tpdmvs"]), args.device)
    works = {
        "tpdmvs": lambda: gauge3d.score(*pair, ["tpdmvs"], args.device),
        "further decode": lambda: scorer.score(pair[1]),
        "tpdmvs with mssp too": lambda: gauge3d.score(*pair, ["tpdmvs"], args.device, saliency="ms,mssp,mslce"),
    }
    times = medians(works | ({"MSDM2": process([args.msdm2.absolute(), *pair])} if args.msdm2 else {}), args.repeats)
    rows = [{"Armadillo": way, "time": milliseconds(took)} for way, took in times.items()]
    for row, took in zip(rows, times.values(), strict=True):
        row |= {"ratio": f"{times['MSDM2'] / took:.1f}x"} if args.msdm2 else {}
    print_rows(rows)
    print("Longest stages, ms:", stages(works["tpdmvs"], args.device), end="\n\n")


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        armadillo(args, Path(name))
        pair, rows = [Path(name, "reference.ply"), Path(name, "distorted.ply")], []
        for count in args.vertices:
            mesh = sample_mesh(count)
            for path, geometry in zip(pair, (mesh, noisy(mesh, 2e-4)), strict=True):
                write_marked(path, geometry)
            for case in ("tpdm", "tpdmvs", "d1 d2"):
                works = through_each(pair, case.split(), args.device, client)
                peer = msdm2(args, pair) if case == "tpdmvs" and count <= MOST_FOR_PEER else None
                times = medians(works | {"peer": peer}, args.repeats)
                row = {"vertices": f"{len(mesh):,}", "metrics": case}
                row["longest stages, ms"] = stages(works["library"], args.device, 3)
                rows.append(
                    row | beside_peer(times) | {"memory": f"{megabytes_above_idle(*pair, case.split()):.0f} MB"}
                )
        print_rows(rows, text_columns=3)
