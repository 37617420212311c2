"""`gauge3d pc-error`: the flags and defaults of MPEG's pc_error 0.14.2."""

import argparse
import math
import os
from typing import Any

from gauge3d import InputError
from gauge3d.compute import DEVICES

_NUMBER: dict[str, Any] = {"type": int, "nargs": "?", "const": 1}  # A bare flag means 1.
_SWITCH: dict[str, Any] = {"choices": (0, 1), "default": 0}
_NUMBERS: dict[str, dict[str, Any]] = {
    "-s --singlePass": _SWITCH | {"help": "report only the direction from A to B"},
    "-d --hausdorff": _SWITCH | {"help": "report the largest errors too"},
    "-c --color": _SWITCH | {"help": "report colour errors"},
    "-l --lidar": _SWITCH | {"help": "report reflectance errors"},
    "-r --resolution": {"type": float, "default": 0, "help": "the peak; 0 takes the largest spacing of A's points"},
    "--dropdups": {"choices": (0, 1, 2), "default": 2, "help": "equal points: 0 keep, 1 keep the first, 2 average"},
    "--neighborsProc": {
        "choices": range(5),
        "default": 1,
        "help": "colour of tied neighbours: 0 first, 1 mean, 2 weighted mean, 3 closest, 4 farthest",
    },
    "--averageNormals": _SWITCH | {"default": 1, "help": "average over tied neighbours for point-to-plane errors"},
    "--mseSpace": {"choices": (0, 1, 8), "default": 1, "help": "colour space: 0 RGB, 1 BT.709, 8 YCoCg-R"},
    "--nbThreads": {"help": "CPU threads; all of them if 0 or not given"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.add_argument("-a", "--fileA", required=True, help="the reference")
    parser.add_argument("-b", "--fileB", required=True, help="the distorted cloud")
    parser.add_argument("-n", "--inputNorm", default="", help="a cloud with A's positions and its normals")
    for flags, form in _NUMBERS.items():
        parser.add_argument(*flags.split(), **_NUMBER | form)
    parser.add_argument("--device", choices=DEVICES, default="cpu", help="where to compute (default: cpu)")


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.resolution < math.inf or (args.nbThreads or 0) < 0:
        raise InputError("--resolution and --nbThreads must be 0 or more", "invalid_option")
    if args.nbThreads:
        os.environ["GAUGE3D_THREADS"] = str(args.nbThreads)
    from gauge3d_cli.pc_error_report import report

    print(*list(report(args)), sep="\n")  # A run that fails prints no line that a script could take for a result.
    return 0
