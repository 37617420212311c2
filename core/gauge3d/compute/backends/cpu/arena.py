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
_REGION, _HUGE_PAGE = 1 << 56, 2 << 20
_IDLE_SECONDS = 2.0

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class _Block:
    """A part of the arena, which is the base of one array and its views, and is given back when they have gone."""

    def __init__(self, arena: "Arena", start: int, stop: int, interface: dict[str, Any]) -> None:
        self._arena, self._span, self.__array_interface__ = arena, (start, stop), interface

    def __del__(self) -> None:
        self._arena.returned.append(self._span)  # This can happen at any point in any thread, so it takes no lock.


class Arena:
    """Hands out the first free part that fits, so that it touches no more pages than its arrays need at once.

    It begins with one region of `size` bytes, which it keeps. A large score makes it add more, whose free pages go back
    to the system once none of them has been asked for in a while.
    """

    def __init__(self, size: int = malloc.KEPT_BYTES) -> None:
        self.returned: deque[tuple[int, int]] = deque()
        self._regions: list[tuple[mmap.mmap, int]] = []  # Each with its address.
        self._free: list[tuple[int, int]] = []  # Region r's places count from r * _REGION.
        self._timer: threading.Timer | None = None
        self._added_in_use = False
        self._add_region(size)

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> NDArray[Any]:
        sizes, kind = tuple(map(int, shape if isinstance(shape, tuple) else (shape,))), np.dtype(dtype)
        size = math.prod(sizes) * kind.itemsize
        least = malloc.LARGEST_KEPT if malloc.keeps_freed_memory else _LEAST
        # The odd number of cache lines keeps arrays of equal size from falling on the same sets of the cache.
        if size < least or (span := self._take(64 * (-(-size // 64) | 1))) is None:
            return np.empty(shape, dtype)
        address = self._regions[span[0] // _REGION][1] + span[0] % _REGION
        interface = {"version": 3, "shape": sizes, "typestr": kind.str, "data": (address, False)}
        return np.asarray(_Block(self, *span, interface))

    def release(self) -> bool:
        """Give back the free pages of the added regions. Tells whether that was all of them."""
        with _lock:
            self._collect()
            for start, stop in self._free:
                first, last = (
                    -(-(start % _REGION) // _HUGE_PAGE) * _HUGE_PAGE,
                    stop % _REGION // _HUGE_PAGE * _HUGE_PAGE,
                )
                if start >= _REGION and first < last:
                    self._regions[start // _REGION][0].madvise(mmap.MADV_DONTNEED, first, last - first)
            free = sum(stop - start for start, stop in self._free if start >= _REGION)
            return free == sum(len(memory) for memory, _ in self._regions[1:])

    def _add_region(self, size: int) -> None:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # As NumPy does for its large arrays, where the system has them.
            memory.madvise(mmap.MADV_HUGEPAGE)
        self._free.append((len(self._regions) * _REGION, len(self._regions) * _REGION + size))
        self._regions.append((memory, np.frombuffer(memory, np.uint8).ctypes.data))

    def _collect(self) -> None:
        spans = sorted([*self._free, *(self.returned.popleft() for _ in range(len(self.returned)))])
        free: list[tuple[int, int]] = []
        for start, stop in spans:
            free.append((free.pop()[0] if free and free[-1][1] == start else start, stop))
        self._free = free

    def _take(self, size: int) -> tuple[int, int] | None:
        with _lock:
            self._collect()
            if all(stop - start < size for start, stop in self._free):
                try:
                    wanted = max(size, sum(len(memory) for memory, _ in self._regions))
                    self._add_region(-(-wanted // _HUGE_PAGE) * _HUGE_PAGE)
                except (OSError, OverflowError):
                    return None
            place, (start, stop) = next(each for each in enumerate(self._free) if each[1][1] - each[1][0] >= size)
            self._free[place] = start + size, stop
            if start >= _REGION:
                self._added_in_use = True
                if self._timer is None or not self._timer.is_alive():  # A fork has no timer.
                    self._look_later()
            return start, start + size

    def _look_later(self) -> None:
        self._timer = threading.Timer(_IDLE_SECONDS, self._release_if_idle)
        self._timer.daemon = True
        self._timer.start()

    def _release_if_idle(self) -> None:
        with _lock:
            in_use, self._added_in_use = self._added_in_use, False
        is_done = not in_use and self.release()
        with _lock:
            self._timer = None
            if self._added_in_use or not is_done:
                self._look_later()
