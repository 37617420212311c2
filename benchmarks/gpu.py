"""The GPU beside this machine's CPU, from arrays in host memory."""

import argparse
from functools import partial

import torch
from tests.distortions import noisy

import gauge3d
from benchmarks.measure import median, milliseconds, print_rows, stages
from gauge3d.geometry.sample import sample_mesh

SWEEP = 32


def run(args: argparse.Namespace) -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    rows = []
    for content in ("loot", "box"):
        pair = [gauge3d.read(args.data / "clouds" / content / f"{name}.ply") for name in ("reference", "octree_r06")]
        for case, solver in (("msissm", "fused"), ("msissm", "qr"), ("d1 d2 color", "fused"), ("pcqm", "fused")):
            label = {"content": content, "metrics": case + (f" ({solver})" if case == "msissm" else "")}
            rows.append(label | compare(pair, gauge3d.Options(case.split(), solver=solver), args.repeats))
    mesh, label = sample_mesh(1_000_000), {"content": "1 M vertices", "metrics": "tpdmvs"}
    rows.append(label | compare([mesh, noisy(mesh, 2e-4)], gauge3d.Options(["tpdmvs"]), 1))
    print_rows(rows, text_columns=3)


def compare(
    pair: list[gauge3d.PointCloud] | list[gauge3d.Mesh], options: gauge3d.Options, repeats: int
) -> dict[str, str]:
    def score(device: str) -> gauge3d.Result:
        return gauge3d.Scorer(pair[0], options, device).score(pair[1])

    cpu, gpu, scorer = score("cpu").scores, score("cuda").scores, gauge3d.Scorer(pair[0], options, "cuda")
    return {
        "longest stages, ms": stages(partial(score, "cuda"), "cuda", 3),
        "GPU pair": milliseconds(median(partial(score, "cuda"), 4 * repeats)),
        "GPU decode": milliseconds(median(lambda: list(scorer.score_all([pair[1]] * SWEEP)), repeats) / SWEEP),
        "CPU pair": milliseconds(median(partial(score, "cpu"), repeats)),
        "largest difference": f"{max(abs(cpu[key] - gpu[key]) for key in cpu):.0e}",
    }
