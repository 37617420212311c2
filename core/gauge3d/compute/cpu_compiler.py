"""Compile kernels for the CPU, as loops that release the GIL. This is the module that uses Numba's private parts."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

import numba
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from gauge3d.compute import indexing, simd, vectors
from gauge3d.compute.kernel import Binder, Kernel, announce_compiling, types_of

# Kernels allocate nothing, so they do without Numba's reference counts, which are atomic operations.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Takes the first item, the one after the last, and the kernel's arguments.
Loop = Callable[[int, int, tuple[Any, ...]], None]

body: Any = None


def _loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
    for item in range(start, stop):
        body(item, *indexing.direct(arguments))


class _ToInline(JITCodeLibrary):  # type: ignore[misc]
    """A function that is optimised only once it is inlined.

    Optimised alone, its loops would be unrolled for any count, although the kernel passes it constants.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _inlined(function: FunctionType) -> Any:
    @cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        options = _OPTIONS | {"nopython": True, "forceinline": True, "no_cpython_wrapper": True}
        flags, target = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        library = _ToInline(target.codegen(), function.__name__)
        return compiler.compile_extra(cpu_target.typing_context, target, function, kinds, None, flags, {}, library)

    @intrinsic
    def call(typing: Any, *kinds: Any) -> Any:
        result = compiled(kinds)

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            context.add_linking_libs([result.library])
            values = cgutils.unpack_tuple(builder, operands[0])
            return context.call_internal(builder, result.fndesc, result.signature, values)

        return result.signature.return_type(numba.types.StarArgTuple.from_types(kinds)), emit

    return call


@cache
def _binder() -> Binder:
    return Binder(simd, _inlined, (simd, vectors, indexing, sys.modules[__name__]))


def compile_loop(kernel: Kernel, arguments: tuple[Any, ...]) -> Loop:
    """A loop over the kernel's items, for arguments of these types."""
    signature = numba.int64, numba.int64, numba.typeof(arguments)
    with global_compiler_lock:
        loop: Any = numba.njit(_binder().entry(_loop, kernel, types_of(arguments)), **_OPTIONS)
        if not _load(loop, signature):
            announce_compiling("CPU")
            # Kernels fill the SIMD lanes themselves. LLVM's attempts on their short inner loops only slow them down.
            setting, numba.config.LOOP_VECTORIZE = numba.config.LOOP_VECTORIZE, 0
            try:
                loop.compile(signature)
            finally:
                numba.config.LOOP_VECTORIZE = setting
    return loop  # type: ignore[no-any-return]


def _load(loop: Any, signature: tuple[Any, ...]) -> bool:
    """Numba's own route to its cache first imports all of its compiler and SciPy, which takes longer than a score."""
    # It fails if neither the install folder nor the user's cache folder is writable, or an entry has just gone.
    with suppress(RuntimeError, OSError):
        loop.enable_caching()
        if cached := loop._cache._load_overload(signature, loop.targetctx):
            loop.add_overload(cached)
            return True
    return False
