"""Find the samples that equal an earlier one in position, normal and unrounded colour, which mmetric drops.

Two such samples come from faces with the same normal, and few faces have one in common. So the faces' normals are
counted in a table by their hashes, and only the samples of those that share a place in it are sorted and compared.
"""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, plus, row
from gauge3d.surface.paint import ZERO

_MIXER = 0x1F3D5B79


class Hits(NamedTuple):
    """Where the grid's lines meet a surface. All are (n, 3) float32."""

    points: Array
    normals: Array
    values: Array  # the paint's, and then the colours that come of them; no rows without colour


def room_to_count_normals(device: Device, faces: int) -> Array:
    return device.zeros(min(8 << faces.bit_length(), 1 << 22), np.int64)


def without_repeats(device: Device, hits: Hits, normal_counts: Array) -> Array | None:
    """The numbers of the samples to keep, or None for all."""
    flags = device.empty(len(hits.points), np.bool_)
    device.launch(_flag_suspects, device.packets(len(flags)), hits.normals, normal_counts, flags)
    suspects = device.nonzero(flags)
    if len(suspects) == 0:
        return None
    keys, flags[...] = device.empty(len(suspects), np.int64), True
    device.launch(_hash_suspects, len(keys), hits, suspects, keys)
    keys, order = device.sort(keys)
    device.launch(_flag_fresh, len(keys), hits, keys, device.take(suspects, order), flags)
    return None if flags.all() else device.nonzero(flags)


@inline
def _hash(values: Vec) -> Value:
    """32 bits, the same for 0 and -0."""
    key = lanes.bits_of_f32(values[0]) & 0
    for axis in range(3):
        key = (key ^ lanes.bits_of_f32(values[axis] + ZERO) & 0xFFFFFFFF) * _MIXER
        key = (key ^ key >> 29) & 0xFFFFFFFF
    return key


@inline
def count_normal(counts: Array, normal: Vec) -> None:
    lanes.atomic_add(counts, _hash(normal) & len(counts) - 1, 1)


@kernel(grain=4096)
def _flag_suspects(packet: int, normals: Array, counts: Array, flags: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(flags) - 1)
    flags[i] = counts[_hash(row(normals, i)) & len(counts) - 1] > 1


@kernel(grain=16384)
def _hash_suspects(place: int, hits: Hits, suspects: Array, keys: Array) -> None:
    i = suspects[place]
    keys[place] = _hash(plus(row(hits.points, i), row(hits.values if len(hits.values) else hits.normals, i)))


@inline
def _same(array: Array, i: int, j: int) -> bool:
    return len(array) == 0 or (array[i, 0] == array[j, 0] and array[i, 1] == array[j, 1] and array[i, 2] == array[j, 2])


@kernel(grain=32768)
def _flag_fresh(place: int, hits: Hits, keys: Array, order: Array, fresh: Array) -> None:
    i, before = order[place], place - 1
    while before >= 0 and keys[before] == keys[place]:
        j = order[before]
        if _same(hits.points, i, j) and _same(hits.normals, i, j) and _same(hits.values, i, j):
            fresh[i] = False
            return
        before -= 1
