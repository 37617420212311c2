"""Morton and Hilbert keys, and the runs of sorted keys that share a prefix: the cells of coarser grids."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value

AXIS_BITS = 21


@inline
def _spread(bits: Value) -> Value:
    bits = lanes.i64(bits)
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@inline
def morton_key(x: Value, y: Value, z: Value) -> Value:
    """Interleave three cell numbers of `AXIS_BITS` bits."""
    return _spread(x) | _spread(y) << 1 | _spread(z) << 2


@inline
def hilbert_key(x: Value, y: Value, z: Value, bits: int) -> Value:
    """A cell's place on a Hilbert curve, by Skilling's method. The curve's runs are more compact than Morton's."""
    x, y, z = lanes.i32(x), lanes.i32(y), lanes.i32(z)
    for level in range(bits - 1, 0, -1):
        bit = lanes.i32(1 << level)
        x = _turn(x, x, bit)[0]
        x, y = _turn(x, y, bit)
        x, z = _turn(x, z, bit)
    key = morton_key(z, y, x)
    for step in range(6):  # From Gray code.
        key ^= key >> (1 << step)
    return key


@inline
def _turn(first: Value, other: Value, bit: Value) -> tuple[Value, Value]:
    """Invert the first axis's lower bits if the other has this bit set, and else exchange the two's."""
    below, is_set = lanes.i32(bit - 1), lanes.i32(other & bit) == bit
    inverted = lanes.where(is_set, below, lanes.i32(0))
    exchanged = lanes.i32((first ^ other) & (below ^ inverted))
    return lanes.i32(first ^ exchanged ^ inverted), lanes.i32(other ^ exchanged)


@inline
def lower_bound(values: Array, start: int, stop: int, wanted: Value) -> Value:
    """The first position in the sorted `values[start:stop]` that holds `wanted` or more; `stop` if none does."""
    position, length = lanes.i64(start), stop - start
    while length > 1:  # No branch here hangs on the values.
        half = length >> 1
        position = lanes.where(values[position + half - 1] < wanted, position + half, position)
        length -= half
    return position + lanes.i64(values[position] < wanted) if length == 1 else position


@kernel(grain=100_000)
def _flag_runs(i: int, keys: Array, shift: int, flags: Array) -> None:
    flags[i] = i == 0 or i == len(keys) or (keys[i] ^ keys[i - 1]) >> shift != 0


def find_runs(device: Device, keys: Array, level: int = 0) -> Array:
    """Where the cells begin in sorted keys, for a grid that is 2^level times coarser; and where the last ends."""
    flags = device.empty(len(keys) + 1, np.bool_)
    device.launch(_flag_runs, len(flags), keys, 3 * level, flags)
    return device.nonzero(flags)
