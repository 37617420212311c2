"""PCQM (Meynet et al.): curvature and lightness, compared in the neighbourhood of each reference point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.kernel import Array
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.errors import InputError
from gauge3d.metrics.base import Measurement, OptionValues, Prepared
from gauge3d.metrics.pcqm.duplicates import distinct_points, means_and_variances
from gauge3d.metrics.pcqm.lightness import lightness
from gauge3d.metrics.pcqm.statistics import WEIGHTS, Side, local_features
from gauge3d.metrics.pcqm.surface import fit_curvatures, project
from gauge3d.metrics.subject import Subject, check_range
from gauge3d.spatial.balls import launch_sums, mean_within
from gauge3d.spatial.index import sort_points
from gauge3d.spatial.neighborhoods import IndexedPoints

_RADIUS, _MMETRIC_RADIUS = 0.004, 0.001
# A window that holds more points than the first, and more than one in so many of all, is no longer local.
_MANY_NEIGHBORS, _FEWEST_WINDOWS = 2000, 20
_SPECK = 1e-6  # Of the size. From afar, points this close all tie, so a search would have to visit every one.


class Metric(Prepared):
    def __init__(
        self, reference: Subject, metrics: Sequence[str], options: OptionValues, radius: float = 0, factor: float = 2
    ) -> None:
        """`radius` is that of the curvatures, as a share of the size. The statistics take `factor` times as much."""
        self._radius, self._factor = radius or (_MMETRIC_RADIUS if reference.sampling.mmetric else _RADIUS), factor
        cloud, self._device = reference.cloud, reference.device
        check_range(cloud)
        # MEPP's program measures size from the origin. For a distant cloud, its radius would then span the whole cloud.
        far = _size(cloud.low, cloud.high) > 4 * cloud.longest_side
        self._origin = cloud.low if far else np.zeros(3)
        self._size = _size(cloud.low - self._origin, cloud.high - self._origin) or 1.0
        every, light = self._load(reference)
        self._cloud, self._count = distinct_points(every), len(cloud)
        points = self._cloud.tree.forest.points
        neighbors = mean_within(self._device, points, self._factor * self._radius * self._size)
        if neighbors > max(_MANY_NEIGHBORS, len(points) / _FEWEST_WINDOWS):
            raise InputError(
                f"too crowded for pcqm: its windows, which are sized by its box, hold about {neighbors:,.0f} of its "
                f"{len(points):,} points each, and the limit is {_MANY_NEIGHBORS:,} or 1 in {_FEWEST_WINDOWS}. "
                "If it has parts that lie far apart, score each by itself",
                "too_crowded",
            )
        self._pairs = neighbors * len(points)
        light, self._scatter = means_and_variances(self._device, self._cloud, light)
        self._side = Side(points, self._curvatures(every), light)

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        device, points, count = self._device, self._side.points, self._count
        every, light = self._load(distorted)
        if mean_within(device, every.distinct()[0].points, _SPECK * self._size) > _MANY_NEIGHBORS:
            raise InputError(
                f"too crowded for pcqm: it has collapsed to specks, of over {_MANY_NEIGHBORS:,} distinct points within "
                f"{_SPECK:g} of the reference's size",
                "too_crowded",
            )
        projections, closest = project(device, points, every)
        other = Side(projections, self._curvatures(every), device.take(light, closest))

        table, radius = device.empty((len(points), len(WEIGHTS)), np.float64), self._radius * self._size
        arguments = self._cloud, self._scatter, self._side, other, self._factor * radius, table
        launch_sums(device, "PCQM's statistics", self._pairs, local_features, device.packets(len(points)), *arguments)
        features = dict(zip(WEIGHTS, (reduce_columns(device, table, len(WEIGHTS)) / count).tolist(), strict=True))
        details = features | {"radius": radius, "origin": self._origin.tolist()}
        return Measurement({"pcqm": sum(WEIGHTS[name] * features[name] for name in WEIGHTS)}, {"pcqm": details})

    def _load(self, subject: Subject) -> tuple[IndexedPoints, Array]:
        """The cloud's index, and the lightness of its points."""
        device, cloud, points = self._device, subject.cloud, subject.points
        low, side = cloud.low - self._origin, cloud.longest_side
        if self._origin.any():
            points = points - device.upload(self._origin)
            indexed = IndexedPoints(device, sort_points(device, points, low, side))
        else:
            indexed = subject.indexed()
        order = indexed.order
        as_mmetric = subject.kind == "mesh" and subject.sampling.mmetric
        colors = subject.samples.floored_colors if as_mmetric else subject.colors
        if len(runs := indexed.distinct()[1]):  # Copies are put in order of colour, so that the file's cannot matter.
            red, green, blue = (colors[:, channel][order] + device.zeros(len(cloud), np.int64) for channel in range(3))
            is_first = device.zeros(len(cloud), np.int64)
            is_first[runs[:-1]] = 1
            order = order[device.sort(is_first.cumsum(0) << 24 | red << 16 | green << 8 | blue)[1]]
        return indexed, lightness(device, colors, order)

    def _curvatures(self, cloud: IndexedPoints) -> Array:
        """Each copy of a point is visited here, but only from the reference's distinct points."""
        device, queries = self._device, self._cloud.tree.forest.points
        curvatures, pairs = device.empty(len(queries), np.float64), self._pairs / self._factor**2
        arguments = queries, cloud.index().forest, self._radius * self._size, self._size, curvatures
        launch_sums(device, "PCQM's curvatures", pairs, fit_curvatures, device.packets(len(queries)), *arguments)
        return curvatures


def _size(low: NDArray[np.float64], high: NDArray[np.float64]) -> float:
    return float((np.abs(low) + np.maximum(high, 0)).max())
