"""Each cloud metric on the four real contents, through each interface, beside its peer."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gauge3d
from benchmarks import peers
from benchmarks.interfaces import service, through_each, with_marker, write_marked
from benchmarks.measure import COMMAND, beside_peer, medians, megabytes_above_idle, print_rows, process, stages, summary
from gauge3d.compute import get_device
from gauge3d.metrics.subject import Subject

# Each content's best decode. PCQM's program is slow, so where there is a ladder it gets a lower rate.
DECODES = {"loot": "octree_r06", "mask": "pcl_high", "box": "octree_r06", "drill": "octree_r04"}
_FOR_PCQM = DECODES | {"loot": "octree_r03", "box": "octree_r03"}


def with_normals(reference: Path, target: Path) -> Path:
    """pc_error gives D2 only if the file has normals, so a reference that lacks them gets estimated ones."""
    cloud = gauge3d.read(reference)
    if cloud.has("normals"):
        return reference
    normals = Subject(cloud, get_device("cpu")).frames(16).axes[:, 0].astype(np.float32)
    return write_marked(target, gauge3d.PointCloud(cloud.points, cloud.colors, normals))


def cases(args: argparse.Namespace, content: str, folder: Path) -> dict[str, tuple[list[Path], peers.Work | None]]:
    """By their metrics: a pair of files, and the peer's work on it."""
    reference, high, low = (
        with_marker(args.data / "clouds" / content / f"{cloud}.ply", folder / f"{number}.ply")
        for number, cloud in enumerate(("reference", DECODES[content], _FOR_PCQM[content]))
    )
    plain, pair = peers.plain_copies([reference, high, low], folder), [with_normals(reference, folder / "n.ply"), high]
    extractor, pc_error = peers.extractor(args, plain[:2]), peers.pc_error(args, pair)
    return {
        "msissm": ([reference, high], extractor),
        "d1 d2 color": (pair, pc_error),
        "gauge msissm d1 d2 color": (pair, extractor and pc_error and (lambda: (extractor(), pc_error()))),
        "pcqm": ([reference, low], peers.pcqm(args, plain[::2])),
    } | ({} if pair[0] == reference else {"d2": ([reference, high], None)})


def run(args: argparse.Namespace) -> None:
    rows, notes, with_peers = [], [], dict[str, list[dict[str, float]]]()
    with tempfile.TemporaryDirectory() as name, service(Path(name), args.device) as client:
        for content in DECODES:
            for case, (pair, peer) in cases(args, content, Path(name)).items():
                works = through_each(pair, case.split(), args.device, client)
                if case == "msissm":  # This model has no ceiling, so it does the extractor's work alone.
                    works["msissm-v1"] = partial(gauge3d.score, *pair, [case], args.device, model="msissm-v1")
                if case == "d1 d2 color":
                    works["pc-error"] = process([COMMAND, "pc-error", *peers.pc_error_flags(pair)])
                times = medians({"peer": peer} | works, args.repeats)
                if peer:
                    with_peers.setdefault(case, []).append(times)
                memory = f"{megabytes_above_idle(*pair, case.split()):.0f} MB"
                rows.append({"metrics": case, "content": content} | beside_peer(times) | {"memory": memory})
                notes.append(f"{case}, {content}: {stages(works['library'], args.device)}")
    print_rows(sorted(rows, key=lambda row: row["metrics"]), text_columns=2)
    print("`d2` alone is on a reference without normals, which are then estimated.")
    if with_peers:
        print()
        print_rows([summary(case, timings) for case, timings in with_peers.items()])
    print("\nLongest stages, ms", *sorted(notes), sep="\n")
