"""MSLCE (Limper, Kuijper and Fellner): the entropy of the mean curvature within five geodesic distances."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import clear, log2
from gauge3d.spatial.balls import mean_within
from gauge3d.spatial.ties import nearest_points
from gauge3d.surface.saliency.basis import Basis, Floats, Graph, unit_range

_BINS = 256
_WORD = 32  # Bits: of the bins that are in use, and of the links that lead anywhere.
_WORDS = _BINS // _WORD
_LEVELS = 5
_WIDEST = 0.02  # The share of the surface in the largest window.
# A wide window's entropy varies slowly, so it is taken at vertices so spaced that about this many lie in each window.
_SOURCES_PER_WINDOW = 32
_UNEVEN = 4  # Windows that hold this many times their share of the vertices, as on an object on a floor, are counted.


class _Scratch(NamedTuple):
    """A row for each search that runs at one time. Between searches, distances are infinite and none is waiting."""

    distances: Array  # (searches, vertices, lanes): a packet of sources shares one search
    waiting: Array
    queue: Array
    reached: Array


def curvature_entropy(device: Device, basis: Basis) -> Floats:
    count, shape = len(basis.points), (min(device.searches, len(basis.points)), len(basis.points) + 1)
    bins = (unit_range(basis.curvature) * (_BINS - 1)).astype(np.int64)
    # As whole numbers, the areas have the same sums in any order.
    areas = np.rint(np.ldexp(basis.areas, 52 - math.frexp(basis.areas.sum())[1]))
    starts, neighbors, lengths = basis.graph
    graph = Graph(
        device.upload(starts), device.upload(neighbors.astype(np.int32)), device.upload(lengths.astype(np.float32))
    )
    vertices = graph, device.upload(bins), device.upload(areas)
    lists = device.zeros(shape, np.uint8), device.empty(shape, np.int32), device.empty(shape, np.int32)
    scratch = _Scratch(device.empty((*shape, device.width), np.float32), *lists)
    scratch.distances[...] = np.inf
    total = np.zeros(count)
    for stride, windows in groupby(_windows(device, basis), lambda window: window[0]):
        radii = np.array([radius for _, radius in windows], np.float32)
        table = device.empty(-(-count // stride), np.float64)
        device.launch(_entropies, shape[0], *vertices, device.upload(radii), stride, scratch, table)
        entropies = device.download(table)
        if stride > 1:
            entropies = entropies[nearest_points(device, basis.tree.forest.points, basis.points[::stride].copy())]
        total += entropies
    return total


def _windows(device: Device, basis: Basis) -> Iterator[tuple[int, float]]:
    """For each level, the step from one source to the next, and the radius."""
    for level in range(_LEVELS):
        share = _WIDEST / 4**level
        radius, even = float(np.sqrt(share * basis.areas.sum() / np.pi)), share * len(basis.points)
        found = mean_within(device, basis.tree.forest.points, radius)
        inside = found if found > _UNEVEN * max(even, _SOURCES_PER_WINDOW) else even
        yield max(int(inside / _SOURCES_PER_WINDOW), 1), radius


@inline
def _distance(scratch: _Scratch, slot: int, vertex: int) -> Value:
    return lanes.consecutive(scratch.distances, (slot, lanes.i64(vertex), 0))


@inline
def _relax(graph: Graph, scratch: _Scratch, slot: int, link: int, own: Value, radius: float) -> tuple[Value, Value]:
    """The distance to a link's end, from `own` at its start; and whether that is the shortest so far, and in reach."""
    distance = own + graph.lengths[link]
    return distance, (distance <= radius) & (distance < _distance(scratch, slot, graph.neighbors[link]))


@inline
def _spread(graph: Graph, sources: Value, radius: float, scratch: _Scratch, slot: int) -> int:
    """List the vertices within `radius` of some lane's source along edges, by relaxing them in turn.

    Gives their number. Which links lead anywhere cannot be predicted, so they are all tested before any is followed.
    """
    distances, waiting, queue, reached = scratch
    size, head, count = queue.shape[1], 0, 0
    for lane in range(lanes.WIDTH):
        source = lanes.of_lane(sources, lane)
        distances[slot, source, lane], queue[slot, count], reached[slot, count] = 0.0, source, source
        count, waiting[slot, source] = count + 1 - lanes.i64(waiting[slot, source]), 1
    tail = count
    while head != tail:
        vertex = queue[slot, head]
        head, waiting[slot, vertex], own = head + 1 if head + 1 < size else 0, 0, _distance(scratch, slot, vertex)
        first, stop = graph.starts[vertex], graph.starts[vertex + 1]
        while first < stop:
            leading = 0
            for bit in range(min(stop - first, _WORD)):
                leading |= lanes.i64(lanes.some(_relax(graph, scratch, slot, first + bit, own, radius)[1])) << bit
            while leading:
                link, leading = first + lanes.lowest_bit(leading), leading & leading - 1
                other, (distance, is_nearer) = graph.neighbors[link], _relax(graph, scratch, slot, link, own, radius)
                before, waits = _distance(scratch, slot, other), lanes.i64(waiting[slot, other])
                distances[slot, other, lanes.ids(0)], waiting[slot, other] = lanes.where(is_nearer, distance, before), 1
                reached[slot, count], queue[slot, tail] = other, other
                count, tail = count + 1 - lanes.i64(lanes.some(before < lanes.f32(np.inf))), tail + 1 - waits
                tail = tail if tail < size else 0
            first += _WORD
    return count


@inline
def _entropy(histogram: Array, used: Array, total: Value) -> Value:
    """Of the bins that have a bit in `used`. Empties both."""
    entropy, scale = 0.0 * total, 1 / lanes.maximum(total, 1.0)
    for word in range(_WORDS):
        bits, used[word] = used[word], 0
        while bits:
            place, bits = word * _WORD + lanes.lowest_bit(bits), bits & bits - 1
            share, histogram[place] = histogram[place] * scale, 0.0
            entropy -= share * log2(lanes.maximum(share, 1e-300))
    return entropy


@kernel(grain=1)
def _entropies(
    slot: int, graph: Graph, bins: Array, areas: Array, radii: Array, stride: int, scratch: _Scratch, table: Array
) -> None:
    """The sum of the entropies within some falling `radii`, which share one search."""
    histogram, used, slots = lanes.local(_BINS, np.float64), lanes.shared(_WORDS, np.int64), len(scratch.queue)
    clear(histogram, _BINS)
    for word in range(_WORDS):
        used[word] = 0
    packets = (len(table) + lanes.WIDTH - 1) // lanes.WIDTH
    for packet in range(slot * packets // slots, (slot + 1) * packets // slots):
        item = lanes.minimum(lanes.ids(packet), len(table) - 1)
        count, entropy = _spread(graph, item * stride, radii[0], scratch, slot), lanes.f64(0)
        for level in range(len(radii)):
            kept, total = 0, lanes.f64(0)
            narrower = radii[level + 1] if level + 1 < len(radii) else lanes.f32(-1)
            for position in range(count):
                vertex = scratch.reached[slot, position]
                distance, place = _distance(scratch, slot, vertex), bins[vertex]
                area = lanes.where(distance < lanes.f32(np.inf), areas[vertex], 0.0)
                histogram[place], total = histogram[place] + area, total + area
                used[place // _WORD] |= 1 << place % _WORD
                stays = distance <= narrower
                scratch.distances[slot, vertex, lanes.ids(0)] = lanes.where(stays, distance, lanes.f32(np.inf))
                scratch.reached[slot, kept], kept = vertex, kept + lanes.i64(lanes.some(stays))
            count, entropy = kept, entropy + _entropy(histogram, used, total)
        table[item] = entropy
