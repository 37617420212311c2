"""`gauge3d worker`: add workers to a running service until stopped."""

import argparse
import sys

from gauge3d_service.supervisor import run_until_stopped, run_workers
from gauge3d_workers.settings import Settings

_FOR_THE_API = (
    "host",
    "port",
    "max_upload_bytes",
    "max_items",
    "max_queued",
    "team_bytes",
    "stall_seconds",
    "job_seconds",
    "file_seconds",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Settings.add_flags(parser, without=_FOR_THE_API)


def run(args: argparse.Namespace) -> int:
    run_until_stopped(run_workers(Settings.load(args)), lambda count: print(f"Workers ready: {count}", file=sys.stderr))
    return 0
