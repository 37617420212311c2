"""Morton keys, and the runs of sorted keys that share a prefix: the cells of coarser grids."""

import numpy as np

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
def lower_bound(values: Array, start: int, stop: int, wanted: int) -> int:
    """The first position in the sorted `values[start:stop]` that holds `wanted` or more; `stop` if none does."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start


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
