"""Parse the command line, run one subcommand and turn its outcome into an exit status."""

import argparse
import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from gauge3d import Gauge3dError, InputError, __version__
from gauge3d.compute.malloc import keep_freed_memory
from gauge3d_cli.table import printable

BAD_INPUT = 2
FAILED = 3

# Only the module of the command that runs is imported, which keeps `--help` quick.
COMMANDS = {
    "score": "score decodes against their reference",
    "sweep": "run or score a rate-distortion sweep: curves, BD-rates, gates and a report",
    "info": "show what is read from a file",
    "serve": "run the service: Redis, workers and the API",
    "worker": "run a worker for an existing service",
    "demo": "compress a sample object and score it through the service",
    "check": "compile the kernels, test each device, and print what a bug report needs",
    "pc-error": "stand in for MPEG's pc_error, with its flags and its output",
    "mm": "stand in for MPEG's mmetric, with its steps and its output",
    "train": "train a model on opinion scores",
    "evaluate": "measure how well a metric or model predicts opinion scores",
}


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Spares a last collection of everything that was imported.
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale's encoding may lack a letter of a label.
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        status = int(args.run(args))
        print(end="", flush=True)
        return status
    except Gauge3dError as error:
        print("gauge3d:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return FAILED
    except BrokenPipeError:  # The reader, such as `head`, has gone. Python's last flush must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception:  # Python's own status, 1, would read as a missed quality gate.
        traceback.print_exc()
        return FAILED


def _parse(argv: list[str]) -> argparse.Namespace:
    description = "Quality scores for compressed point clouds, meshes and Gaussian splats."
    parser = argparse.ArgumentParser(prog="gauge3d", description=description)
    parser.add_argument("--version", action="version", version=f"gauge3d {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            command = import_module(f"gauge3d_cli.commands.{name.replace('-', '_')}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    return parser.parse_args(argv)


def pc_error() -> int:
    return main(["pc-error", *sys.argv[1:]])


def mm() -> int:
    return main(["mm", *sys.argv[1:]])
