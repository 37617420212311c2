"""Compile a kernel into a loop for the CPU: Numba translates each function, and LLVM optimises them as one."""

from collections.abc import Sequence
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import binding as llvm
from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from gauge3d.compute.backends.binding import Binder
from gauge3d.compute.backends.cpu import WIDTH, simd
from gauge3d.compute.backends.cpu.advice import explained
from gauge3d.compute.backends.cpu.indexing import unpacker
from gauge3d.compute.backends.cpu.levels import target_machine
from gauge3d.compute.kernel import Kernel

# Kernels allocate nothing, so they do without Numba's runtime and its reference counts, which are atomic operations.
_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "forceinline": True}

# `Binder.entry` copies `_loop`, and gives each copy its own values for these.
body: Any = None
unpack: Any = None


@intrinsic
def _read(typing: Any, counter: Any) -> Any:
    """A number that another thread changes."""
    return types.int64(counter), lambda context, builder, _, operands: builder.load_atomic(operands[0], "monotonic", 8)


def _loop(start: int, stop: int, packed: Any, stride: int, clock: Any, began: int) -> int:
    """Gives the item that it reached: `stop`, unless the clock has ticked, which it checks every `stride` items."""
    arguments = unpack(packed)
    while start < stop:
        end = start + stride if start + stride < stop else stop
        for item in range(start, end):
            body(item, *arguments)
        start = end
        if _read(clock) != began:
            break
    return start


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    """Numba's output for one function, left as it is until the function has been inlined.

    Only then are the counts of its loops constants. Optimised earlier, they would be unrolled for an unknown count.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _translate(function: FunctionType, kinds: tuple[Any, ...]) -> Any:
    flags, target = compiler.Flags(), cpu_target.target_context
    cpu_target.options.parse_as_flags(flags, _OPTIONS)
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    library = _Unoptimised(target.codegen(), function.__name__)
    try:
        return compiler.compile_extra(cpu_target.typing_context, target, function, kinds, None, flags, {}, library)
    except TypingError as error:
        raise explained(error) from None


def _inlined(function: FunctionType) -> Any:
    @intrinsic
    def call(typing: Any, *kinds: Any) -> Any:
        result = _translate(function, kinds)

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            context.add_linking_libs([result.library])
            values = cgutils.unpack_tuple(builder, operands[0])
            return context.call_internal(builder, result.fndesc, result.signature, values)

        return result.signature.return_type(types.StarArgTuple.from_types(kinds)), emit

    return call


_BINDER = Binder(simd, _inlined)


def compile_loop(name: str, kernel: Kernel, arguments: tuple[Any, ...], levels: Sequence[str]) -> list[bytes]:
    """For each level, an object file with one function of that name, for arguments of these types."""
    number, numbers = types.int64, types.CPointer(types.int64)
    with global_compiler_lock:
        entry = _BINDER.entry(name, _loop, kernel)
        entry.__globals__["unpack"] = unpacker(numba.typeof(arguments))
        result = _translate(entry, (number, number, numbers, number, numbers, number))
        assembly = str(result.library._get_module_for_linking())
    return [_object_file(assembly, result.fndesc.mangled_name, name, target_machine(level)) for level in levels]


def _object_file(assembly: str, entry: str, name: str, machine: Any) -> bytes:
    module = llvm.parse_assembly(assembly)
    for value in (*module.functions, *module.global_variables):
        if value.name == entry:
            value.name, value.linkage = name, "external"
        elif not value.is_declaration:
            value.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    # Kernels fill the SIMD lanes themselves. LLVM's attempts on their short inner loops only slow them down.
    options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    # Numba's runtime is not there when a cached kernel is loaded.
    needed = [function.name for function in module.functions if function.is_declaration]
    assert all(symbol.startswith("llvm.") for symbol in needed), f"{name} calls {needed}"
    # Where a store leaves some lanes as they were, LLVM would mask it, which is very slow on AMD's cores.
    module = llvm.parse_assembly(str(module).replace(f"  store <{WIDTH} x ", f"  store volatile <{WIDTH} x "))
    return bytes(machine.emit_object(module))
