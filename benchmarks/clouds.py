"""Each cloud metric on the loot pair, through each interface, beside its peer."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.interfaces import service, through_each, with_marker
from benchmarks.measure import (
    COMMAND,
    beside_peer,
    medians,
    megabytes_above_idle,
    print_rows,
    process,
    stages,
)


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        folder, rows, notes = Path(name), [], []
        reference, high, low = (
            with_marker(args.data / "clouds/loot" / f"{cloud}.ply", folder / f"{cloud}.ply")
            for cloud in ("reference", "octree_r06", "octree_r03")
        )
        plain = peers.plain_copies([reference, high, low], folder)
        extractor, pc_error = peers.extractor(args, plain[:2]), peers.pc_error(args, [reference, high])
        cases = {
            "msissm": (high, extractor),
            "d1 d2 color": (high, pc_error),
            "msissm d1 d2 color": (high, extractor and pc_error and (lambda: (extractor(), pc_error()))),
            "pcqm": (low, peers.pcqm(args, plain[::2])),
        }
        for case, (distorted, peer) in cases.items():
            works = through_each([reference, distorted], case.split(), args.device, client)
            if case == "d1 d2 color":
                works["pc-error"] = process([COMMAND, "pc-error", *peers.pc_error_flags([reference, distorted])])
            row = {"metrics": case} | beside_peer(medians({"peer": peer} | works, args.repeats))
            rows.append(row | {"memory": f"{megabytes_above_idle(reference, distorted, case.split()):.0f} MB"})
            notes.append(f"{case}: {stages(works['library'], args.device)}")
    print_rows(rows)
    print("\nLongest stages, ms", *notes, sep="\n")
