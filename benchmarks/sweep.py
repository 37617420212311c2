"""The ten-point loot sweep through a running service, beside the MS-ISSM extractor and pc_error on the same files."""

import argparse
import re
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.interfaces import mark_as_new, settings_for, with_marker
from benchmarks.measure import COMMAND, medians, milliseconds, print_rows, process
from gauge3d.sweep.manifest import read_manifest
from gauge3d_service.supervisor import run_service


def run(args: argparse.Namespace) -> None:
    """The times of gauge3d are those of the whole command, with hashing, uploads and reports."""
    if args.data is None:
        raise SystemExit("this suite needs --data")
    rows = read_manifest(args.data / "sweep.csv")
    files = [rows[0].reference, *(row.distorted for row in rows)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copies = [with_marker(file, folder / file.name) for file in files]
        (manifest := folder / "sweep.csv").write_text(re.sub(r"[^,\n]*/", "", (args.data / "sweep.csv").read_text()))
        with run_service(settings_for(folder, args.device)) as url:
            command = [COMMAND, "sweep", manifest, "--out", folder / "out"]
            repeat = process([*command, "--server", url])

            def with_nothing_stored() -> None:
                for copy in copies:
                    mark_as_new(copy)
                repeat()

            works = {
                "service, nothing stored": with_nothing_stored,
                "service, repeat": repeat,
                "local": process([*command, "--device", args.device]),
            }
            if args.extractor and args.pc_error:
                steps = [peers.extractor(args, peers.plain_copies(files, folder))]
                steps += [peers.pc_error(args, (row.reference, row.distorted)) for row in rows]
                works["extractor and pc_error"] = lambda: [step() for step in steps]
            times = medians(works, args.repeats)
    peer = times.get("extractor and pc_error")
    print_rows(
        [
            {"route": route, "time": milliseconds(taken)} | ({"speed-up": f"{peer / taken:.1f}x"} if peer else {})
            for route, taken in times.items()
        ]
    )
