"""Compile CPU kernels for others.

`python -m gauge3d.compiling` puts them all into the package itself, for every common processor, to be shipped in a
wheel or an image. With arguments of the form MODULE:DTYPE it is a scout; see `compute/backends/cpu/scouts.py`.
"""

import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import numpy as np

from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu import cache
from gauge3d.compute.backends.cpu.machine_code import compile_missing
from gauge3d.compute.kernel import Kernel
from gauge3d.geometry.sample import sample_cloud
from gauge3d.metrics.samples import sample_runs
from gauge3d.scoring import score, warm_up
from gauge3d.spatial.batch_search import nearest_rows
from gauge3d.spatial.batches import SortedBatch


def ship() -> None:
    os.environ[cache.SHIPPING] = "1"
    warm_up("cpu")
    ball = sample_cloud(6000).points[None]  # The Chamfer loss's kernels, which a worker's warm-up has no use for.
    pair = [SortedBatch(get_device("cpu"), points, [ball.shape[1]]) for points in (ball, ball / 1000)]
    nearest_rows(pair[0], pair[1], 1, 2)
    (cache.SHIPPED / cache.LOCK).unlink(missing_ok=True)
    print(f"Compiled for {' and '.join(cache.levels_to_compile())} into {cache.SHIPPED}")


def scout(errands: Sequence[str]) -> None:
    while errands := [errand for errand in errands if not _run_ahead(*errand.split(":"))]:
        time.sleep(0.5)


def _run_ahead(module: str, dtype: str) -> bool:
    """Run a module's samples, and tell whether that went without skipping.

    A kernel that another process is compiling is skipped. From then on none is run, since its input would be wrong,
    but each is still compiled, for as far as the code around the kernels gets on arrays of zeros.
    """
    device, skipped = get_device("cpu"), False
    launch = device.launch

    def launch_or_skip(kernel: Kernel, count: int, *arguments: Any) -> None:
        nonlocal skipped
        try:
            compile_missing(kernel, arguments)
        except BlockingIOError:
            skipped = True
        if not skipped:
            launch(kernel, count, *arguments)

    with patch.multiple(device, launch=launch_or_skip, empty=np.zeros), suppress(Exception):
        for metrics, reference, distorted in sample_runs(module, np.dtype(dtype).type):
            score(reference, distorted, metrics, "cpu", any_frame=True)
    return not skipped


if __name__ == "__main__":
    if sys.argv[1:]:
        threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
        scout(sys.argv[1:])
    else:
        ship()
