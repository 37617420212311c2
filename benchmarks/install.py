"""The size of a plain install in a new environment, and its first score beside a later one."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import median, milliseconds, print_rows, process, seconds

ROOT = Path(__file__).parents[1]


def run(args: argparse.Namespace) -> None:
    if not (wheels := sorted(ROOT.glob("dist/*.whl"), key=lambda path: path.stat().st_mtime)) or args.data is None:
        sys.exit("This suite needs --data, and the wheel of `make wheel`.")
    pair = [args.data.absolute() / "clouds/loot" / name for name in ("reference.ply", "octree_r06.ply")]
    sources = {"the wheel": wheels[-1], "a git URL": f"git+{ROOT.as_uri()}"}
    print_rows([{"from": name} | _measure(source, pair, args.repeats) for name, source in sources.items()])


def _measure(source: object, pair: list[Path], repeats: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        process([sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", source])()
        size = int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024
        for file in pair:
            file.read_bytes()
        score = process([folder / "bin/gauge3d", "score", *pair], cwd=folder)
        first, later = seconds(score), median(score, repeats)
        return {
            "size": f"{size / 1e6:.0f} MB",
            "torch": "yes" if any(folder.glob("lib/*/site-packages/torch")) else "no",
            "first score": f"{milliseconds(first)} ({first / later:.1f}x)",
            "later": milliseconds(later),
        }
