"""The gauge score: viewers' opinion of a cloud, predicted from PointPCA+ features and kept under the ceiling."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute.kernel import Array
from gauge3d.geometry.cloud import PointCloud
from gauge3d.metrics import METRICS
from gauge3d.metrics.base import LocalErrors, Measurement, OptionValues, Prepared
from gauge3d.metrics.ceiling import Ceiling
from gauge3d.metrics.gauge.features import choose_centres, means, merge_colors, pool, tabulate
from gauge3d.metrics.modelled import model_for, predict
from gauge3d.metrics.subject import Subject
from gauge3d.notes import Note
from gauge3d.spatial.ties import nearest_points
from gauge3d_models.gauge import GaugeNetwork

_GEOMETRY_ONLY = Note(code="geometry_only", detail="the reference has no colours, so gauge scores the geometry alone")
_MAP_CENTRES = 16  # The model expects means, so the error map pools the features of so many centres.


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._model, self._device = model_for("gauge", options["model"]), reference.device
        self._colored = reference.cloud.has("colors")
        self._reference = merge_colors(reference, self._colored)
        self._ceiling = reference.shared(Ceiling)

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        centres, table = self._tabulate(distorted)
        features = pool(self._device, table)
        details = {
            "covers": "geometry and colour" if self._colored else "geometry",
            "centres": len(centres),
            "features": dict(zip(METRICS["gauge"].features, features.tolist(), strict=True)),
        }
        found = predict(self._model, features, distorted.shared(self._ceiling.measure), details)
        return found if self._colored else Measurement(found.scores, found.details, [_GEOMETRY_ONLY, *found.notes])

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        device, network = self._device, self._model.network
        centres, table = map(device.download, self._tabulate(distorted))
        around = device.download(Subject(PointCloud(centres), device).neighbors(_MAP_CENTRES))
        columns = dict(zip(METRICS["gauge"].features, means(table[around].sum(axis=1)).T, strict=True))
        assert isinstance(network, GaugeNetwork)
        losses, damage = 1 - network.scores(self._model.features.table(columns)), self._ceiling.measure(distorted)
        points = self._reference.tree.forest.points
        values = np.maximum(
            losses[nearest_points(device, points, centres)],
            damage.local[nearest_points(device, points, self._ceiling.places())],
        )
        shown = PointCloud(np.vstack([device.download(points), damage.strays]))
        return LocalErrors(shown, np.append(values, np.ones(len(damage.strays))), "1 - gauge of the neighbourhood")

    def _tabulate(self, distorted: Subject) -> tuple[Array, Array]:
        """The centres, and the features at each."""
        merged = merge_colors(distorted, self._colored)
        centres = choose_centres(self._device, merged, distorted.cloud.box())
        return centres, tabulate(self._device, centres, merged, self._reference)
