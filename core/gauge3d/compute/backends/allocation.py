"""The small private arrays of kernels, for both compilers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils


def on_stack(builder: Any, element: Any, size: int) -> Any:
    with builder.goto_entry_block():
        whole = builder.alloca(ir.ArrayType(element, size))
    return cgutils.gep_inbounds(builder, whole, 0, 0)


def allocator(declare: Any, reserve: Callable[[Any, Any, int], Any], holding: Any = None) -> Any:
    """`local` and its like, for the target whose `intrinsic` is `declare`: a bare pointer, with no index checks.

    `reserve` writes the instructions that find the room. `holding` makes the type of an element from that of a number.
    """

    @declare
    def allocate(typing: Any, size: Any, dtype: Any) -> Any:
        if not isinstance(size, types.IntegerLiteral):
            return None  # Numba asks again with the size as a literal.
        element = holding(dtype.instance_type) if holding else dtype.instance_type

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return reserve(builder, context.get_value_type(element), size.literal_value)

        return types.CPointer(element)(size, dtype), emit

    return allocate
