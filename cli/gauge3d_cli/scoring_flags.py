"""The flags of the commands that score: the library's options, and where to compute."""

import argparse
import os
from pathlib import Path
from typing import Any

from gauge3d import InputError, Options
from gauge3d.compute import DEVICES
from gauge3d.errors import check_choice
from gauge3d.metrics.facts import Option
from gauge3d.options import OPTIONS


def _form(option: Option) -> dict[str, Any]:
    """How argparse reads an option. `Options` then checks the value."""
    listed = {"metavar": "{" + ",".join(option.choices) + "}"} if option.choices else {}
    forms: dict[type, dict[str, Any]] = {
        list: {"action": "append"},
        bool: {"action": argparse.BooleanOptionalAction if option.default else "store_true"},
        Path: {"metavar": "FILE"},
    }
    return forms.get(option.type, {"type": option.type, "action": "append" if option.repeatable else "store"}) | listed


def add_scoring_flags(parser: argparse.ArgumentParser) -> None:
    for name, option in OPTIONS.items():
        flag, text = "--" + option.word.replace("_", "-"), option.help.replace("%", "%%")
        parser.add_argument(flag, dest=name, default=None, help=text, **_form(option))
    add_device_flag(parser)
    parser.add_argument(
        "--server",
        metavar="URL",
        default=os.environ.get("GAUGE3D_SERVER"),
        help="score on this server, with $GAUGE3D_TOKEN if it needs one (default: $GAUGE3D_SERVER, or in this process)",
    )
    parser.add_argument(
        "--name", metavar="TEXT", help="what a server's lists and web page call this run, such as a commit"
    )


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, help="where to compute (default: $GAUGE3D_DEVICE, or auto)")


def options_from(args: argparse.Namespace) -> Options:
    if args.server and args.device not in (None, "auto"):
        detail = "--device cannot go with --server or $GAUGE3D_SERVER: the server's workers have their own"
        raise InputError(detail, "invalid_option")
    return Options(**{name: getattr(args, name) for name in OPTIONS})


def device_from(args: argparse.Namespace) -> str:
    device = args.device or os.environ.get("GAUGE3D_DEVICE") or "auto"
    check_choice("device", device, DEVICES)
    return device
