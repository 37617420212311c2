"""PCQM (Meynet et al.): curvature and lightness, compared in the neighbourhood of each reference point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.kernel import Array
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.metrics.base import Measurement, OptionValues, Prepared
from gauge3d.metrics.pcqm.lightness import lightness
from gauge3d.metrics.pcqm.statistics import WEIGHTS, Side, local_features
from gauge3d.metrics.pcqm.surface import fit_curvatures, project
from gauge3d.metrics.subject import Subject, check_range
from gauge3d.spatial.index import Index, sort_points, walk_starts
from gauge3d.spatial.nearest import hashed_tags
from gauge3d.spatial.neighborhoods import IndexedPoints

_RADIUS, _MMETRIC_RADIUS = 0.004, 0.001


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
        self._index, light = self._load(reference)
        self._side = Side(self._index.forest.points, self._curvatures(self._index), light)

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        device, points = self._device, self._side.points
        count, packets = len(points), device.packets(len(points))
        index, light = self._load(distorted)
        projections, closest = device.empty((count, 3), np.float64), device.empty(count, np.int64)
        starts, tags = walk_starts(device, points, index), hashed_tags(device, index.forest.points)
        device.launch(project, packets, points, index, starts, tags, projections, closest)
        other = Side(projections, self._curvatures(index), light[closest])

        table, radius = device.empty((count, len(WEIGHTS)), np.float64), self._radius * self._size
        device.launch(local_features, packets, self._index.forest, self._side, other, self._factor * radius, table)
        features = dict(zip(WEIGHTS, (reduce_columns(device, table, len(WEIGHTS)) / count).tolist(), strict=True))
        details = features | {"radius": radius, "origin": self._origin.tolist()}
        return Measurement({"pcqm": sum(WEIGHTS[name] * features[name] for name in WEIGHTS)}, {"pcqm": details})

    def _load(self, subject: Subject) -> tuple[Index, Array]:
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
        if indexed.may_repeat:  # Equal points are put in order of colour, so that the file's order cannot matter.
            red, green, blue = (colors[:, channel] + device.zeros(len(cloud), np.int64) for channel in range(3))
            by_color = device.sort(red << 16 | green << 8 | blue)[1]
            order = by_color[sort_points(device, points[by_color], low, side).order]
        return indexed.index(), lightness(device, colors, order)

    def _curvatures(self, index: Index) -> Array:
        device, queries = self._device, self._index.forest.points
        curvatures = device.empty(len(queries), np.float64)
        radius = self._radius * self._size
        device.launch(fit_curvatures, device.packets(len(queries)), queries, index, radius, self._size, curvatures)
        return curvatures


def _size(low: NDArray[np.float64], high: NDArray[np.float64]) -> float:
    return float((np.abs(low) + np.maximum(high, 0)).max())
