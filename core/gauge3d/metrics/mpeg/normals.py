"""Normals for D2: the reference's own, or estimated; and from them, the distorted cloud's."""

import math
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.elementary import ahead
from gauge3d.compute.math.vec3 import plus, row, times
from gauge3d.errors import InputError
from gauge3d.metrics.mpeg.conditions import Duplicates
from gauge3d.metrics.mpeg.merging import Merged, merge
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.ties import Ties, find_ties

# How far, as a share of the box, a normals file's positions may be from the reference's: text keeps about 6 digits.
_SAME_PLACE = 1e-4


class Normals(NamedTuple):
    vectors: Array  # (n, 3) float32, for the merged reference; NaN where there is none
    signed: bool  # false if each vector's sign is arbitrary
    scale: float  # vectors are summed as whole multiples of 1 / scale, so that the order cannot matter


def _largest(normals: Array) -> float:
    """The largest finite magnitude."""
    largest = float(max(-normals.min(), normals.max()))
    if math.isfinite(largest):
        return largest
    finite = normals[abs(normals) < math.inf]
    return _largest(finite) if len(finite) else 0.0


def given_normals(carrier: Subject, reference: Subject, merged: Merged, narrow: bool, mean: bool = False) -> Normals:
    """The normals of `carrier`, which is the reference or a cloud with its positions in any order.

    With `mean`, the reference's own are averaged where its points were merged.
    """
    device, sources = reference.device, merged.sources
    if carrier is not reference and not np.array_equal(carrier.cloud.points, reference.cloud.points):
        other = merge(carrier, narrow, Duplicates.FIRST)
        nearest = find_ties(device, merged.points, other.index, most=1).members[0]
        gap = float(abs(other.points[nearest] - merged.points).max())
        if gap > _SAME_PLACE * reference.cloud.longest_side:
            raise InputError(f"the normals file is of another cloud: some point is {gap:.6g} or more from all of its")
        sources = other.sources[nearest]
    vectors = device.empty((len(sources), 3), np.float32)
    runs = merged.attributes.weights
    if mean and carrier is reference and len(runs):
        sources = reference.indexed(rounded=narrow).order
    else:
        runs = runs[:0]
    device.launch(_gather_normals, len(vectors), carrier.normals, sources, runs, vectors)
    return Normals(vectors, carrier.kind != "mesh", 2.0 ** (34 - math.frexp(_largest(vectors))[1]))


@kernel(grain=32768)
def _gather_normals(i: int, values: Array, sources: Array, runs: Array, vectors: Array) -> None:
    """The mean over each run of `sources`; with no runs, each value by itself."""
    start, stop = (runs[i], runs[i + 1]) if len(runs) else (i, i + 1)
    lanes.prefetch(values, sources[ahead(start, len(sources))])
    x, y, z = row(values, sources[start])
    if stop - start > 1:
        for position in range(start + 1, stop):
            x, y, z = plus((x, y, z), row(values, sources[position]))
        x, y, z = times((x, y, z), lanes.f32(1 / (stop - start)))
    spoiled = (x - x) + (y - y) + (z - z)  # NaN unless all three are finite.
    vectors[i, 0], vectors[i, 1], vectors[i, 2] = x + spoiled, y + spoiled, z + spoiled


def estimated_normals(merged: Merged) -> Normals:
    return Normals(merged.indexed.normals(), False, 2.0**34)


def transfer_normals(device: Device, normals: Normals, forward: Ties, backward: Ties, average: bool) -> Array:
    """Each distorted point's normal: the mean over the reference points whose nearest it is, or else over its own."""
    count = len(backward.counts)
    sums, vectors = device.zeros(4 * count, np.int64), device.empty((count, 3), np.float32)
    device.launch(_hand_over, len(forward.counts), normals, forward, backward, average, sums)
    device.launch(_average, count, normals, backward, average, sums, vectors)
    return vectors


@inline
def _signed_scale(normals: Normals, source: int, backward: Ties, target: int) -> float:
    """Turns a vector of arbitrary sign to the side of the normal that is nearest to the target, lest they cancel."""
    if normals.signed:
        return normals.scale
    vectors, guide = normals.vectors, backward.members[0, target]
    product = lanes.f32(0)
    for axis in range(3):
        product += vectors[source, axis] * vectors[guide, axis]
    return -normals.scale if product < 0 else normals.scale


@kernel(grain=8192)
def _hand_over(source: int, normals: Normals, forward: Ties, backward: Ties, average: bool, sums: Array) -> None:
    lanes.prefetch(sums, 4 * lanes.i64(forward.members[0, ahead(source, len(forward.exact))]))
    if normals.vectors[source, 0] != normals.vectors[source, 0]:
        return
    for rank in range(lanes.i64(forward.exact[source]) if average else 1):
        target = lanes.i64(forward.members[rank, source])
        scale = _signed_scale(normals, source, backward, target)
        for axis in range(3):
            lanes.atomic_add(sums, 4 * target + axis, lanes.i64(lanes.f64(normals.vectors[source, axis]) * scale))
        lanes.atomic_add(sums, 4 * target + 3, 1)


@kernel(grain=16384)
def _average(target: int, normals: Normals, backward: Ties, average: bool, sums: Array, vectors: Array) -> None:
    count = sums[4 * target + 3]
    x, y, z = lanes.f64(sums[4 * target]), lanes.f64(sums[4 * target + 1]), lanes.f64(sums[4 * target + 2])
    if count == 0:
        for rank in range(lanes.i64(backward.exact[target]) if average else 1):
            source = backward.members[rank, target]
            if normals.vectors[source, 0] == normals.vectors[source, 0]:
                scale = _signed_scale(normals, source, backward, target)
                x += lanes.f64(normals.vectors[source, 0]) * scale
                y += lanes.f64(normals.vectors[source, 1]) * scale
                z += lanes.f64(normals.vectors[source, 2]) * scale
                count += 1
    divisor = normals.scale * count if count else np.nan
    vectors[target, 0], vectors[target, 1], vectors[target, 2] = x / divisor, y / divisor, z / divisor
