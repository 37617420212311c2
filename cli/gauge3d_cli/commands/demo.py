"""`gauge3d demo`: run a recipe that compresses a sample object with two settings of Draco, through the service."""

import argparse
import sys
import tempfile
from pathlib import Path

from gauge3d import Client
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d.sweep.recipes.reading import read_recipe
from gauge3d_cli.commands.sweep import present
from gauge3d_cli.outputs import add_out_flag, report_problems
from gauge3d_cli.recipes import run_with_progress
from gauge3d_service.private_redis import find_redis
from gauge3d_service.supervisor import interrupt_on_termination, run_service
from gauge3d_workers.settings import Settings

POINTS = 200_000
RECIPE = Path(__file__).parents[1] / "demo" / "recipe.toml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Settings.add_flags(parser, without=tuple(name for name in Settings.model_fields if name != "device"))
    add_out_flag(parser)


def run(args: argparse.Namespace) -> int:
    device = Settings.load(args).device
    find_redis()
    interrupt_on_termination()
    with tempfile.TemporaryDirectory(prefix="gauge3d-demo-") as name:
        folder = Path(name)
        write_ply(sample := folder / "sample.ply", sample_cloud(POINTS))
        recipe = read_recipe(RECIPE, folder / "work", {"sample": str(sample)})
        print("Starting the service. The first start ever compiles the kernels.", file=sys.stderr)
        settings = Settings(data_dir=folder / "service", port=0, workers=1, device=device, log_level="warning")
        with run_service(settings) as url, Client(url) as client:
            print(f"Compressing a sample with Draco, as {RECIPE} says, and scoring it on {url}.", file=sys.stderr)
            results = run_with_progress(recipe, client.score, url)
    return report_problems(present(results, args.out))
