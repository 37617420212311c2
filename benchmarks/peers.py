"""The peers' command lines. A peer that was not given is None."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import gauge3d
from benchmarks.measure import process
from gauge3d.compute.threads import thread_count
from gauge3d.formats.ply import write_ply

Work = Callable[[], None]


def plain_copies(paths: Sequence[Path], folder: Path) -> list[Path]:
    """The clouds as float32 with RGB in that order, which is all that the extractor and PCQM read correctly."""
    copies = [folder / f"plain_{number}.ply" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        cloud = gauge3d.read(path)
        write_ply(copy, gauge3d.PointCloud(cloud.points.astype(np.float32), cloud.colors))
    return copies


def extractor(args: argparse.Namespace, plain: Sequence[Path]) -> Work | None:
    """One run for each of the plain copies, of which the first is the reference."""
    output = plain[0].with_suffix(".csv")
    return args.extractor and process(*([args.extractor.absolute(), path, plain[0], output] for path in plain))


def pc_error_flags(pair: Sequence[Path]) -> list[object]:
    return ["-a", pair[0], "-b", pair[1], "--color=1", "--hausdorff=1", "-r", 1023, f"--nbThreads={thread_count()}"]


def pc_error(args: argparse.Namespace, pair: Sequence[Path]) -> Work | None:
    return args.pc_error and process([args.pc_error.absolute(), *pc_error_flags(pair)])


def pcqm(args: argparse.Namespace, plain: Sequence[Path]) -> Work | None:
    return args.pcqm and process([args.pcqm.absolute(), *plain, "-fq"], cwd=args.pcqm.parent)
