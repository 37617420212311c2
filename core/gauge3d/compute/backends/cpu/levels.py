"""What CPU kernels are compiled for: a level of features that many processors share, and not one model."""

import os
import platform
from functools import cache
from typing import Any

from llvmlite import binding as llvm

from gauge3d.errors import InputError

# The levels of the x86-64 psABI, each with what it adds to the one before, in LLVM's spelling.
_X86 = {
    "x86-64": (),
    "x86-64-v2": ("cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"),
    "x86-64-v3": ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"),
    "x86-64-v4": ("avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"),
}
_COMMON_X86 = ("x86-64-v3", "x86-64-v4")


def x86_levels(features: dict[str, bool]) -> list[str]:
    """The levels that a processor with these features can run, lowest first."""
    levels = []
    for level, needed in _X86.items():
        if not all(map(features.get, needed)):
            break
        levels.append(level)
    return levels


@cache
def own_level() -> str:
    """This processor's highest level, or the lower one that `GAUGE3D_CPU_LEVEL` names."""
    # Elsewhere the baseline has the SIMD instructions that kernels use, such as NEON on 64-bit Arm.
    levels = x86_levels(llvm.get_host_cpu_features()) if platform.machine() == "x86_64" else ["generic"]
    if (chosen := os.environ.get("GAUGE3D_CPU_LEVEL") or levels[-1]) not in levels:
        raise InputError(f"GAUGE3D_CPU_LEVEL is {chosen!r}; this processor runs {', '.join(levels)}", "invalid_option")
    return chosen


def shipped_levels() -> list[str]:
    """The levels whose kernels go into a wheel or an image that is built here."""
    return sorted({own_level(), *(_COMMON_X86 if own_level() in _X86 else ())})


def target_machine(level: str) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(cpu=level, opt=3, jit=True)
