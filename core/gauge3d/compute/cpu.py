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
from gauge3d.compute.kernel import Array, Binder, Kernel, types_of
from gauge3d.compute.threads import in_chunks, thread_count

# Kernels allocate nothing, so they do without Numba's reference counts, which are atomic operations.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

body: Any = None


def _loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
    for item in range(start, stop):
        body(item, *arguments)


def _compile(entry: Any, arguments: tuple[Any, ...]) -> Any:
    loop = numba.njit(entry, **_OPTIONS)
    with suppress(RuntimeError):  # Neither the install folder nor the user's cache folder is writable.
        loop.enable_caching()
    # Kernels fill the SIMD lanes themselves. LLVM's attempts on their short inner loops only slow them down.
    with global_compiler_lock:
        setting, numba.config.LOOP_VECTORIZE = numba.config.LOOP_VECTORIZE, 0
        try:
            loop.compile((numba.int64, numba.int64, numba.typeof(arguments)))
        finally:
            numba.config.LOOP_VECTORIZE = setting
    return loop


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
        lowest = keys.min()
        if int(keys.max() - lowest).bit_length() + index_bits > 63:
            order = self.sort(keys & ((1 << 63 - index_bits) - 1))[1]
            order = order[self.sort(keys[order] >> 63 - index_bits)[1]]
            return keys[order], order
        order = np.arange(len(keys))
        keys -= lowest
        keys <<= index_bits
        keys |= order
        keys.sort()
        np.bitwise_and(keys, (1 << index_bits) - 1, out=order)
        keys >>= index_bits
        keys += lowest
        return keys, order

    def nonzero(self, flags: Array) -> Array:
        return np.flatnonzero(flags)
