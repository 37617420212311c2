"""Keep the CPU's compiled kernels on disk, and call them.

Loading one needs only LLVM. Importing Numba, and going through its cache, would take longer than most scores.
"""

import ctypes
import hashlib
import os
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from gauge3d.compute.backends.naming import announce_compiling, compiled_name
from gauge3d.compute.kernel import Kernel

_HERE = Path(__file__).parent
_SOURCES = ("__init__.py", "machine_code.py", "compiler.py", "../allocation.py", "simd.py", "vectors.py", "indexing.py")
_CHECKSUM = hashlib.sha256().digest_size
_Pointer = ctypes.POINTER(ctypes.c_void_p)
# As Numba's functions are called: with places for a result and an exception, and giving a status.
_Native = ctypes.CFUNCTYPE(ctypes.c_int32, _Pointer, _Pointer, ctypes.c_int64, ctypes.c_int64, ctypes.c_char_p)

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

# Takes the first item, the one after the last, and the arguments from `pack`.
Loop = Callable[[int, int, bytes], None]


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
    """A loop over the kernel's items, for arguments of these types. It runs without the GIL."""
    with _lock:
        name, engine = compiled_name(kernel, arguments, _salt()), _engine()
        if not engine.get_function_address(name):
            engine.add_object_file(llvm.ObjectFileRef.from_data(_cached(name) or _compile(name, kernel, arguments)))
            engine.finalize_object()
        native = _Native(engine.get_function_address(name))

    def loop(start: int, stop: int, packed: bytes) -> None:
        if native(ctypes.c_void_p(), ctypes.c_void_p(), start, stop, packed):
            raise RuntimeError(f"the kernel {kernel.body.__name__} raised an exception")

    return loop


@cache
def _processor() -> dict[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = {"cpu": llvm.get_host_cpu_name()}
    with suppress(RuntimeError):  # On some systems LLVM knows the name alone.
        processor["features"] = llvm.get_host_cpu_features().flatten()
    return processor


def _target_machine() -> Any:
    processor = _processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=3, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())


@cache
def _salt() -> bytes:
    """All that machine code depends on, besides its kernel."""
    numba = find_spec("numba")
    assert numba is not None
    files = [Path(str(numba.origin)).with_name("_version.py"), *(_HERE / name for name in _SOURCES)]
    settings = llvmlite.__version__, llvm.get_process_triple(), _processor(), os.environ.get("NUMBA_BOUNDSCHECK")
    return hashlib.sha256(b"".join([*(file.read_bytes() for file in files), repr(settings).encode()])).digest()


def _files(name: str) -> list[Path]:
    """Where a kernel may be kept, in order of preference."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "gauge3d", name)]
    own = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [_HERE / "__pycache__" / name, *([Path(own, "gauge3d", name)] if Path(own).is_absolute() else [])]


def _cached(name: str) -> bytes | None:
    for file in _files(name):
        with suppress(OSError):
            content = file.read_bytes()
            if hashlib.sha256(content[_CHECKSUM:]).digest() == content[:_CHECKSUM]:  # LLVM would abort on damage.
                return content[_CHECKSUM:]
    return None


def _compile(name: str, kernel: Kernel, arguments: tuple[Any, ...]) -> bytes:
    announce_compiling("CPU")
    from gauge3d.compute.backends.cpu.compiler import compile_loop

    code = compile_loop(name, kernel, arguments, _target_machine())
    for file in _files(name):
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            part = file.with_suffix(f".{uuid4().hex}")
            part.write_bytes(hashlib.sha256(code).digest() + code)
            part.replace(file)
            break
    return code
