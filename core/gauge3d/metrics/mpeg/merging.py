"""Merge a cloud's duplicate points, and put its attributes in the index's order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.elementary import ahead
from gauge3d.compute.math.vec3 import row, set_row
from gauge3d.geometry.cloud import PointCloud
from gauge3d.metrics.mpeg.conditions import Duplicates
from gauge3d.metrics.mpeg.reflectance import is_whole
from gauge3d.metrics.subject import Subject, check_range, is_near_origin
from gauge3d.spatial.forest import Forest, in_float32
from gauge3d.spatial.index import Index
from gauge3d.spatial.neighborhoods import IndexedPoints
from gauge3d.spatial.ties import MOST

# From here on, float32 steps by 1/256 or more.
_COARSE = 2.0**15


class Attributes(NamedTuple):
    """One row for each point, or no rows where the attribute is not used."""

    colors: Array  # (n, 3) uint8
    reflectance: Array  # (n, 1) float64
    weights: Array  # (n + 1,) int64: point i stands for weights[i + 1] - weights[i] merged ones


@dataclass(frozen=True)
class Merged:
    indexed: IndexedPoints
    index: Index
    rough: Forest  # the same tree, in float32 if the points were rounded to that
    attributes: Attributes
    duplicates: int

    @property
    def points(self) -> Array:
        return self.indexed.points

    @property
    def sources(self) -> Array:
        """The position in the file of each point; of the first, if several were merged."""
        return self.indexed.order


def fits_float32(reference: PointCloud) -> bool:
    """Whether to round coordinates to float32, as pc_error does, or keep float64 because they are georeferenced."""
    check_range(reference)
    if not is_near_origin(reference):
        return False
    largest = np.abs([reference.low, reference.high]).max()
    return bool(largest < _COARSE or np.array_equal(reference.points, reference.points.astype(np.float32)))


def merge(subject: Subject, narrow: bool, mode: Duplicates, colors: bool = False, reflectance: bool = False) -> Merged:
    cloud, device = subject.cloud, subject.device
    check_range(cloud)
    every = subject.indexed(rounded=narrow)
    distinct, runs = every.distinct()
    kept, order = every if mode == Duplicates.KEEP else distinct, every.order
    if mode != Duplicates.AVERAGE:
        order, runs = kept.order, runs[:0]
    count = len(kept.points)
    attributes = Attributes(
        device.empty((count if colors else 0, 3), np.uint8),
        device.empty((count if reflectance else 0, 1), np.float64),
        runs,
    )
    if colors:
        device.launch(_merge_values, count, subject.colors, order, runs, 1, attributes.colors)
    if reflectance:
        assert cloud.reflectance is not None
        values, whole = device.upload(cloud.reflectance.astype(np.float64)[:, None]), int(is_whole(cloud.reflectance))
        device.launch(_merge_values, count, values, order, runs, whole, attributes.reflectance)
    index = kept.index(MOST)
    rough = in_float32(device, index.forest) if narrow else index.forest
    return Merged(kept, index, rough, attributes, len(cloud) - len(distinct.points))


@kernel(grain=32768)
def _merge_values(i: int, values: Array, order: Array, runs: Array, whole: int, out: Array) -> None:
    """The mean of each run of `order`, or with no runs each value. As in pc_error, `whole` ones round down."""
    start, stop = (runs[i], runs[i + 1]) if len(runs) else (i, i + 1)
    for position in range(start, stop):
        lanes.prefetch(values, order[ahead(position, len(order))])
    if stop - start == 1 and values.shape[1] == 3:
        set_row(out, i, row(values, order[start]))
        return
    for column in range(values.shape[1]):
        mean = lanes.f64(values[order[start], column])
        if stop - start > 1:
            for position in range(start + 1, stop):
                mean += values[order[position], column]
            mean = lanes.f64(lanes.i64(mean / (stop - start))) if whole else mean / (stop - start)
        out[i, column] = mean
