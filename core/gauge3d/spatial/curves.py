"""Morton and Hilbert keys, and the runs of sorted keys that share a prefix: the cells of coarser grids."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value

AXIS_BITS = 21


@inline
def _spread(bits: Value) -> Value:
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
    for level in range(bits - 1, 0, -1):
        below = (1 << level) - 1
        x ^= -(x >> level & 1) & below
        x, y = _turn(x, y, level, below)
        x, z = _turn(x, z, level, below)
    key = morton_key(z, y, x)
    for step in range(6):  # From Gray code.
        key ^= key >> (1 << step)
    return key


@inline
def _turn(first: Value, other: Value, level: int, below: int) -> tuple[Value, Value]:
    """Invert the first axis's lower bits if the other's bit at this level is set, and else exchange the two's."""
    is_set = -(other >> level & 1)
    exchanged = (first ^ other) & below & (is_set ^ -1)
    return first ^ exchanged ^ (is_set & below), other ^ exchanged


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
def _flag_runs(i: int, keys: Array, levels: tuple[int, ...], flags: Array) -> None:
    changed = keys[i] ^ keys[max(i - 1, 0)]
    for layer in range(len(levels)):
        flags[layer * len(keys) + i] = i == 0 or changed >> 3 * levels[layer] != 0
    if i == 0:
        flags[len(flags) - 1] = True


def find_runs(device: Device, keys: Array, levels: tuple[int, ...]) -> Array:
    """Where the cells begin in sorted keys, for grids that are 2^level times coarser.

    A position in the grid `levels[layer]` is given as `layer * len(keys) + position`. A last entry marks the end, so
    cell `c` always spans `runs[c]` to `runs[c + 1]`.
    """
    flags = device.empty(len(levels) * len(keys) + 1, np.bool_)
    device.launch(_flag_runs, len(keys), keys, levels, flags)
    return device.nonzero(flags)
