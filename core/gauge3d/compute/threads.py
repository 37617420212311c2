"""The CPU threads that kernels run on.

Numba's own parallel loops are not used: of its threading layers, one is unsafe across threads, one across a fork, and
the third needs a library that is often missing.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from gauge3d.errors import InputError

Outcome = TypeVar("Outcome")

_CHUNKS_PER_THREAD = 8
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # "200000 100000" for two cores, or "max 100000".


@cache
def thread_count() -> int:
    if setting := os.environ.get("GAUGE3D_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"GAUGE3D_THREADS must be a positive whole number, not {setting!r}", "invalid_option")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container sees all its host's cores, but may be allowed the time of a few.
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


@cache
def _pool(purpose: str, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(threads, 1), thread_name_prefix=f"gauge3d-{purpose}")


os.register_at_fork(after_in_child=_pool.cache_clear)


def in_chunks(work: Callable[[int, int], None], count: int, grain: int, threads: int) -> None:
    """Cover `range(count)` with calls of `work(start, stop)`, on this thread and up to `threads - 1` others."""
    size = max(grain, -(-count // (threads * _CHUNKS_PER_THREAD)))
    starts = range(0, count, size)
    remaining = iter(starts)

    def drain() -> None:
        for start in remaining:
            work(start, min(start + size, count))

    # The context carries NumPy's handling of floating-point errors to the helpers.
    pool = _pool("kernel", thread_count() - 1)
    helpers = [pool.submit(copy_context().run, drain) for _ in range(min(threads, len(starts)) - 1)]
    try:
        drain()
    finally:
        deque(remaining, maxlen=0)  # After an error or an interrupt, the helpers take no more.
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def in_background(work: Callable[..., Outcome], *arguments: Any) -> "Future[Outcome]":
    """Start reading or hashing a file beside the kernels. The work must not wait for other background work."""
    return _pool("background", thread_count()).submit(work, *arguments)
