"""The CUDA device: torch tensors, and kernels launched with one thread for each item.

This is the only module that imports Numba's CUDA target. Under `NUMBA_ENABLE_CUDASIM=1` the same launchers run in
Numba's simulator, on tensors in host memory.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
import torch
from numba import cuda
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, Binder, Kernel, types_of

SIMULATED = bool(numba.config.ENABLE_CUDASIM)

# Small blocks spread the launches of a few thousand long-running threads over the whole GPU.
_SMALL_BLOCK, _LARGE_BLOCK, _LARGE_LAUNCH = 32, 128, 32_768

body: Any = None


def _thread(count: int, arguments: tuple[Any, ...]) -> None:
    item = cuda.grid(1)
    if item < count:
        body(item, *arguments)


def _make_binder() -> Binder:
    primitives: Any = ModuleType("lanes")
    vars(primitives).update(vars(lanes))
    if SIMULATED:
        from numba.cuda.simulator.kernelapi import FakeCUDAAtomic

        primitives.atomic_add = FakeCUDAAtomic().add
        return Binder(primitives, lambda function: function, b"")
    jit = cuda.jit(device=True, forceinline=True)
    vars(primitives).update({name: jit(function) for name, function in inspect.getmembers(lanes, inspect.isfunction)})
    primitives.local = primitives.shared = cuda.local.array
    primitives.atomic_add = cuda.atomic.add
    return Binder(primitives, jit, Path(lanes.__file__).read_bytes())


_binder = _make_binder()


def compile_kernel(kernel: Kernel, arguments: tuple[Any, ...], compiler: Callable[[Any, Any], Any]) -> Any:
    """Call `compiler(entry point, signature)` with multiplications and additions kept apart, as on the CPU.

    Fused, they would round differently and change the pivots of rank-deficient fits. Numba has no option for that,
    so NVVM is given its own.
    """
    from numba.cuda.cudadrv import nvvm

    entry = _binder.entry(_thread, kernel, types_of(arguments))
    signature = numba.int64, numba.typeof(_map_tensors(_host_likeness, arguments))
    with global_compiler_lock, patch.object(nvvm, "compile_ir", partial(nvvm.compile_ir, fma=0)):
        return compiler(entry, signature)


def _jit(entry: Any, signature: Any) -> Any:
    try:
        return cuda.jit(signature, cache=True, lto=False)(entry)
    except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
        return cuda.jit(signature, lto=False)(entry)


def _map_tensors(convert: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        items = [_map_tensors(convert, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return convert(value) if isinstance(value, torch.Tensor) else value


def _host_likeness(tensor: torch.Tensor) -> NDArray[Any]:
    return torch.empty((2,) * tensor.ndim, dtype=tensor.dtype).numpy()


@cache
def _torch_type(dtype: type) -> torch.dtype:
    return torch.from_numpy(np.empty(0, dtype)).dtype


class _TensorArgument(cuda.args.ArgHint):  # type: ignore[misc]
    """Hands a tensor to a launch as a bare pointer and shape, which spares a DLPack exchange for each."""

    def to_device(self, retr: Any, stream: Any = 0) -> Any:
        tensor = self.value
        layout = SimpleNamespace(strides_in_bytes=[step * tensor.itemsize for step in tensor.stride()])
        return SimpleNamespace(
            size=tensor.numel(), dtype=tensor.dtype, ptr=tensor.data_ptr(), shape=tensor.shape, _layout=layout
        )


class CudaDevice(Device):
    """The first visible GPU."""

    name = "cuda"
    width = lanes.WIDTH

    def __init__(self) -> None:
        self._place = torch.device("cpu" if SIMULATED else "cuda:0")
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def launch(self, kernel: Kernel, count: int, *arguments: Any) -> None:
        if count == 0:
            return
        block = _SMALL_BLOCK if count < _LARGE_LAUNCH else _LARGE_BLOCK
        blocks = -(-count // block)
        if SIMULATED:
            thread = cuda.jit(_binder.entry(_thread, kernel, None))
            thread[blocks, block](count, _map_tensors(torch.Tensor.numpy, arguments))
            return
        key = kernel, types_of(arguments)
        with torch.cuda.device(self._place):
            if key not in self._compiled:
                (self._compiled[key],) = compile_kernel(kernel, arguments, _jit).overloads.values()
            stream = _stream(torch.cuda.current_stream().cuda_stream)
            self._compiled[key].launch((count, _map_tensors(_TensorArgument, arguments)), blocks, block, stream)

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        return torch.empty(shape, dtype=_torch_type(dtype), device=self._place)

    def upload(self, array: NDArray[Any]) -> Array:
        return torch.from_numpy(array).to(self._place, non_blocking=True)

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        return arrays[0] if len(arrays) == 1 else torch.cat(tuple(arrays))

    def sort(self, keys: Array) -> tuple[Array, Array]:
        ordered, order = torch.sort(keys, stable=True)
        return ordered, order

    def nonzero(self, flags: Array) -> Array:
        return torch.nonzero(flags).view(-1)


@cache
def _stream(handle: int) -> Any:
    from cuda.core import Stream

    return Stream.from_handle(handle)
