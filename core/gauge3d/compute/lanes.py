"""The primitives of kernels that work on a packet of items at once.

A packet is one item on a GPU thread and a SIMD register's worth on a CPU core. Kernels are written as if for one
item: `ids` gives its number, and whatever derives from that holds one value per lane. Arithmetic, comparisons and
array indexing work on such values as usual. Control flow is shared by the packet, so a kernel chooses with `where`,
and branches only on `some`, in such a way that the extra work leaves the other lanes as they were.

These definitions are the one-lane versions, which CUDA compiles. `backends.cpu.simd` has the CPU's.
"""

import math
from typing import Any

import numpy as np

# One number or truth value for each lane.
Value = Any

WIDTH = 1


def ids(packet: int) -> Value:
    """The numbers of the items in a packet. In the last packet they may run past the last item."""
    return packet


def local(size: int, dtype: type) -> Any:
    """An uninitialised array of `size` values, private to the packet. `size` is a constant."""
    return np.empty(size, dtype)


def roomy(size: int, dtype: type) -> Any:
    """Like `local`, for a kernel's one large array, of up to 12 kB.

    A GPU keeps it in fast shared memory, which leaves room for only a few threads at a time.
    """
    return np.empty(size, dtype)


def shared(size: int, dtype: type) -> Any:
    """Like `local`, for plain numbers that all the lanes of the packet share."""
    return np.empty(size, dtype)


def first(value: Value) -> Any:
    """The value in the first lane."""
    return value


def some(mask: Value) -> Any:
    """Whether any lane is true."""
    return mask


def bits(mask: Value) -> int:
    """A number with a bit set for each true lane."""
    return 1 if mask else 0


def of_lane(value: Value, lane: int) -> Any:
    """The value in that lane."""
    return value


def least(value: Value) -> Value:
    """The least of all the lanes' values, in every lane."""
    return value


def greatest(value: Value) -> Value:
    return value


def total(value: Value) -> int:
    """The sum of all the lanes' integers."""
    return value  # type: ignore[no-any-return]


def consecutive(array: Any, index: tuple[int, ...] | int) -> Value:
    """The element at `index` in the first lane, and those that follow it in the others.

    The index is a tuple, but for an array from `shared`, where it is a number.
    """
    return array[index]


def prefetch(array: Any, row: int) -> None:
    """Say that this row will soon be read, if there is one. A GPU hides such waits by running other threads."""


def companions() -> int:
    """Names the packets that run in step with this one: on a GPU, the threads of its warp."""
    return 0


def wait_for(companions: int) -> None:
    """Wait until those packets have all come here."""


def where(mask: Value, chosen: Value, otherwise: Value) -> Value:
    return chosen if mask else otherwise


def minimum(a: Value, b: Value) -> Value:
    return a if a < b else b


def maximum(a: Value, b: Value) -> Value:
    return a if a > b else b


def in_order(a: Value, b: Value) -> tuple[Value, Value]:
    """The lesser and the greater of two int64 that are the bits of positive, normal float64 numbers.

    AVX2 has no minimum of int64, so a CPU orders them as those numbers.
    """
    return (a, b) if a < b else (b, a)


def sqrt(value: Value) -> Value:
    return np.float64(math.sqrt(value))


def floor(value: Value) -> Value:
    """For a float32 of up to 2^22 in size, which adding this constant rounds to a whole number."""
    nearest = (value + np.float32(1.5 * 2**23)) - np.float32(1.5 * 2**23)
    return nearest - np.float32(1) if nearest > value else nearest


def lowest_bit(number: Value) -> Value:
    """The position of the lowest set bit in a positive int64."""
    return np.int64(np.float32(number & -number).view(np.int32) >> 23) - 127


def f32(value: Value) -> Value:
    return np.float32(value)


def f64(value: Value) -> Value:
    return np.float64(value)


def i64(value: Value) -> Value:
    """Rounds towards zero."""
    return np.int64(value)


def i32(value: Value) -> Value:
    """Rounds towards zero. AVX2 converts between floats and int32 a register at a time, but int64 one by one.

    Arithmetic on it gives int64, unless the result is converted again.
    """
    return np.int32(value)


def bits_of_f32(value: Value) -> Value:
    """The bit pattern, as int64. For numbers that are not negative, it sorts as they do."""
    return np.int64(np.float32(value).view(np.int32))


def bits_of_f64(value: Value) -> Value:
    return np.float64(value).view(np.int64)


def f32_of_bits(bits: Value) -> Value:
    return np.int32(bits).view(np.float32)


def f64_of_bits(bits: Value) -> Value:
    return np.int64(bits).view(np.float64)


def atomic_add(array: Any, index: int, amount: int) -> None:
    """Add a plain number to an element of an int64 vector. Integers give the same sum in any order."""
    array[index] += amount
