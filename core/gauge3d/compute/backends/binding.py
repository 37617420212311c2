"""Make one device's copy of a kernel, and refuse what would not mean the same on every device."""

import dis
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Kernel, KernelError, is_inlined


class Binder:
    """In the copies that it makes, `lanes` is `device_lanes` and each inlined function has been through `jit`."""

    def __init__(self, device_lanes: object, jit: Callable[[FunctionType], Any]) -> None:
        self._lanes = device_lanes
        self._jit = jit
        self._bound: dict[Callable[..., Any], Any] = {}

    def entry(self, name: str, launcher: Callable[..., Any], target: Kernel) -> FunctionType:
        """A copy of `launcher` whose global `body` is the kernel."""
        body = self._bind(target.body)
        if target.is_roomy and _roomy_arrays(target.body) > 1:
            _refuse(target.body, "a kernel has room for one `lanes.roomy` array; make the others `lanes.local`")
        entry = FunctionType(launcher.__code__, launcher.__globals__ | {"body": body})
        entry.__qualname__ = entry.__name__ = name
        return entry

    def _bind(self, function: Callable[..., Any]) -> Any:
        if function not in self._bound:
            _check(function)
            scope = dict(function.__globals__)
            for name in function.__code__.co_names:
                if scope.get(name) is lanes:
                    scope[name] = self._lanes
                elif is_inlined(scope.get(name)):
                    scope[name] = self._bind(scope[name])
            self._bound[function] = self._jit(FunctionType(function.__code__, scope))
        return self._bound[function]


def _references(function: Callable[..., Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each use of a global, or of an attribute of a module: how it is written, its module if any, and its value."""
    text, value = "", None
    for instruction in dis.get_instructions(function):
        name = instruction.argval
        if instruction.opname == "LOAD_GLOBAL":
            text, value = name, function.__globals__.get(name)
            yield text, None, value
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            text, module, value = f"{text}.{name}", value, getattr(value, name, None)
            yield text, module, value
        elif instruction.opname != "EXTENDED_ARG":
            value = None


def _check(function: Callable[..., Any]) -> None:
    code = function.__code__
    if code.co_freevars or function.__defaults__ or any(isinstance(item, CodeType) for item in code.co_consts):
        _refuse(function, "write it at the top of its module, with no default values, lambdas or inner functions")
    for text, module, value in _references(function):
        name = text.rpartition(".")[2]
        if module is lanes:
            continue
        if (value is lanes and module) or _is_primitive(name, value):
            _refuse(function, f"`{text}` differs between devices; import `lanes` itself, and write `lanes.NAME`")
        if is_inlined(value) and module:
            _refuse(function, f"`{text}` is not inlined through its module; import `{name}` by name")
        is_python = isinstance(value, FunctionType) or hasattr(value, "py_func")  # The latter is Numba's `@njit`.
        if is_python and not is_inlined(value) and not str(value.__module__).startswith("numpy"):
            _refuse(function, f"a kernel cannot call `{text}`; define it with `@inline` and no other decorator")


def _is_primitive(name: str, value: object) -> bool:
    return (name == "WIDTH" and value == lanes.WIDTH) or getattr(value, "__module__", None) == lanes.__name__


def _roomy_arrays(function: Callable[..., Any]) -> int:
    return sum(_roomy_arrays(own) if is_inlined(own) else own is lanes.roomy for _, _, own in _references(function))


def _refuse(function: Callable[..., Any], advice: str) -> NoReturn:
    code = function.__code__
    raise KernelError(f"{code.co_filename}:{code.co_firstlineno}, in {code.co_name}: {advice}")
