"""The primitives of `lanes` for the CPU, on SIMD registers. Each also takes plain numbers, shared by all lanes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gauge3d.compute.backends.allocation import allocator, on_stack
from gauge3d.compute.backends.cpu import WIDTH as WIDTH
from gauge3d.compute.backends.cpu.vectors import Vector, compare, lane, lane_type, like


@intrinsic
def ids(typing: Any, packet: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        start = builder.mul(operands[0], operands[0].type(WIDTH))
        start = context.cast(builder, start, types.int64, signature.return_type)
        return builder.add(start, start.type(list(range(WIDTH))))

    return Vector(types.int64)(types.int64), emit


@intrinsic
def first(typing: Any, value: Any) -> Any:
    return lane_type(value)(value), lambda context, builder, signature, operands: lane(builder, operands[0], 0)


@intrinsic
def some(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(operands[0], ir.IntType(WIDTH)))

    return types.boolean(Vector(types.boolean)), emit


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.zext(builder.bitcast(operands[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(Vector(types.boolean)), emit


@intrinsic
def of_lane(typing: Any, value: Any, number: Any) -> Any:
    signature = lane_type(value)(Vector(lane_type(value)), types.int64)
    return signature, lambda context, builder, signature, operands: builder.extract_element(*operands)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [operands[0].type])
        name = f"llvm.vector.reduce.add.v{WIDTH}i64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    return types.int64(Vector(types.int64)), emit


@intrinsic
def consecutive(typing: Any, array: Any, index: Any) -> Any:
    def load(context: Any, builder: Any, signature: Any, pointer: Any) -> Any:
        whole = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(pointer, whole), align=1)

    def from_shared(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return load(context, builder, signature, builder.gep(operands[0], [operands[1]]))

    def from_array(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        view = context.make_array(array)(context, builder, operands[0])
        index = cgutils.unpack_tuple(builder, operands[1])
        if context.enable_boundscheck:
            last = [*index[:-1], builder.add(index[-1], index[-1].type(WIDTH - 1))]
            cgutils.get_item_pointer(context, builder, array, view, last, boundscheck=True)
        pointer = cgutils.get_item_pointer(context, builder, array, view, index, boundscheck=context.enable_boundscheck)
        return load(context, builder, signature, pointer)

    if isinstance(array, types.CPointer):
        return Vector(array.dtype)(array, types.intp), from_shared
    return Vector(array.dtype)(array, types.UniTuple(types.intp, array.ndim)), from_array


@intrinsic
def prefetch(typing: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        view = context.make_array(array)(context, builder, operands[0])
        index = [operands[1]] + [operands[1].type(0)] * (array.ndim - 1)
        pointer = builder.bitcast(cgutils.get_item_pointer(context, builder, array, view, index), cgutils.voidptr_t)
        values = [pointer, *map(cgutils.int32_t, (0, 3, 1))]  # To read, into every cache, as data.
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), values)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def companions(typing: Any) -> Any:
    return types.int64(), lambda context, builder, signature, operands: ir.IntType(64)(0)


@intrinsic
def wait_for(typing: Any, companions: Any) -> Any:
    return types.none(types.int64), lambda context, builder, signature, operands: context.get_dummy_value()


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    result = like((mask, chosen, otherwise), typing.unify_types(lane_type(chosen), lane_type(otherwise)))
    signature = result(like((mask,), types.boolean), result, result)
    return signature, lambda context, builder, signature, operands: builder.select(*operands)


@intrinsic
def atomic_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        view = context.make_array(array)(context, builder, operands[0])
        checked = context.enable_boundscheck
        pointer = cgutils.get_item_pointer(context, builder, array, view, [operands[1]], boundscheck=checked)
        builder.atomic_rmw("add", pointer, operands[2], "monotonic")
        return context.get_dummy_value()

    return types.none(array, types.intp, types.int64), emit


@intrinsic
def in_order(typing: Any, a: Any, b: Any) -> Any:
    kind = Vector(types.int64)

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        floats = ir.VectorType(ir.DoubleType(), WIDTH)
        numbers, pair = [builder.bitcast(value, floats) for value in operands], []
        for name in f"llvm.minnum.v{WIDTH}f64", f"llvm.maxnum.v{WIDTH}f64":
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(floats, [floats] * 2), name)
            pair.append(builder.call(function, numbers, fastmath=("nnan", "nsz")))
        return cgutils.pack_array(builder, [builder.bitcast(value, operands[0].type) for value in pair])

    return types.UniTuple(kind, 2)(kind, kind), emit


def _extreme(symbol: str) -> Any:
    @intrinsic
    def extreme(typing: Any, a: Any, b: Any) -> Any:
        dtype = typing.unify_types(lane_type(a), lane_type(b))

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return builder.select(compare(symbol)(builder, dtype, *operands), *operands)

        result = like((a, b), dtype)
        return result(result, result), emit

    return extreme


def _across_lanes(symbol: str) -> Any:
    @intrinsic
    def extreme(typing: Any, value: Any) -> Any:
        kind = Vector(lane_type(value))

        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            own = operands[0]
            for step in range(WIDTH.bit_length() - 1):
                partners = ir.VectorType(ir.IntType(32), WIDTH)([number ^ 1 << step for number in range(WIDTH)])
                other = builder.shuffle_vector(own, own, partners)
                own = builder.select(compare(symbol)(builder, kind.dtype, own, other), own, other)
            return own

        return kind(kind), emit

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


def _llvm(name: str, element: str, *flags: Any) -> Callable[[Any, Any, Any], Any]:
    """One of LLVM's own functions, whose result has the type of its first operand."""

    def call(builder: Any, value: Any, result: Any) -> Any:
        width = f"v{WIDTH}" if isinstance(result, ir.VectorType) else ""
        kind = ir.FunctionType(result, [result, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{width}{element}")
        return builder.call(function, [value, *flags])

    return call


def _reinterpret(builder: Any, value: Any, result: Any) -> Any:
    return builder.bitcast(value, result)


def _widen_bits(builder: Any, value: Any, result: Any) -> Any:
    narrow = ir.VectorType(ir.IntType(32), WIDTH) if isinstance(result, ir.VectorType) else ir.IntType(32)
    return builder.sext(builder.bitcast(value, narrow), result)


local = roomy = allocator(intrinsic, on_stack, holding=Vector)
shared = allocator(intrinsic, on_stack)
minimum = _extreme("<")
maximum = _extreme(">")
least = _across_lanes("<")
greatest = _across_lanes(">")
sqrt = _unary(types.float64, types.float64, _llvm("sqrt", "f64"))
floor = _unary(types.float32, types.float32, _llvm("floor", "f32"))
lowest_bit = _unary(types.int64, types.int64, _llvm("cttz", "i64", cgutils.false_bit))
f32 = _unary(types.float32, types.float32)
f64 = _unary(types.float64, types.float64)
i64 = _unary(types.int64, types.int64)
i32 = _unary(types.int32, types.int32)
bits_of_f32 = _unary(types.float32, types.int64, _widen_bits)
bits_of_f64 = _unary(types.float64, types.int64, _reinterpret)
f32_of_bits = _unary(types.int32, types.float32, _reinterpret)
f64_of_bits = _unary(types.int64, types.float64, _reinterpret)
