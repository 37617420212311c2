"""Kernels: plain Python functions that every device compiles from the same source.

A kernel takes the number of a work item and then its arguments: arrays, numbers and tuples of them. It may call
functions marked `@inline`, and the primitives in `lanes`. It allocates nothing and returns nothing, and it
indexes single elements, never with a negative number.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import FunctionType
from typing import Any, TypeVar

from gauge3d.compute import lanes

Function = TypeVar("Function", bound=Callable[..., Any])

# A NumPy array on the CPU, a torch tensor on CUDA, and a Numba array inside a kernel.
Array = Any

KERNELS: list["Kernel"] = []
_INLINED: set[Callable[..., Any]] = set()


@dataclass(frozen=True, eq=False)
class Kernel:
    body: Callable[..., None]
    grain: int

    @property
    def is_roomy(self) -> bool:
        return "roomy" in self.body.__code__.co_names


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


class Binder:
    """Makes one device's copy of a kernel, in which `lanes` and the inlined functions mean that device's own."""

    def __init__(self, device_lanes: object, jit: Callable[[FunctionType], Any]) -> None:
        self._lanes = device_lanes
        self._jit = jit
        self._bound: dict[Callable[..., Any], Any] = {}

    def entry(self, name: str, launcher: Callable[..., None], target: Kernel) -> FunctionType:
        """A copy of `launcher` whose global `body` is the kernel."""
        entry = FunctionType(launcher.__code__, launcher.__globals__ | {"body": self._bind(target.body)})
        entry.__qualname__ = entry.__name__ = name
        return entry

    def _bind(self, function: Callable[..., Any]) -> Any:
        if function not in self._bound:
            scope = dict(function.__globals__)
            for name in function.__code__.co_names:
                if scope.get(name) is lanes:
                    scope[name] = self._lanes
                elif _is_inlined(scope.get(name)):
                    scope[name] = self._bind(scope[name])
            self._bound[function] = self._jit(FunctionType(function.__code__, scope))
        return self._bound[function]


def _is_inlined(value: object) -> bool:
    return isinstance(value, FunctionType) and value in _INLINED


def compiled_name(target: Kernel, arguments: tuple[Any, ...], salt: bytes) -> str:
    """A name for a cache, with a digest of all the code and constants that go into the kernel for these types."""
    digest = hashlib.sha256(f"{_digest(target.body)}{types_of(arguments)}".encode() + salt).hexdigest()
    return f"{target.body.__name__.strip('_')}_{digest[:16]}"


@cache
def _digest(function: Callable[..., Any]) -> str:
    code = function.__code__
    parts: list[object] = [code.co_code, code.co_consts, code.co_names]
    for value in map(function.__globals__.get, code.co_names):
        if _is_inlined(value):
            parts.append(_digest(value))
        elif isinstance(value, int | float | tuple):
            parts.append(value)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A key that differs wherever the compiled code would. Arrays are always contiguous."""
    return tuple(
        (getattr(item, "_fields", ()), types_of(item))
        if isinstance(item, tuple)
        else (getattr(item, "dtype", type(item)), getattr(item, "ndim", 0))
        for item in arguments
    )


@cache
def announce_compiling(device: str) -> None:
    """Tell a waiting user, once, what takes so long."""
    logging.getLogger("gauge3d").warning("gauge3d: compiling %s kernels. They are cached for later runs.", device)
