"""Compile kernels for CUDA, with one thread for each item. This is the only module that imports Numba's CUDA target.

Under `NUMBA_ENABLE_CUDASIM=1` the same entry points run in Numba's simulator, on tensors in host memory.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numba
import torch
from llvmlite import ir
from numba import cuda
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.backends import allocation
from gauge3d.compute.backends.binding import Binder
from gauge3d.compute.backends.naming import announce_compiling, compiled_name
from gauge3d.compute.kernel import Array, Kernel

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
# Threads in a block of a kernel that uses `lanes.roomy`. A block may have 48 kB of shared memory.
ROOMY_BLOCK = 4

# Takes the number of blocks, the threads in each, the number of items and the kernel's arguments.
Launcher = Callable[[int, int, int, tuple[Any, ...]], None]

body: Any = None  # `Binder.entry` copies `_thread`, and gives each copy its own.


def _thread(count: int, arguments: tuple[Any, ...]) -> None:
    item = cuda.grid(1)
    if item < count:
        body(item, *arguments)


def _atomic_add(array: Array, index: int, amount: int) -> None:
    cuda.atomic.add(array, index, amount)


def _companions() -> Any:
    return cuda.activemask()


def _wait_for(companions: int) -> None:
    cuda.syncwarp(numba.int32(companions))


def _in_shared_memory(builder: Any, element: Any, size: int) -> Any:
    from numba.cuda.nvvmutils import call_sreg

    whole = ir.ArrayType(ir.ArrayType(element, size | 1), ROOMY_BLOCK)  # An odd size avoids bank conflicts.
    memory = cgutils.add_global_variable(builder.module, whole, "roomy", addrspace=3)
    memory.linkage, memory.initializer, memory.align = "internal", whole(ir.Undefined), 8
    return cgutils.gep_inbounds(
        builder, builder.addrspacecast(memory, whole.as_pointer()), 0, call_sreg(builder, "tid.x"), 0
    )


@cache
def _binder() -> Binder:
    primitives: Any = ModuleType("lanes")
    vars(primitives).update(vars(lanes))
    if SIMULATED:
        from numba.cuda.simulator.kernelapi import FakeCUDAAtomic

        primitives.atomic_add = FakeCUDAAtomic().add
        return Binder(primitives, lambda function: function)
    from numba.cuda.extending import intrinsic

    jit = cuda.jit(device=True, forceinline=True)
    vars(primitives).update({name: jit(function) for name, function in inspect.getmembers(lanes, inspect.isfunction)})
    primitives.local = primitives.shared = allocation.allocator(intrinsic, allocation.on_stack)
    primitives.roomy = allocation.allocator(intrinsic, _in_shared_memory)
    primitives.atomic_add = jit(_atomic_add)
    primitives.companions, primitives.wait_for = jit(_companions), jit(_wait_for)
    return Binder(primitives, jit)


def compile_kernel(kernel: Kernel, arguments: tuple[Any, ...], compiler: Callable[[Any, Any], Any]) -> Any:
    """Call `compiler(entry point, signature)` with multiplications and additions kept apart, as on the CPU.

    Fused, they would round differently and change the pivots of rank-deficient fits. Numba has no option for that,
    so NVVM is given its own.
    """
    from numba.cuda.cudadrv import nvvm

    salt = b"".join(Path(str(file)).read_bytes() for file in (lanes.__file__, allocation.__file__, __file__))
    entry = _binder().entry(compiled_name(kernel, arguments, salt), _thread, kernel)  # Numba caches it by name.
    signature = numba.int64, numba.typeof(map_arrays(_host_likeness, arguments))
    with global_compiler_lock, patch.object(nvvm, "compile_ir", partial(nvvm.compile_ir, fma=0)):
        return compiler(entry, signature)


def make_launcher(kernel: Kernel, arguments: tuple[Any, ...]) -> Launcher:
    """A launcher for arguments of these types, on torch's current GPU and stream."""
    if SIMULATED:
        thread = cuda.jit(_binder().entry(kernel.body.__name__, _thread, kernel))
        return lambda blocks, block, count, values: thread[blocks, block](count, map_arrays(torch.Tensor.numpy, values))
    from cuda.core import LaunchConfig, Stream, launch

    dispatcher = compile_kernel(kernel, arguments, _jit)
    if dispatcher.stats.cache_misses:
        announce_compiling("CUDA")
    (compiled,) = dispatcher.overloads.values()
    function = compiled.library.get_cufunc().kernel
    stream_of = cache(Stream.from_handle)

    # Numba's own launch takes longer over its arguments than most of these kernels take to run.
    def run(blocks: int, block: int, count: int, values: tuple[Any, ...]) -> None:
        stream = stream_of(torch.cuda.current_stream().cuda_stream)
        launch(stream, LaunchConfig(grid=blocks, block=block), function, *_flatten(values, [count]))

    return run


def _jit(entry: Any, signature: Any) -> Any:
    try:
        return cuda.jit(signature, cache=True, lto=False)(entry)
    except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
        return cuda.jit(signature, lto=False)(entry)


def _flatten(values: tuple[Any, ...], flat: list[Any]) -> list[Any]:
    """Arguments as a Numba kernel takes them. An array is two null pointers, size, item size, data, shape, strides."""
    for value in values:
        if isinstance(value, tuple):
            _flatten(value, flat)
        elif isinstance(value, int | float):
            flat.append(value)
        else:
            size = value.itemsize
            flat += (0, 0, value.numel(), size, value.data_ptr(), *value.shape, *[size * n for n in value.stride()])
    return flat


def map_arrays(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        items = [map_arrays(convert, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value if isinstance(value, int | float) else convert(value)


def _host_likeness(tensor: torch.Tensor) -> NDArray[Any]:
    """A small NumPy array to which Numba gives the same type."""
    return torch.empty((2,) * tensor.ndim, dtype=tensor.dtype).numpy()
