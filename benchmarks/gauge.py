"""The gauge score beside the PyPI package pointpca2, and what the ceiling adds to MS-ISSM."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import gauge3d
from benchmarks.clouds import DECODES
from benchmarks.interfaces import service, through_each, with_marker
from benchmarks.measure import beside_peer, medians, megabytes_above_idle, milliseconds, print_rows, stages

# Prints the seconds that the peer takes, from arrays.
_PEER = """
import sys, time, numpy, pointpca2
arrays = list(numpy.load(sys.argv[1]).values())
start = time.perf_counter()
pointpca2.compute_pointpca2(*arrays)
print(time.perf_counter() - start)
"""


def _peer_seconds(python: Path, pair: list[Path], folder: Path) -> float:
    clouds = map(gauge3d.read, pair)
    np.savez(folder / "pair.npz", *(array for own in clouds for array in (own.points.astype(float), own.colors)))
    return float(subprocess.check_output([python, "-c", _PEER, folder / "pair.npz"]).split()[-1])


def _ceiling_share(pair: list[Path], args: argparse.Namespace) -> str:
    works = {
        model: lambda model=model: gauge3d.score(*pair, ["msissm"], args.device, model=model)
        for model in ("msissm-v1", "msissm-v2")
    }
    without, under = medians(works, 7 * args.repeats).values()
    return f"{milliseconds(under - without)} ({under / without - 1:.0%})"


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        folder, rows, notes = Path(name), [], []
        for content, decode in DECODES.items():
            pair = [
                with_marker(args.data / f"clouds/{content}/{own}.ply", folder / f"{own}.ply")
                for own in ("reference", decode)
            ]
            works = through_each(pair, ["gauge"], args.device, client)
            peer = {"peer": _peer_seconds(args.pointpca2, pair, folder)} if args.pointpca2 else {}
            row = {"content": content} | beside_peer(peer | medians(works, args.repeats))
            row["memory"] = f"{megabytes_above_idle(*pair, ['gauge']):.0f} MB"
            rows.append(row | {"ceiling in MS-ISSM": _ceiling_share(pair, args)})
            notes.append(f"{content}: {stages(works['library'], args.device, 8)}")
    print_rows(rows)
    print("\nLongest stages, ms", *notes, sep="\n")
