"""Lexical order: by x, then y, then z."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import ahead
from gauge3d.compute.math.vec3 import Vec, row
from gauge3d.geometry.base import Box


@inline
def precedes(a: Vec, b: Vec) -> Value:
    return (a[0] < b[0]) | ((a[0] == b[0]) & ((a[1] < b[1]) | ((a[1] == b[1]) & (a[2] < b[2]))))


def lexical_order(device: Device, points: Array, box: Box) -> Array:
    """The numbers of some float64 points in lexical order. They lie in `box`, and no coordinate is -0."""
    count = len(points)
    keys, bits = device.empty(count, np.int64), (63 - count.bit_length()) // 3
    # One sort of the numbers of grid cells is enough for points on a lattice, as most decodes are.
    scale = 2.0**bits / max(box.longest_side, 1e-300)
    device.launch(_key_cells, count, points, tuple(box.low.tolist()), scale, bits, keys)
    order, disordered = device.sort(keys)[1], device.zeros(1, np.bool_)
    device.launch(_find_disorder, count - 1, points, order, disordered)
    if device.download(disordered)[0]:
        for digit in range(6):
            keys = device.empty(count, np.int64)
            device.launch(_key_digits, count, points, order, digit, keys)
            if int(keys.min()) < int(keys.max()):
                order = device.take(order, device.sort(keys)[1])
    return order


@kernel(grain=32768)
def _key_cells(i: int, points: Array, low: tuple[float, ...], scale: float, bits: int, keys: Array) -> None:
    key = 0
    for axis in range(3):
        key = key << bits | min(max(lanes.i64((points[i, axis] - low[axis]) * scale), 0), (1 << bits) - 1)
    keys[i] = key


@kernel(grain=32768)
def _find_disorder(i: int, points: Array, order: Array, found: Array) -> None:
    lanes.prefetch(points, order[ahead(i, len(order))])
    if precedes(row(points, order[i + 1]), row(points, order[i])) and not found[0]:
        found[0] = True


@kernel(grain=32768)
def _key_digits(i: int, points: Array, order: Array, digit: int, keys: Array) -> None:
    """One of six keys, from the least significant. A coordinate has two: the bits that float32 lacks, and the rest."""
    lanes.prefetch(points, order[ahead(i, len(order))])
    bits = lanes.bits_of_f64(points[order[i], 2 - (digit >> 1)])
    rising = bits if bits >= 0 else -(bits & 0x7FFFFFFFFFFFFFFF)
    keys[i] = (rising >> 29) + (1 << 34) if digit & 1 else rising & (1 << 29) - 1
