"""Tell a batch of inputs from a single one."""

from numbers import Number
from typing import Any

from gauge3d.errors import InputError
from gauge3d.formats.source import Source
from gauge3d.geometry.base import host_array


def split_batch(source: Any) -> "list[Source] | None":
    """The inputs in a (clouds, n, 3) array or in a list of inputs. For a single input, None."""
    if getattr(source, "ndim", None) == 3:
        if source.shape[2] != 3:
            raise InputError(f"a batch must have shape (clouds, n, 3), not {tuple(source.shape)}")
        return list(host_array(source))
    if isinstance(source, list | tuple) and not (source and _is_point(source[0])):
        return list(source)
    return None


def _is_point(item: Any) -> bool:
    """Whether a list that begins with this is one cloud, written out point by point."""
    if isinstance(item, list | tuple):
        return len(item) > 0 and isinstance(item[0], Number)
    return getattr(item, "ndim", None) == 1
