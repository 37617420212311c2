"""The name under which a compiled kernel is cached. It changes with anything that goes into the machine code."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from gauge3d.compute.kernel import Kernel, is_inlined, types_of


def compiled_name(target: Kernel, arguments: tuple[Any, ...], salt: bytes) -> str:
    """For arguments of these types. `salt` stands for the compiler."""
    digest = hashlib.sha256(f"{_digest(target.body)}{types_of(arguments)}".encode() + salt).hexdigest()
    return f"{target.body.__name__.strip('_')}_{digest[:16]}"


@cache
def _digest(function: Callable[..., Any]) -> str:
    """Of its code, and of the value of every global that it names: Numba compiles those in as constants."""
    code, scope = function.__code__, function.__globals__
    values = [_describe(scope[name], code.co_names, ()) for name in code.co_names if name in scope]
    return hashlib.sha256(repr([code.co_code, code.co_consts, code.co_names, values]).encode()).hexdigest()


def _describe(value: Any, names: tuple[str, ...], within: tuple[object, ...]) -> object:
    """A form of the value whose `repr` is whole, and the same in every process.

    `names` are all that the function uses, so they include whichever attributes it reads from a module or a class.
    """
    if is_inlined(value):
        return _digest(value)
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(item, names, within) for item in value]
    if isinstance(value, ModuleType | type) and value not in within:
        read = {name: _describe(vars(value)[name], names, (*within, value)) for name in names if name in vars(value)}
        return value.__name__, getattr(value, "_fields", ()) if isinstance(value, type) else (), read
    if callable(value):
        return getattr(value, "__name__", None)
    text = repr(value)
    return type(value).__name__ if " at 0x" in text else text


@cache
def announce_compiling(device: str) -> None:
    """Tell a waiting user, once, what takes so long."""
    logging.getLogger("gauge3d").warning("gauge3d: compiling %s kernels. They are cached for later runs.", device)
