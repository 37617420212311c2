"""Processes that compile, on the other cores, the kernels that this one is about to need.

Numba compiles one function at a time, and only running a metric shows which kernels it needs, with which types. So a
scout runs the metric's samples; `gauge3d.compiling` is its program. Scouts only fill the cache. Nothing waits for them
to end or minds if they fail, and they end with this process.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import product

from gauge3d.compute.threads import thread_count

_MOST = 15  # Each takes some 250 MB.

_expected: dict[str, None] = {}  # As MODULE:DTYPE, in order.
_scouted: set[str] = set()


def expect(modules: Iterable[str], dtypes: Iterable[str]) -> None:
    """Say which modules of metrics are about to run, on which types of coordinates."""
    _expected.update(dict.fromkeys(f"{module}:{dtype}" for dtype, module in product(dtypes, modules)))


def send() -> None:
    """Start scouts for what is expected, now that a kernel has proved to be missing."""
    if not (errands := [errand for errand in reversed(list(_expected)) if errand not in _scouted]):
        return
    _scouted.update(errands)
    count = min(thread_count() - 1, _MOST, 4 * len(errands))
    for number in range(count):
        start = number * len(errands) // count
        with suppress(OSError):
            scout = subprocess.Popen(
                [sys.executable, "-P", "-m", "gauge3d.compiling", *errands[start:], *errands[:start]],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "GAUGE3D_THREADS": "1"},
                stdin=subprocess.PIPE,  # Its end tells the scout that this process has gone.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            threading.Thread(target=_reap, args=[scout], daemon=True).start()


def _reap(scout: subprocess.Popen[bytes]) -> None:
    with scout:
        scout.wait()
