"""`gauge3d serve`: run Redis, the workers and the API until stopped."""

import argparse
import sys

from gauge3d_service.supervisor import run_service, run_until_stopped
from gauge3d_workers.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Settings.add_flags(parser)


def run(args: argparse.Namespace) -> int:
    settings = Settings.load(args)
    print(f"Starting in {settings.data_dir}. The first start ever compiles the kernels.", file=sys.stderr)
    run_until_stopped(run_service(settings), lambda url: print(f"Serving on {url}", file=sys.stderr))
    return 0
