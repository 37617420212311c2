"""The CUDA device: torch tensors on one GPU, by default the first that is visible."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.backends.cuda.compiler import ROOMY_BLOCK, SIMULATED, Launcher, make_launcher
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, Kernel, types_of
from gauge3d.compute.threads import thread_count

# Small blocks spread the launches of a few thousand long-running threads over the whole GPU.
_SMALL_BLOCK, _LARGE_BLOCK, _LARGE_LAUNCH = 32, 128, 32_768
# Large arrays go up through pinned memory, a piece at a time, so that one piece is copied while the last one travels.
_STAGED_FROM, _PIECE = 1 << 18, 1 << 23


@cache
def _torch_type(dtype: Any) -> torch.dtype:
    return torch.from_numpy(np.empty(0, dtype)).dtype


class CudaDevice(Device):
    name = "cuda"
    width = lanes.WIDTH
    searches = 1024

    def __init__(self, number: int = 0) -> None:
        self._place = torch.device("cpu" if SIMULATED else f"cuda:{number}")
        self._launchers: dict[tuple[Any, ...], Launcher] = {}
        if torch.get_num_threads() > thread_count():  # They copy uploads, and spin, so workers must not share cores.
            torch.set_num_threads(thread_count())

    def launch(self, kernel: Kernel, count: int, *arguments: Any) -> None:
        if count == 0:
            return
        block = ROOMY_BLOCK if kernel.is_roomy else _SMALL_BLOCK if count < _LARGE_LAUNCH else _LARGE_BLOCK
        key = kernel, types_of(arguments)
        with nullcontext() if SIMULATED else torch.cuda.device(self._place):
            if key not in self._launchers:
                self._launchers[key] = make_launcher(kernel, arguments)
            self._launchers[key](-(-count // block), block, count, arguments)

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        return torch.empty(shape, dtype=_torch_type(dtype), device=self._place)

    def upload(self, array: NDArray[Any]) -> Array:
        source = torch.from_numpy(array)
        if array.nbytes < _STAGED_FROM or SIMULATED:
            return source.to(self._place, non_blocking=True)
        target, step = self.empty(array.shape, array.dtype.type), _PIECE // array.itemsize
        source, place = source.reshape(-1), target.view(-1)
        for start in range(0, len(source), step):
            place[start : start + step].copy_(source[start : start + step].pin_memory(), non_blocking=True)
        return target

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        return arrays[0] if len(arrays) == 1 else torch.cat(tuple(arrays))

    def take(self, array: Array, rows: Array) -> Array:
        return array[rows]

    def sort(self, keys: Array) -> tuple[Array, Array]:
        ordered, order = torch.sort(keys, stable=True)
        return ordered, order

    def release(self) -> None:
        torch.cuda.empty_cache()

    def nonzero(self, flags: Array, most: int | None = None) -> Array:
        if most is None:
            return torch.nonzero(flags).view(-1)
        return torch.nonzero_static(flags, size=most, fill_value=len(flags)).view(-1)
