"""The CPU device: NumPy arrays, and kernels compiled into loops that release the GIL."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from gauge3d.compute import simd, vectors
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, Binder, Kernel, announce_compiling, kernel, types_of
from gauge3d.compute.threads import in_chunks, thread_count

# Kernels allocate nothing, so they do without Numba's reference counts, which are atomic operations.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_LEAST_PIECE = 100_000  # The fewest keys that are worth a thread.

body: Any = None


def _loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
    for item in range(start, stop):
        body(item, *arguments)


def _compile(entry: Any, arguments: tuple[Any, ...]) -> Any:
    loop, signature = numba.njit(entry, **_OPTIONS), (numba.int64, numba.int64, numba.typeof(arguments))
    with global_compiler_lock:
        # It fails if neither the install folder nor the user's cache folder is writable, or an entry has just gone.
        with suppress(RuntimeError, OSError):
            loop.enable_caching()
            # Numba's own route first imports all of its compiler and SciPy, which takes longer than most scores.
            if cached := loop._cache._load_overload(signature, loop.targetctx):
                loop.add_overload(cached)
                return loop
        announce_compiling("CPU")
        # Kernels fill the SIMD lanes themselves. LLVM's attempts on their short inner loops only slow them down.
        setting, numba.config.LOOP_VECTORIZE = numba.config.LOOP_VECTORIZE, 0
        try:
            loop.compile(signature)
        finally:
            numba.config.LOOP_VECTORIZE = setting
    return loop


@kernel(grain=_LEAST_PIECE)
def _pack(i: int, keys: Array, lowest: int, index_bits: int) -> None:
    keys[i] = keys[i] - lowest << index_bits | i


@kernel(grain=_LEAST_PIECE)
def _unpack(i: int, keys: Array, lowest: int, index_bits: int, order: Array) -> None:
    keys[i], order[i] = (keys[i] >> index_bits) + lowest, keys[i] & (1 << index_bits) - 1


def _partition(keys: Array, pieces: int) -> list[Array]:
    """Move the keys into so many equal pieces, each of which can then be sorted on its own."""
    if pieces == 1:
        return [keys]
    middle = len(keys) * (pieces // 2) // pieces
    keys.partition(middle)
    return _partition(keys[:middle], pieces // 2) + _partition(keys[middle:], pieces - pieces // 2)


class CpuDevice(Device):
    name = "cpu"
    width = vectors.WIDTH

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads or thread_count()
        self.searches = 4 * self._threads
        self._binder = Binder(
            simd,
            numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS),
            (simd, vectors, sys.modules[__name__]),
        )
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def launch(self, kernel: Kernel, count: int, *arguments: Any) -> None:
        key = kernel, types_of(arguments)
        if key not in self._compiled:
            self._compiled[key] = _compile(self._binder.entry(_loop, *key), arguments)
        loop = self._compiled[key]
        in_chunks(lambda start, stop: loop(start, stop, arguments), count, kernel.grain, self._threads)

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        return np.empty(shape, dtype)

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def sort(self, keys: Array) -> tuple[Array, Array]:
        # NumPy's SIMD sort is many times faster than its stable argsort, so each key carries its position along.
        index_bits = len(keys).bit_length()
        lowest = int(keys.min())
        if (int(keys.max()) - lowest).bit_length() + index_bits > 63:
            order = self.sort(keys & ((1 << 63 - index_bits) - 1))[1]
            order = order[self.sort(keys[order] >> 63 - index_bits)[1]]
            return keys[order], order
        order = np.empty(len(keys), np.int64)
        self.launch(_pack, len(keys), keys, lowest, index_bits)
        pieces = _partition(keys, min(self._threads, len(keys) // _LEAST_PIECE + 1))
        in_chunks(lambda piece, _: pieces[piece].sort(), len(pieces), 1, len(pieces))
        self.launch(_unpack, len(keys), keys, lowest, index_bits, order)
        return keys, order

    def nonzero(self, flags: Array, most: int | None = None) -> Array:
        return np.flatnonzero(flags)
