"""Load the CPU's compiled kernels, compiling those that the cache lacks, and call them.

Loading one needs only LLVM. Importing Numba, and going through its cache, would take longer than most scores.
"""

import ctypes
import functools
import hashlib
import os
import platform
import struct
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from gauge3d.compute.backends.cpu import cache, clock, scouts
from gauge3d.compute.backends.cpu.levels import own_level, target_machine
from gauge3d.compute.backends.naming import announce_compiling, compiled_name
from gauge3d.compute.kernel import Kernel

_SOURCES = ("__init__.py", "levels.py", "compiler.py", "../allocation.py", "simd.py", "vectors.py", "indexing.py")
_Number = ctypes.c_int64
_Place = ctypes.POINTER(_Number)
# As Numba's functions are called: giving a status, and with places for a result and an exception before the arguments.
_Native = ctypes.CFUNCTYPE(ctypes.c_int32, _Place, _Place, _Number, _Number, ctypes.c_char_p, _Number, _Place, _Number)
_LOOKS_PER_GRAIN = 32  # How often a loop looks at the clock. An item can take far longer than its kernel's usual.

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

# Takes the first item, the one after the last, and the arguments from `pack`. Gives the first item left undone.
Loop = Callable[[int, int, bytes], int]


def pack(arguments: tuple[Any, ...]) -> bytes:
    """Eight bytes for each number, and for each array's address and each of its sizes."""
    words = []
    for value in arguments:
        if isinstance(value, tuple):
            words.append(pack(value))
        elif isinstance(value, np.ndarray):
            assert value.flags.c_contiguous
            words.append(struct.pack(f"Q{value.ndim}q", value.ctypes.data, *value.shape))
        else:
            words.append(
                struct.pack("d", value) if isinstance(value, float | np.floating) else struct.pack("q", int(value))
            )
    return b"".join(words)


def load_loop(kernel: Kernel, arguments: tuple[Any, ...]) -> Loop:
    """A loop over the kernel's items, for arguments of these types. It runs without the GIL, until the clock ticks."""
    with _lock:
        name, engine = compiled_name(kernel, arguments, _salt()), _engine()
        if not engine.get_function_address(name):
            code = cache.read(name) or _compile(name, kernel, arguments, wait=True)
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
        native = _Native(engine.get_function_address(name))
    stride = max(kernel.grain // _LOOKS_PER_GRAIN, 1)

    def loop(start: int, stop: int, packed: bytes) -> int:
        reached = _Number()
        if native(reached, _Number(), start, stop, packed, stride, clock.ticks, clock.now()):
            raise RuntimeError(f"the kernel {kernel.body.__name__} raised an exception")
        return reached.value

    return loop


def compile_missing(kernel: Kernel, arguments: tuple[Any, ...]) -> None:
    """See that a kernel is in the cache. Raises `BlockingIOError` if another process is compiling it."""
    with _lock:
        if cache.read(name := compiled_name(kernel, arguments, _salt())) is None:
            _compile(name, kernel, arguments, wait=False)


@functools.cache
def _engine() -> Any:
    machine = target_machine(own_level())
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


@functools.cache
def _salt() -> bytes:
    """All that machine code depends on, besides its kernel and its level.

    It calls nothing of Numba's or LLVM's, so it stays good under other versions of them.
    """
    sources = [(Path(__file__).parent / name).read_bytes() for name in _SOURCES]
    settings = sys.platform, platform.machine(), os.environ.get("NUMBA_BOUNDSCHECK")
    return hashlib.sha256(b"".join([*sources, repr(settings).encode()])).digest()


def _compile(name: str, kernel: Kernel, arguments: tuple[Any, ...], wait: bool) -> bytes:
    announce_compiling("CPU")
    with cache.claim(name, wait) as is_shared:
        if code := cache.read(name):
            return code
        if is_shared:
            scouts.send()
        from gauge3d.compute.backends.cpu.compiler import compile_loop

        levels = cache.levels_to_compile()
        cache.write(name, levels, codes := compile_loop(name, kernel, arguments, levels))
        return codes[levels.index(own_level())]
