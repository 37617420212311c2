"""Kernels: plain Python functions that every device compiles from the same source. docs/kernels.md is the guide.

A kernel takes the number of a work item and then its arguments: arrays, numbers and tuples of them. It may call
functions marked `@inline`, and the primitives in `lanes`. It allocates nothing and returns nothing, and it
indexes single elements, never with a negative number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeGuard, TypeVar

from gauge3d.compute.memory import once

Function = TypeVar("Function", bound=Callable[..., Any])

# A NumPy array on the CPU, a torch tensor on CUDA, and a Numba array inside a kernel.
Array = Any

KERNELS: list["Kernel"] = []
_INLINED: set[Callable[..., Any]] = set()


class KernelError(TypeError):
    """A kernel breaks a rule of the language. The message says where, and what to write instead."""


@dataclass(frozen=True, eq=False)
class Kernel:
    body: Callable[..., None]
    grain: int

    @property
    @once
    def is_roomy(self) -> bool:
        """Whether it, or any function that it calls, uses `lanes.roomy`."""
        return _mentions(self.body, "roomy")

    @once
    def with_constants(self, **constants: int) -> "Kernel":
        """A copy whose body sees other values for some of its module's constants. Each is compiled apart."""
        return Kernel(FunctionType(self.body.__code__, self.body.__globals__ | constants), self.grain)


def kernel(grain: int) -> Callable[[Callable[..., None]], Kernel]:
    """Declare a kernel. A CPU thread takes `grain` items at a time, which should be some 100 µs of work."""

    def declare(body: Callable[..., None]) -> Kernel:
        KERNELS.append(Kernel(body, grain))
        return KERNELS[-1]

    return declare


def inline(function: Function) -> Function:
    """Declare a function that kernels call. It is always inlined, so constant arguments unroll its loops."""
    _INLINED.add(function)
    return function


def is_inlined(value: object) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and value in _INLINED


def _mentions(function: Callable[..., Any], name: str) -> bool:
    names = function.__code__.co_names
    return name in names or any(
        is_inlined(own) and _mentions(own, name) for own in map(function.__globals__.get, names)
    )


def types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A key that differs wherever the compiled code would. Arrays are always contiguous."""
    return tuple(
        (getattr(item, "_fields", ()), types_of(item))
        if isinstance(item, tuple)
        else (getattr(item, "dtype", type(item)), getattr(item, "ndim", 0))
        for item in arguments
    )
