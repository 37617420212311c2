"""The primitives of `lanes` for the CPU, on SIMD registers. Each also takes plain numbers, shared by all lanes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gauge3d.compute.vectors import WIDTH as WIDTH
from gauge3d.compute.vectors import Vector, compare, lane, lane_type, like


@intrinsic
def ids(typing: Any, packet: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        start = builder.mul(operands[0], operands[0].type(WIDTH))
        start = context.cast(builder, start, types.int64, signature.return_type)
        return builder.add(start, start.type(list(range(WIDTH))))

    return Vector(types.int64)(types.int64), emit


def on_stack(builder: Any, element: Any, size: int) -> Any:
    with builder.goto_entry_block():
        whole = builder.alloca(ir.ArrayType(element, size))
    return cgutils.gep_inbounds(builder, whole, 0, 0)


def allocator(declare: Any, reserve: Callable[[Any, Any, int], Any], holds_lanes: bool = False) -> Any:
    """`local` and its like, for the target whose `intrinsic` is `declare`: a bare pointer, with no index checks."""

    @declare
    def allocate(typing: Any, size: Any, dtype: Any) -> Any:
        if not isinstance(size, types.IntegerLiteral):
            return None  # Numba asks again with the size as a literal.
        element = Vector(dtype.instance_type) if holds_lanes else dtype.instance_type

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return reserve(builder, context.get_value_type(element), size.literal_value)

        return types.CPointer(element)(size, dtype), emit

    return allocate


@intrinsic
def first(typing: Any, value: Any) -> Any:
    return lane_type(value)(value), lambda context, builder, signature, operands: lane(builder, operands[0], 0)


@intrinsic
def some(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(operands[0], ir.IntType(WIDTH)))

    return types.boolean(Vector(types.boolean)), emit


@intrinsic
def count(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.ctpop(builder.zext(builder.bitcast(operands[0], ir.IntType(WIDTH)), ir.IntType(64)))

    return types.int64(Vector(types.boolean)), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    result = like((mask, chosen, otherwise), typing.unify_types(lane_type(chosen), lane_type(otherwise)))
    return result(mask, result, result), lambda context, builder, signature, operands: builder.select(*operands)


@intrinsic
def atomic_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        view = context.make_array(array)(context, builder, operands[0])
        pointer = cgutils.get_item_pointer(context, builder, array, view, [operands[1]])
        builder.atomic_rmw("add", pointer, operands[2], "monotonic")
        return context.get_dummy_value()

    return types.none(array, types.intp, types.int64), emit


def _extreme(symbol: str) -> Any:
    @intrinsic
    def extreme(typing: Any, a: Any, b: Any) -> Any:
        dtype = typing.unify_types(lane_type(a), lane_type(b))

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return builder.select(compare(symbol)(builder, isinstance(dtype, types.Float), *operands), *operands)

        result = like((a, b), dtype)
        return result(result, result), emit

    return extreme


def _unary(source: Any, target: Any, operation: Callable[[Any, Any, Any], Any] | None = None) -> Any:
    """Converts to `source`, applies `operation(builder, value, LLVM type of the result)` and gives a `target`."""

    @intrinsic
    def unary(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            result_type = context.get_value_type(signature.return_type)
            return operation(builder, operands[0], result_type) if operation else operands[0]

        return like((value,), target)(like((value,), source)), emit

    return unary


def _square_root(builder: Any, value: Any, result: Any) -> Any:
    name = f"llvm.sqrt.v{WIDTH}f64" if isinstance(result, ir.VectorType) else "llvm.sqrt.f64"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [result]), name), [value]
    )


def _reinterpret(builder: Any, value: Any, result: Any) -> Any:
    return builder.bitcast(value, result)


def _widen_bits(builder: Any, value: Any, result: Any) -> Any:
    narrow = ir.VectorType(ir.IntType(32), WIDTH) if isinstance(result, ir.VectorType) else ir.IntType(32)
    return builder.sext(builder.bitcast(value, narrow), result)


local = roomy = allocator(intrinsic, on_stack, holds_lanes=True)
shared = allocator(intrinsic, on_stack)
minimum = _extreme("<")
maximum = _extreme(">")
sqrt = _unary(types.float64, types.float64, _square_root)
f32 = _unary(types.float32, types.float32)
f64 = _unary(types.float64, types.float64)
i64 = _unary(types.int64, types.int64)
bits_of_f32 = _unary(types.float32, types.int64, _widen_bits)
bits_of_f64 = _unary(types.float64, types.int64, _reinterpret)
f32_of_bits = _unary(types.int32, types.float32, _reinterpret)
f64_of_bits = _unary(types.int64, types.float64, _reinterpret)
