"""The analysis and the output files of sweeps of 500 and of 5,000 rows, with made-up scores."""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.measure import medians, milliseconds, print_rows
from gauge3d import Result
from gauge3d.metrics import METRICS
from gauge3d.sweep.analysis import analyse
from gauge3d.sweep.outputs import write_outputs
from gauge3d.sweep.plan import Comparison, Row

_SCORES = [score for name in ("gauge", "msissm", "d1", "d2", "color") for score in METRICS[name].scores]


def scored_rows(contents: int, frames: int) -> tuple[list[Row[Path]], list[Result]]:
    """Two codecs at five rates."""
    rows, results = [], []
    for content, codec, rate, frame in product(range(contents), range(2), range(5), range(frames)):
        size, file = (1000 - 100 * codec) << rate, {"name": "cloud.ply", "sha256": "0" * 64, "points": 10**5}
        labels = f"content{content}", f"codec{codec}", f"r{rate}"
        more = {"class_": f"class{content % 4}", "fps": 30.0, "encode_seconds": 1.0, "decode_seconds": 1.0}
        rows.append(Row(*labels, Path(), Path(), size, size // 2, size // 3, frame, **more))
        quality = 30 + 3 * rate + frame % 7 / 10
        scores = {score.key: quality if score.better == "higher" else 1 / quality for score in _SCORES}
        results.append(Result(file, file, scores))
    return rows, results


def everything(rows: list[Row[Path]], results: list[Result], folder: Path, with_figures: bool) -> None:
    write_outputs(analyse(rows, results, Comparison(max_bd_rate=["all=0.5"])), folder, with_figures)


def run(args: argparse.Namespace) -> None:
    shapes = {"many contents": [(50, 1), (500, 1)], "many frames": [(5, 10), (5, 100)]}
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for (shape, sizes), with_figures in product(shapes.items(), (False, True)):
            works = {
                f"{10 * contents * frames:,} rows": partial(
                    everything, *scored_rows(contents, frames), Path(folder), with_figures
                )
                for contents, frames in sizes
            }
            small, large = (times := medians(works, args.repeats)).values()
            cells = {name: milliseconds(taken) for name, taken in times.items()} | {"ratio": f"{large / small:.1f}"}
            table.append({"sweep": shape, "figures": "yes" if with_figures else "no"} | cells)
    print_rows(table, 2)
