"""A stable radix sort for the CPU. With AVX2 it is faster than NumPy's unstable one, and all of it runs in parallel.

One pass deals the keys into buckets by their top bits. A bucket fits a core's cache, and is sorted there. Each key has
its position in its low bits meanwhile, so no two are equal.
"""

from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel

_LEAST_PIECE = 50_000  # The fewest keys that are worth a thread.
_BUCKET_BITS = 10  # There are at most 2 to this power buckets, with at least so many keys each on average.
_DIGIT_BITS = 11
_DIGITS = 1 << _DIGIT_BITS
_AT_ONCE = 4
_FEW = 24  # So many keys are sorted by insertion.
_DEPTH = 16  # Each round of counting settles eight bits or more.


class _Layout(NamedTuple):
    """A key, less `lowest`, has its bucket from bit `shift` on. The rest goes above its position's `index_bits`."""

    lowest: int
    shift: int
    index_bits: int


def sort(device: Device, keys: Array, threads: int) -> tuple[Array, Array]:
    """As `Device.sort`."""
    pieces, index_bits = min(threads, len(keys) // _LEAST_PIECE + 1), len(keys).bit_length()
    bounds = np.empty((pieces, 2), np.int64)
    device.launch(_bound_piece, pieces, keys, bounds)
    lowest, highest = int(bounds.min()), int(bounds.max())
    shift = max((highest - lowest).bit_length() - min(max(index_bits - _BUCKET_BITS, 0), _BUCKET_BITS), 0)
    if shift + index_bits > 63:  # There is no room for the positions, so the low bits are sorted first.
        order = sort(device, keys & ((1 << 63 - index_bits) - 1), threads)[1]
        order = device.take(order, sort(device, device.take(keys, order) >> 63 - index_bits, threads)[1])
        return device.take(keys, order), order
    layout, counts = _Layout(lowest, shift, index_bits), np.zeros((pieces, (highest - lowest >> shift) + 1), np.int64)
    device.launch(_count_piece, pieces, keys, layout, counts)
    ends = counts.T.cumsum().reshape(-1, pieces).T
    order = device.empty(len(keys), np.int64)
    device.launch(_deal_piece, pieces, keys, layout, np.subtract(ends, counts, order="C"), order)
    device.launch(_sort_bucket, counts.shape[1], order, keys, ends[-1].copy(), layout)
    return keys, order


@inline
def _piece(keys: Array, piece: int, pieces: int) -> tuple[int, int]:
    return piece * len(keys) // pieces, (piece + 1) * len(keys) // pieces


@kernel(grain=1)
def _bound_piece(piece: int, keys: Array, bounds: Array) -> None:
    start, stop = _piece(keys, piece, len(bounds))
    lowest = highest = keys[start] if start < stop else 0
    for i in range(start, stop):
        lowest, highest = min(lowest, keys[i]), max(highest, keys[i])
    bounds[piece, 0], bounds[piece, 1] = lowest, highest


@kernel(grain=1)
def _count_piece(piece: int, keys: Array, layout: _Layout, counts: Array) -> None:
    start, stop = _piece(keys, piece, len(counts))
    for i in range(start, stop):
        counts[piece, keys[i] - layout.lowest >> layout.shift] += 1


@kernel(grain=1)
def _deal_piece(piece: int, keys: Array, layout: _Layout, places: Array, values: Array) -> None:
    start, stop = _piece(keys, piece, len(places))
    for i in range(start, stop):
        key = keys[i] - layout.lowest
        place = places[piece, key >> layout.shift]
        values[place] = (key & (1 << layout.shift) - 1) << layout.index_bits | i
        places[piece, key >> layout.shift] = place + 1


@inline
def _bit_length(number: int) -> int:
    length = 0
    for step in range(5, -1, -1):
        length += 1 << step if number >> length >> (1 << step) else 0
    return length + 1


@inline
def _insertion_sort(values: Array, start: int, stop: int) -> None:
    for unsorted in range(start + 1, stop):
        value, place = values[unsorted], unsorted
        while place > start and value < values[place - 1]:
            values[place], place = values[place - 1], place - 1
        values[place] = value


@inline
def _deal(source: Array, target: Array, start: int, stop: int, shift: int, mask: int, counts: Array) -> None:
    """Copy in the order of one digit, given how many values have each.

    In a virtual machine, a load often waits until the places of all earlier stores are known. So loads go in batches.
    """
    place = start
    for digit in range(mask + 1):
        counts[digit], place = place, place + counts[digit]
    values, places = lanes.shared(_AT_ONCE, np.int64), lanes.shared(_AT_ONCE, np.int64)
    whole = stop - (stop - start) % _AT_ONCE
    for i in range(start, whole, _AT_ONCE):
        for n in range(_AT_ONCE):
            values[n] = source[i + n]
        for n in range(_AT_ONCE):
            places[n] = counts[values[n] >> shift & mask]
            counts[values[n] >> shift & mask] = places[n] + 1
        for n in range(_AT_ONCE):
            target[places[n]] = values[n]
    for i in range(whole, stop):
        value = source[i]
        place = counts[value >> shift & mask]
        target[place], counts[value >> shift & mask] = value, place + 1


@inline
def _sort_leading(values: Array, scratch: Array, start: int, stop: int, index_bits: int) -> int:
    """Sort by the first two digits in which the values differ. They are then in order from the bit that it gives."""
    differing = 0
    for i in range(start, stop):
        differing |= values[i] ^ values[start]
    top = _bit_length(differing)
    bits = min(_bit_length(stop - start) - 1, _DIGIT_BITS, top - index_bits + 1 >> 1)
    shift, mask = max(top - 2 * bits, index_bits), (1 << bits) - 1
    lower, upper = lanes.shared(_DIGITS, np.uint32), lanes.shared(_DIGITS, np.uint32)
    for digit in range(mask + 1):
        lower[digit] = upper[digit] = 0
    for i in range(start, stop):
        digits = values[i] >> shift
        lower[digits & mask] += 1
        upper[digits >> bits & mask] += 1
    _deal(values, scratch, start, stop, shift, mask, lower)
    _deal(scratch, values, start, stop, shift + bits, mask, upper)
    return shift


@kernel(grain=32)
def _sort_bucket(bucket: int, values: Array, keys: Array, ends: Array, layout: _Layout) -> None:
    """Wherever two values are out of order, sort all those that share the leading bits which are in order there.

    Then part each value into its key and its position, which takes its place.
    """
    start, stop = ends[bucket - 1] if bucket else 0, ends[bucket]
    stops, shifts = lanes.shared(_DEPTH, np.int64), lanes.shared(_DEPTH, np.int64)
    stops[0], shifts[0], depth, i = stop, 63, 0, start + 1
    while i < stop:
        if values[i - 1] < values[i]:
            i += 1
            continue
        while i >= stops[depth]:
            depth -= 1
        shift, first, end = shifts[depth], i - 1 if depth else start, i + 1 if depth else stop
        while first > start and values[first - 1] >> shift == values[i] >> shift:
            first -= 1
        while end < stop and values[end] >> shift == values[i] >> shift:
            end += 1
        if end - first <= _FEW:
            _insertion_sort(values, first, end)
            i = end
        else:
            depth, i = depth + 1, first + 1
            stops[depth], shifts[depth] = end, _sort_leading(values, keys, first, end, layout.index_bits)
    lowest = layout.lowest + (bucket << layout.shift)
    for i in range(start, stop):
        keys[i], values[i] = lowest + (values[i] >> layout.index_bits), values[i] & (1 << layout.index_bits) - 1
