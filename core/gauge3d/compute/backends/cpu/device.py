"""The CPU device: NumPy arrays, and kernels on a pool of threads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.backends.cpu import WIDTH
from gauge3d.compute.backends.cpu.arena import Arena
from gauge3d.compute.backends.cpu.machine_code import Loop, load_loop, pack
from gauge3d.compute.backends.cpu.sorting import sort
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, Kernel, types_of
from gauge3d.compute.threads import in_chunks, thread_count

_LEAST_PIECE = 100_000  # The fewest rows that are worth a thread.


class CpuDevice(Device):
    name = "cpu"
    width = WIDTH

    def __init__(self, threads: int | None = None) -> None:
        self._arena = Arena()
        self._threads = threads or thread_count()
        self.searches = 4 * self._threads
        self._compiled: dict[tuple[Any, ...], Loop] = {}

    def launch(self, kernel: Kernel, count: int, *arguments: Any) -> None:
        key = kernel, types_of(arguments)
        if key not in self._compiled:
            self._compiled[key] = load_loop(kernel, arguments)
        loop, packed, wanted = self._compiled[key], pack(arguments), True

        # After an interrupt, other threads may outlast this call, so the work itself keeps its arrays from being freed.
        def work(start: int, stop: int, _arrays: object = arguments) -> None:
            while start < stop and wanted:
                start = loop(start, stop, packed)

        try:
            in_chunks(work, count, kernel.grain, self._threads)
        finally:
            wanted = False

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        return self._arena.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        array = self.empty(shape, dtype)
        in_chunks(lambda start, stop: array[start:stop].fill(0), len(array), 4 * _LEAST_PIECE, self._threads)
        return array

    def release(self) -> None:
        self._arena.release()

    def upload(self, array: NDArray[Any]) -> Array:
        return np.ascontiguousarray(array)

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        if len(arrays) == 1:
            return arrays[0]
        shape = sum(map(len, arrays)), *arrays[0].shape[1:]
        return np.concatenate(arrays, out=self.empty(shape, np.result_type(*arrays).type))

    def take(self, array: Array, rows: Array) -> Array:
        taken = self.empty((len(rows), *array.shape[1:]), array.dtype.type)

        def copy(start: int, stop: int) -> None:  # In its default mode, NumPy goes through a buffer.
            array.take(rows[start:stop], axis=0, out=taken[start:stop], mode="clip")

        in_chunks(copy, len(rows), _LEAST_PIECE, self._threads)
        return taken

    def sort(self, keys: Array) -> tuple[Array, Array]:
        return sort(self, keys, self._threads)

    def nonzero(self, flags: Array, most: int | None = None) -> Array:
        return np.flatnonzero(flags)
