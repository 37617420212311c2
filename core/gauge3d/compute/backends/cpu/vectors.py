"""A Numba type for SIMD registers, with the operators of the number that each lane holds.

Result types come from Numba's own rules for scalars, so a kernel computes the same bits at any width. No instruction
carries a fast-math flag, so LLVM neither fuses nor reorders them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from gauge3d.compute.backends.cpu import WIDTH


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = types.unliteral(dtype)
        super().__init__(f"Vector({self.dtype})")

    def unify(self, context: Any, other: Any) -> Any:
        return Vector(context.unify_pairs(self.dtype, lane_type(other))) if is_value(other) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if is_value(other) else None


@register_model(Vector)
class VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


def is_value(kind: Any) -> bool:
    return isinstance(kind, Vector | types.Number | types.Boolean)


def lane_type(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Vector) else types.unliteral(kind)


def _is_signed(dtype: Any) -> bool:
    return bool(getattr(dtype, "signed", False))


def like(kinds: Any, dtype: Any) -> Any:
    """`dtype`, as a vector if any of `kinds` is one."""
    return Vector(dtype) if any(isinstance(kind, Vector) for kind in kinds) else dtype


def lane(builder: Any, value: Any, number: int) -> Any:
    return builder.extract_element(value, ir.IntType(32)(number)) if isinstance(value.type, ir.VectorType) else value


@lower_cast(types.Number, Vector)
@lower_cast(types.Boolean, Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: Vector, value: Any) -> Any:
    vector = context.get_value_type(target)(ir.Undefined)
    vector = builder.insert_element(vector, context.cast(builder, value, source, target.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), WIDTH)([0] * WIDTH))


@lower_cast(Vector, Vector)
def _convert(context: Any, builder: Any, source: Vector, target: Vector, value: Any) -> Any:
    old, new = source.dtype, target.dtype
    widens = getattr(old, "bitwidth", 1) < getattr(new, "bitwidth", 1)
    signed = _is_signed(old)
    if isinstance(new, types.Boolean):
        return compare("!=")(builder, old, value, value.type(None))
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        instruction = "fpext" if widens else "fptrunc"
    elif isinstance(old, types.Float):
        instruction = "fptosi" if new.signed else "fptoui"
    elif isinstance(new, types.Float):
        instruction = "sitofp" if signed else "uitofp"
    else:
        instruction = ("sext" if signed else "zext") if widens else "trunc"
    return getattr(builder, instruction)(value, context.get_value_type(target))


def _define(function: Any, emit: Callable[..., Any], arity: int = 2, compares: bool = False) -> None:
    """Give vectors a built-in function. `emit(builder, dtype, *operands)` writes its instructions.

    The operands are first converted to one `dtype`: that of the result, unless the function `compares` them.
    """

    @infer_global(function)
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, _: Any) -> Any:
            if not (all(map(is_value, kinds)) and any(isinstance(kind, Vector) for kind in kinds)):
                return None
            scalar = self.context.resolve_function_type(function, tuple(map(lane_type, kinds)), {})
            dtype = self.context.unify_types(*scalar.args) if compares else scalar.return_type
            if isinstance(dtype, types.Float) and emit in (_quotient, _remainder):
                return None
            if arity == 1 and isinstance(kinds[0].dtype, types.Integer) and not kinds[0].dtype.signed:
                return None  # The result would hang on the width in which it is worked out.
            return Vector(scalar.return_type)(*[Vector(dtype)] * arity)

    @lower_builtin(function, *[Vector] * arity)
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit(builder, signature.args[0].dtype, *operands)


def _instruction(for_signed: str, for_unsigned: str, for_floats: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, *operands: Any) -> Any:
        name = for_floats if isinstance(dtype, types.Float) else for_signed if _is_signed(dtype) else for_unsigned
        return getattr(builder, name)(*operands)

    return emit


def compare(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)
        return (builder.icmp_signed if _is_signed(dtype) else builder.icmp_unsigned)(symbol, a, b)

    return emit


def _divide(builder: Any, dtype: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Python's `divmod`, which rounds down. As in Numba, a division by zero or one that overflows gives zeros."""

    def each(number: int) -> Any:
        return a.type([number] * WIDTH)

    undefined = builder.icmp_signed("==", b, each(0))
    if dtype.signed:
        overflows = builder.icmp_signed("==", a, each(dtype.minval)), builder.icmp_signed("==", b, each(-1))
        undefined = builder.or_(undefined, builder.and_(*overflows))
    a, b = builder.select(undefined, each(0), a), builder.select(undefined, each(1), b)
    if not dtype.signed:
        return builder.udiv(a, b), builder.urem(a, b)
    quotient, remainder = builder.sdiv(a, b), builder.srem(a, b)  # These round towards zero.
    signs_differ = builder.icmp_signed("<", builder.xor(remainder, b), each(0))
    rounded_up = builder.and_(signs_differ, builder.icmp_signed("!=", remainder, each(0)))
    return (
        builder.select(rounded_up, builder.sub(quotient, each(1)), quotient),
        builder.select(rounded_up, builder.add(remainder, b), remainder),
    )


def _quotient(*operands: Any) -> Any:
    return _divide(*operands)[0]


def _remainder(*operands: Any) -> Any:
    return _divide(*operands)[1]


for _name, _emit in {
    "add": _instruction("add", "add", "fadd"),
    "sub": _instruction("sub", "sub", "fsub"),
    "mul": _instruction("mul", "mul", "fmul"),
    "truediv": _instruction("", "", "fdiv"),
    "floordiv": _quotient,
    "mod": _remainder,
    "and": _instruction("and_", "and_", ""),
    "or": _instruction("or_", "or_", ""),
    "xor": _instruction("xor", "xor", ""),
    "lshift": _instruction("shl", "shl", ""),
    "rshift": _instruction("ashr", "lshr", ""),
}.items():
    for _prefix in ("__", "__i"):
        _define(getattr(operator, f"{_prefix}{_name}__"), _emit)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), compare(_symbol), compares=True)
_define(operator.neg, _instruction("neg", "neg", "fneg"), arity=1)
_define(operator.invert, _instruction("not_", "not_", ""), arity=1)
