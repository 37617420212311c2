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

from gauge3d.compute.machine_code import WIDTH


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
    signed = getattr(old, "signed", False)
    if isinstance(old, types.Float):
        instruction = ("fpext" if widens else "fptrunc") if isinstance(new, types.Float) else "fptosi"
    elif isinstance(new, types.Float):
        instruction = "sitofp" if signed else "uitofp"
    else:
        instruction = ("sext" if signed else "zext") if widens else "trunc"
    return getattr(builder, instruction)(value, context.get_value_type(target))


def _define(function: Any, emit: Callable[..., Any], arity: int = 2) -> None:
    """Give vectors a built-in function. `emit(builder, is_float, *operands)` writes its instructions."""

    @infer_global(function)
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, _: Any) -> Any:
            if not (all(map(is_value, kinds)) and any(isinstance(kind, Vector) for kind in kinds)):
                return None
            scalar = self.context.resolve_function_type(function, tuple(map(lane_type, kinds)), {})
            return Vector(scalar.return_type)(*[Vector(self.context.unify_types(*scalar.args))] * arity)

    @lower_builtin(function, *[Vector] * arity)
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit(builder, isinstance(signature.args[0].dtype, types.Float), *operands)


def _instruction(for_integers: str, for_floats: str) -> Callable[..., Any]:
    return lambda builder, is_float, *operands: getattr(builder, for_floats if is_float else for_integers)(*operands)


def compare(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        if not is_float:
            return builder.icmp_signed(symbol, a, b)
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)

    return emit


for _name, _for_integers, _for_floats in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "", "fdiv"),
    ("floordiv", "udiv", ""),  # These two are for integers that are not negative.
    ("mod", "urem", ""),
    ("and", "and_", ""),
    ("or", "or_", ""),
    ("xor", "xor", ""),
    ("lshift", "shl", ""),
    ("rshift", "ashr", ""),
):
    for _prefix in ("__", "__i"):
        _define(getattr(operator, f"{_prefix}{_name}__"), _instruction(_for_integers, _for_floats))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), compare(_symbol))
_define(operator.neg, _instruction("neg", "fneg"), arity=1)
