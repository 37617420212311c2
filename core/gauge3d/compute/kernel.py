"""Kernels: plain Python functions that every device compiles from the same source.

A kernel takes the number of a work item and then its arguments: arrays, numbers and tuples of them. It may call
functions marked `@inline`, and the primitives in `lanes`. It allocates nothing and returns nothing, and it
indexes single elements, never with a negative number.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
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

    def __init__(self, device_lanes: object, jit: Callable[[FunctionType], Any], sources: Iterable[ModuleType]) -> None:
        """`sources` are the modules that define `device_lanes`."""
        self._lanes = device_lanes
        self._jit = jit
        self._salt = b"".join(Path(str(module.__file__)).read_bytes() for module in sources)
        self._bound: dict[Callable[..., Any], tuple[Any, str]] = {}

    def entry(self, launcher: Callable[..., None], target: Kernel, argument_types: object) -> FunctionType:
        """A copy of `launcher` whose global `body` is the kernel.

        Numba finds a cached function by name, and notices no change in the functions that it calls. The name given
        here therefore holds a digest of all the code and constants that go into the kernel.
        """
        body, digest = self._bind(target.body)
        entry = FunctionType(launcher.__code__, launcher.__globals__ | {"body": body})
        digest = hashlib.sha256(f"{digest}{argument_types}".encode() + self._salt).hexdigest()
        entry.__qualname__ = entry.__name__ = f"{target.body.__name__}_{digest[:16]}"
        return entry

    def _bind(self, function: Callable[..., Any]) -> tuple[Any, str]:
        if function not in self._bound:
            code = function.__code__
            scope = dict(function.__globals__)
            parts: list[object] = [code.co_code, code.co_consts, code.co_names]
            for name in code.co_names:
                value = scope.get(name)
                if value is lanes:
                    scope[name] = self._lanes
                elif isinstance(value, FunctionType) and value in _INLINED:
                    scope[name], digest = self._bind(value)
                    parts.append(digest)
                elif isinstance(value, int | float | tuple):
                    parts.append(value)
            copy = FunctionType(code, scope)
            self._bound[function] = self._jit(copy), hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._bound[function]


def types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A key that differs wherever the compiled code would. Arrays are always contiguous."""
    return tuple(
        (type(item), types_of(item))
        if isinstance(item, tuple)
        else (getattr(item, "dtype", type(item)), getattr(item, "ndim", 0))
        for item in arguments
    )


@cache
def announce_compiling(device: str) -> None:
    """Tell a waiting user, once, what takes so long."""
    logging.getLogger("gauge3d").warning("gauge3d: compiling %s kernels. They are cached for later runs.", device)
