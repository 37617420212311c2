"""Memory that the CPU device keeps for its arrays. New pages from the system would take a sixth of a score's time."""

import math
import mmap
import os
import threading
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import malloc

_LEAST = 128 << 10  # The allocator itself keeps the memory of smaller arrays.

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class _Block:
    """A part of the arena, which is the base of one array and its views, and is given back when they have gone."""

    def __init__(self, arena: "Arena", start: int, stop: int, interface: dict[str, Any]) -> None:
        self._arena, self._span, self.__array_interface__ = arena, (start, stop), interface

    def __del__(self) -> None:
        self._arena.returned.append(self._span)  # This can happen at any point in any thread, so it takes no lock.


class Arena:
    """Hands out the lowest free part that fits, so that it touches no more pages than its arrays need at once."""

    def __init__(self, size: int = malloc.KEPT_BYTES) -> None:
        self.returned: deque[tuple[int, int]] = deque()
        self._memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # As NumPy does for its large arrays, where the system has them.
            self._memory.madvise(mmap.MADV_HUGEPAGE)
        self._address = np.frombuffer(self._memory, np.uint8).ctypes.data
        self._free = [(0, size)]

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> NDArray[Any]:
        sizes, kind = tuple(map(int, shape if isinstance(shape, tuple) else (shape,))), np.dtype(dtype)
        size = math.prod(sizes) * kind.itemsize
        # The odd number of cache lines keeps arrays of equal size from falling on the same sets of the cache.
        if size < _LEAST or malloc.keeps_freed_memory or (span := self._take(64 * (-(-size // 64) | 1))) is None:
            return np.empty(shape, dtype)
        interface = {"version": 3, "shape": sizes, "typestr": kind.str, "data": (self._address + span[0], False)}
        return np.asarray(_Block(self, *span, interface))

    def _take(self, size: int) -> tuple[int, int] | None:
        with _lock:
            spans = sorted([*self._free, *(self.returned.popleft() for _ in range(len(self.returned)))])
            free: list[tuple[int, int]] = []
            for start, stop in spans:
                free.append((free.pop()[0] if free and free[-1][1] == start else start, stop))
            self._free = free
            for place, (start, stop) in enumerate(free):
                if stop - start >= size:
                    free[place] = start + size, stop
                    return start, start + size
        return None
