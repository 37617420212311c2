"""A counter that ticks while kernels run. A compiled loop returns to Python at each tick, where Ctrl-C can reach it."""

import ctypes
import os
import threading
import time
from functools import cache

_TICK_SECONDS = 0.1

ticks = ctypes.c_int64()


def now() -> int:
    """The count, which is sure to change soon."""
    count, wanted = ticks.value, _start()
    if not wanted.is_set():
        wanted.set()
    return count


@cache
def _start() -> threading.Event:
    wanted = threading.Event()

    def tick() -> None:
        while wanted.wait():
            wanted.clear()
            time.sleep(_TICK_SECONDS)
            ticks.value += 1

    threading.Thread(target=tick, name="gauge3d-clock", daemon=True).start()
    return wanted


os.register_at_fork(after_in_child=_start.cache_clear)
