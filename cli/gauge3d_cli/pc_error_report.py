"""The lines that pc_error 0.14.2 prints. Scripts match them letter for letter, misspellings and spacing included."""

import argparse
import sys
import time
from collections.abc import Iterator

import numpy as np

from gauge3d import InputError
from gauge3d.compute import get_device
from gauge3d.compute.math.decibels import psnr
from gauge3d.errors import blame
from gauge3d.formats.loading import Input
from gauge3d.metrics.mpeg.comparison import COLOR_PEAKS, REFLECTANCE_PEAK, BothWays, Comparer
from gauge3d.metrics.mpeg.conditions import ColorSpace, Conditions, Duplicates, TiedColor
from gauge3d.metrics.mpeg.direction import COLOR, D1, D2, REFLECTANCE, Errors
from gauge3d.metrics.mpeg.merging import Merged
from gauge3d.metrics.mpeg.peak import spacing_range
from gauge3d.metrics.mpeg.reflectance import is_whole
from gauge3d.metrics.selfcheck import check_device
from gauge3d.metrics.subject import Subject

_HEADINGS = {
    "1": "1. Use infile1 (A) as reference, loop over A, use normals on B. (A->B).",
    "2": "2. Use infile2 (B) as reference, loop over B, use normals on A. (B->A).",
    "F": "3. Final (symmetric).",
}


def report(args: argparse.Namespace) -> Iterator[str]:
    yield from _settings(args)
    device = get_device(args.device)
    check_device(device, "mpeg")
    paths = dict.fromkeys(path for path in (args.fileA, args.inputNorm, args.fileB) if path)
    subjects = {path: Subject(file.take(), device) for path, file in [(path, Input(path, path)) for path in paths]}
    a, b, carrier = subjects[args.fileA], subjects[args.fileB], subjects[args.inputNorm or args.fileA]

    start = time.perf_counter()
    planes = carrier.cloud.has("normals")
    colors = bool(args.color) and a.cloud.colors is not None and b.cloud.colors is not None
    lidar = bool(args.lidar) and a.cloud.reflectance is not None and b.cloud.reflectance is not None
    if args.inputNorm and not planes:
        raise InputError(f"{args.inputNorm}, given for the normals, has none", "missing_attribute")
    for path in (args.fileA, args.fileB) if lidar else ():
        values = subjects[path].cloud.reflectance
        if values is not None and not (is_whole(values) and 0 <= values.min() <= values.max() <= REFLECTANCE_PEAK):
            raise InputError(f"{path}: pc_error's reflectance is whole numbers up to 65535; gauge3d score takes others")
    rules = Conditions(
        Duplicates(args.dropdups), TiedColor(args.neighborsProc), bool(args.averageNormals), ColorSpace(args.mseSpace)
    )
    with blame(args.fileA):
        comparer = Comparer(a, rules, colors, lidar)
        if planes:
            comparer.use_normals(carrier, a)
        spacings = None if args.resolution else spacing_range(device, comparer.reference.index.forest)
    with blame(args.fileB):
        reference, distorted = comparer.reference, comparer.merge(b, colors, lidar)
    both = comparer.compare(distorted)

    yield from _loaded(a, reference, rules, "file 1")
    if carrier is not a:
        yield from _loaded(carrier, reference, rules, "normal 1")
    elif args.inputNorm:
        yield "Normals loaded from file1."
    yield from _loaded(b, distorted, rules, "file 2")
    peak = spacings[1] if spacings else _single(args.resolution)
    if spacings:
        yield f"Minimum and maximum NN distances (intrinsic resolutions): {spacings[0]:.9g}, {spacings[1]:.9g}"
    else:
        yield f"Imported intrinsic resoluiton: {peak:.9g}"
    yield from size_lines(peak, reference, distorted)
    if planes:
        yield "Calculate D2 with normal calculated from cloudA."
    yield "Normals prepared.\n"
    if args.color and not colors:
        yield "WARNING: no color properties in input files, disabling color metrics."
    if args.lidar and not lidar:
        yield "WARNING: no reflectance property in input files, disabling reflectance metrics."
    if lidar and args.neighborsProc:
        yield "WARNING: reflectance metrics are computed without neighborsProc parameter."

    space = rules.color_space if colors else None
    yield from error_lines(both, peak, planes, space, args.hausdorff, args.singlePass, lidar)
    yield f"Job done! {time.perf_counter() - start:.3f} seconds elapsed (excluding the time to load the point clouds)."


def size_lines(peak: float, reference: Merged, distorted: Merged) -> Iterator[str]:
    yield f"Peak distance for PSNR: {peak:.9g}"
    sizes = len(reference.points), len(distorted.points)
    ratio = _single(_single(sizes[1]) / _single(sizes[0]))
    yield f"Point cloud sizes for org version, dec version, and the scaling ratio: {sizes[0]}, {sizes[1]}, {ratio:.9g}"


def error_lines(
    both: BothWays,
    peak: float,
    planes: bool,
    space: ColorSpace | None,
    hausdorff: bool,
    single_pass: bool,
    lidar: bool = False,
) -> Iterator[str]:
    """The three blocks of results. `space` is None if there are no colours."""
    sections = {"1": both.forward, "2": both.backward, "F": both.symmetric}
    for mark in "1" if single_pass else "12F":
        yield _HEADINGS[mark]
        errors = sections[mark]
        # The original's search for the largest error starts from the least positive number.
        errors = errors._replace(largest=[max(error, sys.float_info.min) for error in errors.largest])
        values = _geometry(errors, mark, peak, planes, hausdorff)
        values += [] if space is None else _color(errors, mark, space, hausdorff)
        values += _reflectance(errors, mark, hausdorff) if lidar else []
        yield from (f"{label}: {value:.9g}" for label, value in values)


def _single(value: float) -> float:
    return float(np.float32(value))


def _settings(args: argparse.Namespace) -> Iterator[str]:
    yield "PCC quality measurement software, version 0.14.2\n"
    settings = {"infile1": args.fileA, "infile2": args.fileB, "normal1": args.inputNorm}
    settings |= {name: getattr(args, name) for name in ("singlePass", "hausdorff", "color", "lidar")}
    settings |= {"resolution": f"{_single(args.resolution):.9g}", "dropDuplicates": args.dropdups}
    settings |= {name: getattr(args, name) for name in ("neighborsProc", "averageNormals", "mseSpace")}
    settings["nbThreads"] = 1 if args.nbThreads is None else args.nbThreads
    yield from (f"{name + ':':16}{value}" for name, value in settings.items())
    yield "force running a single pass\n" if args.singlePass else ""


def _loaded(subject: Subject, merged: Merged, rules: Conditions, role: str) -> Iterator[str]:
    last = " ".join(f"{_single(coordinate):.9g}" for coordinate in subject.cloud.points[-1])
    yield f"Verifying if the data is loaded correctly.. The last point is: {last}"
    if subject.cloud.dropped:
        yield f"WARNING: {subject.cloud.dropped} points with non-finite coordinates found and dropped"
    if merged.duplicates and rules.duplicates != Duplicates.KEEP:
        fate = "averaged" if rules.duplicates == Duplicates.AVERAGE else "dropped"
        yield f"WARNING: {merged.duplicates} points with same coordinates found and {fate}"
    yield f"Reading {role} done."


def _geometry(errors: Errors, mark: str, peak: float, planes: bool, hausdorff: bool) -> list[tuple[str, float]]:
    kinds = {"p2point": D1} | ({"p2plane": D2} if planes else {})
    side = mark.replace("F", " ")
    rows = [(f"mse{mark}      ", f"mse{mark},PSNR ", errors.mean)]
    rows += [(f"h.       {side}", f"h.,PSNR  {side}", errors.largest)] if hausdorff else []
    return [
        (f"   {label}({name})", value)
        for error_label, psnr_label, values in rows
        for name, kind in kinds.items()
        for label, value in ((error_label, values[kind]), (psnr_label, psnr(values[kind], peak, 3)))
    ]


def _color(errors: Errors, mark: str, space: ColorSpace, hausdorff: bool) -> list[tuple[str, float]]:
    rows = [("   ", errors.mean, COLOR_PEAKS[space])]
    rows += [(" h.", errors.largest, COLOR_PEAKS[ColorSpace.RGB])] if hausdorff else []
    lines = []
    for prefix, values, peaks in rows:
        lines += [(f"{prefix}c[{i}],    {mark}         ", values[COLOR + i]) for i in range(3)]
        lines += [(f"{prefix}c[{i}],PSNR{mark}         ", psnr(values[COLOR + i], peaks[i])) for i in range(3)]
    return lines


def _reflectance(errors: Errors, mark: str, hausdorff: bool) -> list[tuple[str, float]]:
    rows = [("   ", errors.mean[REFLECTANCE])] + ([(" h.", errors.largest[REFLECTANCE])] if hausdorff else [])
    return [
        (f"{prefix}r,{label}   {mark}         ", value)
        for prefix, error in rows
        for label, value in (("    ", error), ("PSNR", psnr(error, REFLECTANCE_PEAK)))
    ]
