"""Vectors in space for kernels: tuples of three values."""

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.lanes import Value

Vec = tuple[Value, Value, Value]


@inline
def row(array: Array, i: Value) -> Vec:
    return array[i, 0], array[i, 1], array[i, 2]


@inline
def set_row(array: Array, i: Value, a: Vec) -> None:
    array[i, 0], array[i, 1], array[i, 2] = a


@inline
def widened(a: Vec) -> Vec:
    return lanes.f64(a[0]), lanes.f64(a[1]), lanes.f64(a[2])


@inline
def plus(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vec, factor: Value) -> Vec:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def dot(a: Vec, b: Vec) -> Value:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def length(a: Vec) -> Value:
    return lanes.sqrt(dot(a, a))


@inline
def unit(a: Vec) -> Vec:
    """The direction of a vector; for the zero vector, zero."""
    return times(a, 1.0 / lanes.maximum(length(a), 1e-300))


@inline
def pick(mask: Value, a: Vec, b: Vec) -> Vec:
    return lanes.where(mask, a[0], b[0]), lanes.where(mask, a[1], b[1]), lanes.where(mask, a[2], b[2])
