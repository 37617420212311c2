"""The flags of the commands that score: the library's options, and where to compute."""

import argparse
import os
from dataclasses import fields
from typing import Any

from gauge3d import InputError, Options
from gauge3d.metrics import METRICS
from gauge3d.options import DEVICES, SOLVERS, check_choice

_FORMS: dict[str, dict[str, Any]] = {
    "metrics": {"action": "append", "metavar": "{" + ",".join(METRICS) + "}"},
    "saliency": {"action": "append", "metavar": "METHOD"},
    "any_frame": {"action": "store_true"},
    "peak": {"type": float},
    "normals": {"metavar": "FILE"},
    "solver": {"choices": SOLVERS},
}


def add_scoring_flags(parser: argparse.ArgumentParser) -> None:
    for option in fields(Options):
        flag = "--metric" if option.name == "metrics" else "--" + option.name.replace("_", "-")
        form = _FORMS.get(option.name, {})
        parser.add_argument(flag, dest=option.name, default=option.default, help=option.metadata["help"], **form)
    add_device_flag(parser)
    parser.add_argument(
        "--server",
        metavar="URL",
        default=os.environ.get("GAUGE3D_SERVER"),
        help="score on this server, with $GAUGE3D_TOKEN if it needs one (default: $GAUGE3D_SERVER, or in this process)",
    )


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, help="where to compute (default: $GAUGE3D_DEVICE, or auto)")


def options_from(args: argparse.Namespace) -> Options:
    if args.server and args.device not in (None, "auto"):
        detail = "--device cannot go with --server or $GAUGE3D_SERVER: the server's workers have their own"
        raise InputError(detail, "invalid_option")
    return Options(**{option.name: getattr(args, option.name) for option in fields(Options)})


def device_from(args: argparse.Namespace) -> str:
    device = args.device or os.environ.get("GAUGE3D_DEVICE") or "auto"
    check_choice("device", device, DEVICES)
    return device
