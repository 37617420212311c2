"""Sums over all the points within a radius, a batch of points at a time, and an estimate of how many those are.

Listing a batch before working on it leaves that work with no branch to mispredict.
"""

import logging
import time
from typing import Any

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, Kernel, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.vec3 import Vec, dot, minus, row
from gauge3d.spatial.forest import LEAF, Forest
from gauge3d.spatial.walk import Walk, next_in_order

BATCH = 200
_CENTRES, _SAMPLES = 256, 4096  # For an estimate of the points in a ball.
_MANY_PAIRS, _STEPS, _SECONDS_BETWEEN_REPORTS = 4e9, 50, 5


@inline
def next_batch(
    forest: Forest, centre: Vec, reach: Value, walk: Walk, listed: Array, squares: Array
) -> tuple[int, bool, Walk]:
    """Go on with a `walk_in_order`, listing the points that are under a squared distance of `reach` in some lane.

    `listed` is `lanes.shared(BATCH, np.int32)`. `squares` is `lanes.local(BATCH, np.float64)`, and takes their squared
    distances. Gives their number, whether the walk goes on, and the walk.
    """
    count, goes_on = 0, True
    # A GPU has few registers and little cache for each thread, so there a batch ends with its first leaf.
    while goes_on and count <= (BATCH - LEAF if lanes.WIDTH > 1 else 0):
        start, stop, walk = next_in_order(forest, centre, reach, walk)
        for j in range(start, stop):
            offset = minus(row(forest.points, j), centre)
            listed[count], squares[count] = j, dot(offset, offset)
            count += lanes.i64(lanes.some(dot(offset, offset) < reach))
        goes_on = start < stop
    return count, goes_on, walk


def mean_within(device: Device, points: Array, radius: float) -> float:
    """About how many of some sorted points lie within `radius` of each."""
    counts, samples = device.empty(min(len(points), _CENTRES), np.float64), min(len(points), _SAMPLES)
    device.launch(_count_within, device.packets(len(counts)), points, samples, radius * radius, counts)
    return float(device.download(counts).mean()) * len(points) / samples


@kernel(grain=8)
def _count_within(packet: int, points: Array, samples: int, reach: float, counts: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(counts) - 1)
    centre, count = row(points, (3 * i + 1) * len(points) // (3 * len(counts))), lanes.f64(0)
    for sample in range(samples):
        offset = minus(row(points, sample * len(points) // samples), centre)
        count += lanes.where(dot(offset, offset) < reach, 1.0, 0.0)
    counts[i] = count


def launch_sums(device: Device, what: str, pairs: float, sums: Kernel, packets: int, *arguments: Any) -> None:
    """Run `sums(item, first, *arguments)`, whose packet is `first + item`. For many `pairs` of points, log progress."""
    steps, reported = _STEPS if pairs > _MANY_PAIRS else 1, time.monotonic()
    for step in range(steps):
        first = step * packets // steps
        if step:
            device.download(device.zeros(1, np.bool_))  # Waits for a GPU.
            if time.monotonic() - reported >= _SECONDS_BETWEEN_REPORTS:
                reported, log = time.monotonic(), logging.getLogger("gauge3d").warning
                log("gauge3d: %s: %d%% of about %.0e pairs of neighbours", what, 100 * step // steps, pairs)
        device.launch(sums, (step + 1) * packets // steps - first, first, *arguments)
