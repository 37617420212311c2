"""How long the command takes to give its help, and to fetch a result that a server already has."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.generated import make_pair
from benchmarks.interfaces import settings_for, write_marked
from benchmarks.measure import COMMAND, beside_peer, medians, print_rows, process
from gauge3d_service.supervisor import run_service


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, run_service(settings_for(Path(name), args.device)) as url:
        pair = [write_marked(Path(name, f"{n}.ply"), cloud) for n, cloud in enumerate(make_pair("voxelised", 10_000))]
        works = {
            "--help": process([COMMAND, "--help"]),
            "--server": process([COMMAND, "score", *pair, "--server", url]),
        }
        print_rows([beside_peer(medians(works, 3 * args.repeats))], text_columns=0)
