"""The arrays of CPU kernels, which are indexed by numbers or by vectors of them, and never by a negative one.

Numba's own arrays let a negative index count from the end, which doubles the instructions of a simple loop.
"""

import operator
from itertools import count
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from gauge3d.compute.backends.cpu import WIDTH
from gauge3d.compute.backends.cpu.vectors import Vector, lane, lane_type


class Direct(types.Array):  # type: ignore[misc]
    """A contiguous array, which has only its elements, `shape` and `len`."""

    def __init__(self, array: Any) -> None:
        super().__init__(array.dtype, array.ndim, "C", name=f"Direct({array.dtype}, {array.ndim})")


register_model(Direct)(models.ArrayModel)


def _as_direct(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_as_direct(part) for part in kind], getattr(kind, "instance_class", None))
    return Direct(kind) if isinstance(kind, types.Array) else kind


def unpacker(kinds: Any) -> Any:
    """A function that gives arguments of these types back from `machine_code.pack`."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        words = (builder.load(cgutils.gep_inbounds(builder, operands[0], place)) for place in count())

        def unpack(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [unpack(part) for part in kind])
            if isinstance(kind, Direct):
                array = context.make_array(kind)(context, builder)
                array.data = builder.inttoptr(next(words), array.data.type)
                array.shape = cgutils.pack_array(builder, [next(words) for _ in range(kind.ndim)])
                return array._getvalue()
            if isinstance(kind, types.Float):
                return context.cast(builder, builder.bitcast(next(words), ir.DoubleType()), types.float64, kind)
            return context.cast(builder, next(words), types.int64, kind)

        return unpack(signature.return_type)

    return intrinsic(lambda typing, packed: (_as_direct(kinds)(packed), emit))


def _indices(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, types.BaseTuple) else (index,)


def _vector_element(array: Any, index: Any) -> Any:
    """The type of `array[index]`, if some part of the index is a vector."""
    indexed = isinstance(array, Direct) and any(isinstance(kind, Vector) for kind in _indices(index))
    return Vector(array.dtype) if indexed and len(_indices(index)) == array.ndim else None


@infer_global(operator.getitem)
class _Gather(AbstractTemplate):  # type: ignore[misc]
    def generic(self, kinds: Any, _: Any) -> Any:
        element = _vector_element(*kinds)
        return element(*kinds) if element else None

    def get_impl_key(self, signature: Any) -> Any:
        return _Gather


@infer_global(operator.setitem)
class _Scatter(AbstractTemplate):  # type: ignore[misc]
    def generic(self, kinds: Any, _: Any) -> Any:
        element = _vector_element(*kinds[:2])
        return types.none(*kinds[:2], element) if element else None

    def get_impl_key(self, signature: Any) -> Any:
        return _Scatter


@lower_builtin(operator.getitem, Direct, types.Integer)
@lower_builtin(operator.getitem, Direct, types.BaseTuple)
def _load(context: Any, builder: Any, signature: Any, operands: Any, number: int = 0) -> Any:
    pointer = _pointer(context, builder, signature, operands, number)
    return context.unpack_value(builder, signature.args[0].dtype, pointer)


@lower_builtin(operator.setitem, Direct, types.Integer, types.Any)
@lower_builtin(operator.setitem, Direct, types.BaseTuple, types.Any)
def _store(context: Any, builder: Any, signature: Any, operands: Any, number: int = 0) -> Any:
    dtype = signature.args[0].dtype
    value = context.cast(builder, lane(builder, operands[2], number), lane_type(signature.args[2]), dtype)
    context.pack_value(builder, dtype, value, _pointer(context, builder, signature, operands, number))
    return context.get_dummy_value()


@lower_builtin(_Gather, Direct, types.Any)
def _gather(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    vector = context.get_value_type(signature.return_type)(ir.Undefined)
    for number in range(WIDTH):
        value = _load(context, builder, signature, operands, number)
        vector = builder.insert_element(vector, value, ir.IntType(32)(number))
    return vector


@lower_builtin(_Scatter, Direct, types.Any, Vector)
def _scatter(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    for number in range(WIDTH):
        _store(context, builder, signature, operands, number)
    return context.get_dummy_value()


def _pointer(context: Any, builder: Any, signature: Any, operands: Any, number: int) -> Any:
    """Where the element of one lane is. `NUMBA_BOUNDSCHECK=1` checks that it is in the array."""
    (array_type, index_type), (array, index) = signature.args[:2], operands[:2]
    parts = cgutils.unpack_tuple(builder, index) if isinstance(index_type, types.BaseTuple) else [index]
    assert len(parts) == array_type.ndim, "kernels index single elements"
    position = [
        context.cast(builder, lane(builder, part, number), lane_type(kind), types.intp)
        for part, kind in zip(parts, _indices(index_type), strict=True)
    ]
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(
        context, builder, array_type, view, position, boundscheck=context.enable_boundscheck
    )
