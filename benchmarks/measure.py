"""Clocks and memory gauges."""

import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from unittest.mock import patch

import gauge3d
from gauge3d.compute import get_device
from gauge3d.scoring import warm_up
from gauge3d_cli.table import print_table

COMMAND = Path(sys.executable).with_name("gauge3d")
_LONG = 20  # seconds


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(works: Mapping[str, Callable[[], object] | None], repeats: int) -> dict[str, float]:
    """Median seconds of each, after one untimed run. They take turns, so that a slow spell falls on all alike.

    A very long one is run only once, and one that is None not at all.
    """
    first = {name: seconds(work) for name, work in works.items() if work}
    rounds = [{name: seconds(works[name]) for name in first if first[name] < _LONG} for _ in range(repeats)]
    return {name: statistics.median(times.get(name, once) for times in rounds) for name, once in first.items()}


def beside_peer(times: Mapping[str, float]) -> dict[str, str]:
    """Cells for a table, with the ratios to the time called `peer` if there is one."""
    ratios = {
        name: f" ({times['peer'] / took:.1f}x)" for name, took in times.items() if name != "peer" and "peer" in times
    }
    return {name: milliseconds(took) + ratios.get(name, "") for name, took in times.items()}


def summary(case: str, timings: Sequence[Mapping[str, float]]) -> dict[str, str]:
    """A row with the geometric mean of the ratios to the peer, and the worst of them in brackets."""
    ratios = {way: [times["peer"] / times[way] for times in timings] for way in timings[0] if way != "peer"}
    cells = {way: f"{statistics.geometric_mean(own):.1f}x ({min(own):.1f}x)" for way, own in ratios.items()}
    return {"geometric mean (worst)": case} | cells


def median(work: Callable[[], object], repeats: int) -> float:
    return medians({"": work}, repeats)[""]


def process(*commands: Sequence[object], cwd: Path | None = None) -> Callable[[], None]:
    """Work that runs each command to its end."""

    def run() -> None:
        for command in commands:
            subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True, stdin=subprocess.DEVNULL)

    return run


def stages(work: Callable[[], object], device_name: str, most: int = 5) -> str:
    """The kernels and sorts that take longest in one run, in milliseconds. Warm the work up first."""
    device, times = get_device(device_name), Counter[str]()

    def timed(method: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            start = time.perf_counter()
            counted = times.total()
            outcome = method(*arguments)
            device.download(device.zeros(1, bool))  # Waits for a GPU.
            name = getattr(arguments[0], "body", method).__name__
            times[name.strip("_")] += time.perf_counter() - start - (times.total() - counted)  # Sorts launch kernels.
            return outcome

        return call

    with patch.multiple(device, launch=timed(device.launch), sort=timed(device.sort)):
        work()
    return ", ".join(f"{name} {1000 * spent:.1f}" for name, spent in times.most_common(most))


def megabytes_above_idle(reference: Path, distorted: Path, metrics: Sequence[str]) -> float:
    """The peak memory of scoring a pair in a new process, above what it holds once warm. Needs Linux."""
    command = [sys.executable, "-m", "benchmarks.measure", reference, distorted, *metrics]
    return float(json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1])))


def _status(key: str) -> int:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def print_rows(rows: Sequence[Mapping[str, str]], text_columns: int = 1) -> None:
    titles = dict.fromkeys(title for row in rows for title in row)
    print_table({title: [row.get(title, "-") for row in rows] for title in titles}, text_columns)


def milliseconds(time_taken: float) -> str:
    return f"{1000 * time_taken:,.1f} ms" if time_taken < 0.1 else f"{1000 * time_taken:,.0f} ms"


if __name__ == "__main__":
    warm_up("cpu")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    idle = _status("VmRSS")
    gauge3d.score(sys.argv[1], sys.argv[2], sys.argv[3:], "cpu")
    print((_status("VmHWM") - idle) / 1e6)
