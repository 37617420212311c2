"""Keep what has been computed for an object, and count the memory that this holds."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def once(method: Method) -> Method:
    """Keep a method's results on its object, by their arguments.

    Before Python 3.12, `cached_property` has one lock for all of a class's objects, so threads would score in turn.
    """

    @wraps(method)
    def cached(self: object, *arguments: Any, **keywords: Any) -> Any:
        kept, key = vars(self).setdefault("_kept", {}), (method.__name__, *arguments, *keywords.items())
        if key not in kept:
            kept[key] = method(self, *arguments, **keywords)
        return kept[key]

    return cast(Method, cached)


def array_bytes(root: object) -> int:
    """The bytes of all the arrays reachable through containers and gauge3d's own objects, each counted once."""
    seen: set[int] = set()
    waiting, total = [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict | list | tuple):
            waiting += item.values() if isinstance(item, dict) else item
        elif hasattr(item, "nbytes"):
            total += item.nbytes
        elif type(item).__module__.startswith("gauge3d.") and not type(item).__module__.startswith("gauge3d.compute"):
            waiting += vars(item).values()
    return total
