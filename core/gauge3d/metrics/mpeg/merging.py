"""Merge a cloud's duplicate points, and put its attributes in the index's order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.elementary import ahead
from gauge3d.errors import InputError
from gauge3d.geometry.cloud import PointCloud
from gauge3d.metrics.mpeg.conditions import Duplicates
from gauge3d.metrics.subject import Subject, check_range
from gauge3d.spatial.index import Index
from gauge3d.spatial.neighborhoods import IndexedPoints

# From here on, float32 steps by 1/256 or more.
_COARSE = 2.0**15


class Attributes(NamedTuple):
    """One row for each point, or no rows where the attribute is not used."""

    colors: Array  # (n, 3) uint8
    reflectance: Array  # (n, 1) int32
    weights: Array  # (n + 1,) int64: point i stands for weights[i + 1] - weights[i] merged ones


@dataclass(frozen=True)
class Merged:
    indexed: IndexedPoints
    index: Index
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
    largest = np.abs([reference.low, reference.high]).max()
    if largest > 4 * reference.longest_side:
        return False
    return bool(largest < _COARSE or np.array_equal(reference.points, reference.points.astype(np.float32)))


def merge(subject: Subject, narrow: bool, mode: Duplicates, colors: bool = False, reflectance: bool = False) -> Merged:
    cloud, device = subject.cloud, subject.device
    check_range(cloud)
    every = subject.indexed(rounded=narrow)
    distinct, runs = every.distinct()
    kept, order = every if mode == Duplicates.KEEP else distinct, every.order
    if mode != Duplicates.AVERAGE:
        order, runs = kept.order, runs[:0]

    def gather(values: Array, columns: int, dtype: type) -> Array:
        return device.empty((0, columns), dtype) if values is None else _gather(device, values, order, runs, dtype)

    attributes = Attributes(
        gather(subject.colors if colors else None, 3, np.uint8),
        gather(device.upload(_whole_numbers(cloud)) if reflectance else None, 1, np.int32),
        runs,
    )
    return Merged(kept, kept.index(), attributes, len(cloud) - len(distinct.points))


def _whole_numbers(cloud: PointCloud) -> Array:
    values = cloud.reflectance
    assert values is not None
    if not ((values >= 0) & (values <= 65535) & (values == np.rint(values))).all():
        raise InputError("the reflectance metric needs whole numbers from 0 to 65535")
    return values.astype(np.int32)[:, None]


def _gather(device: Device, values: Array, order: Array, runs: Array, dtype: type) -> Array:
    out = device.empty((len(runs) - 1 if len(runs) else len(order), values.shape[1]), dtype)
    device.launch(_floored_means, len(out), values, order, runs, out)
    return out


@kernel(grain=32768)
def _floored_means(i: int, values: Array, order: Array, runs: Array, out: Array) -> None:
    """The mean over each run of `order`; with no runs, each value by itself."""
    start, stop = (runs[i], runs[i + 1]) if len(runs) else (i, i + 1)
    for position in range(start, stop):
        lanes.prefetch(values, order[ahead(position, len(order))])
    for column in range(values.shape[1]):
        total = lanes.i64(values[order[start], column])
        for position in range(start + 1, stop):
            total += lanes.i64(values[order[position], column])
        out[i, column] = total // (stop - start) if stop - start > 1 else total
