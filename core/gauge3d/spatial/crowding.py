"""Order the points that share a cell of the index's grid, along a Morton curve over the bits of their coordinates.

That curve has no limit of range or resolution, so the tree stays usable however many share a cell. `crowded` lists
the positions of those points among the sorted ones.
"""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, row, set_row
from gauge3d.spatial.curves import morton_key

_FLOAT32_BITS = 35  # The leading bits of a float64 that can differ between two float32 numbers.
_FEW = 16  # A cell with up to so many points is sorted by insertion.
_SIGN = -(2**63)


@inline
def differ(points: Array, i: int, j: int) -> Value:
    return (points[i, 0] != points[j, 0]) | (points[i, 1] != points[j, 1]) | (points[i, 2] != points[j, 2])


def differ_within_cells(device: Device, points: Array, keys: Array, crowded: Array) -> bool:
    found = device.zeros(1, np.bool_)
    device.launch(_find_difference, len(crowded), points, keys, crowded, found)
    return bool(device.download(found)[0])


@kernel(grain=65536)
def _find_difference(item: int, points: Array, keys: Array, crowded: Array, found: Array) -> None:
    i = crowded[item]
    if not found[0] and i > 0 and keys[i] == keys[i - 1] and differ(points, i, i - 1):
        found[0] = True


def sort_within_cells(
    device: Device, points: Array, order: Array, keys: Array, crowded: Array, bits: int, narrow: bool
) -> None:
    """Stably, in `points` and `order`. `bits` of each coordinate are sorted at a time."""
    remaining = device.empty(len(crowded), np.bool_)
    device.launch(_sort_few, len(crowded), points, order, keys, crowded, remaining)
    moved = crowded = device.take(crowded, device.nonzero(remaining))
    if len(crowded) == 0:
        return
    for shift in range(64 - _FLOAT32_BITS if narrow else 0, 64, bits):
        digits = device.empty(len(moved), np.int64)
        device.launch(_key_bits, device.packets(len(moved)), points, moved, shift, (1 << bits) - 1, digits)
        moved = device.take(moved, device.sort(digits)[1])
    moved = device.take(moved, device.sort(device.take(keys, moved))[1])
    points[crowded], order[crowded] = device.take(points, moved), device.take(order, moved)


@inline
def _is_below(a: int, b: int) -> Value:
    """As numbers without a sign."""
    return a ^ _SIGN < b ^ _SIGN


@inline
def _comes_before(one: Vec, other: Vec) -> Value:
    """The axis whose bits differ first decides; of several, the last."""
    a, b = lanes.bits_of_f64(one[0]), lanes.bits_of_f64(other[0])
    for axis in range(1, 3):
        c, d = lanes.bits_of_f64(one[axis]), lanes.bits_of_f64(other[axis])
        if not (_is_below(c ^ d, a ^ b) and _is_below(c ^ d, a ^ b ^ c ^ d)):
            a, b = c, d
    return _is_below(a, b)


@kernel(grain=8192)
def _sort_few(item: int, points: Array, order: Array, keys: Array, crowded: Array, remaining: Array) -> None:
    """The first point of a cell with few sorts them all. The points of other cells remain."""
    i = crowded[item]
    start, stop = i, i + 1
    while start > 0 and stop - start <= _FEW and keys[start - 1] == keys[i]:
        start -= 1
    while stop < len(keys) and stop - start <= _FEW and keys[stop] == keys[i]:
        stop += 1
    remaining[item] = stop - start > _FEW
    if i > start or remaining[item]:
        return
    for unsorted in range(start + 1, stop):
        point, source, place = row(points, unsorted), order[unsorted], unsorted
        while place > start and _comes_before(point, row(points, place - 1)):
            set_row(points, place, row(points, place - 1))
            order[place], place = order[place - 1], place - 1
        set_row(points, place, point)
        order[place] = source


@inline
def _digit(coordinate: Value, shift: int, mask: int) -> Value:
    return lanes.bits_of_f64(coordinate) >> shift & mask


@kernel(grain=4096)
def _key_bits(packet: int, points: Array, chosen: Array, shift: int, mask: int, digits: Array) -> None:
    item = lanes.minimum(lanes.ids(packet), len(chosen) - 1)
    i = chosen[item]
    x, y, z = _digit(points[i, 0], shift, mask), _digit(points[i, 1], shift, mask), _digit(points[i, 2], shift, mask)
    digits[item] = morton_key(x, y, z)
