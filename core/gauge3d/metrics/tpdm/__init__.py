"""TPDM (Torkhani, Wang and Chassery) and TPDMVS (Feng et al.), which pools the same local distortion by saliency."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.geometry.mesh import Mesh
from gauge3d.metrics.base import LocalErrors, Measurement, OptionValues, Prepared
from gauge3d.metrics.subject import Subject
from gauge3d.metrics.tpdm.distortion import local_distortion, prepare_tensors
from gauge3d.surface.saliency import saliency
from gauge3d.surface.topology import connect
from gauge3d.surface.weld import weld

DEFAULT_SALIENCY = ("ms", "mslce")


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        device = self._device = reference.device
        self._box = reference.box
        self._mesh = weld(device, reference.mesh, self._box, seams=True)
        surface = connect(device, self._mesh)
        self._tensors = prepare_tensors(device, self._mesh, surface)
        areas = device.download(surface.areas)
        self._shares, self._saliency = device.upload(areas / areas.sum()), device.zeros(len(areas), np.float64)
        if "tpdmvs" in metrics:
            self._methods = list(options["saliency"] or DEFAULT_SALIENCY)
            self._saliency = device.upload(saliency(device, self._mesh, surface, self._methods))

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        local, scores = self._distortion(distorted), {}
        table = self._device.empty((len(local), 3), np.float64)
        self._device.launch(_weigh, len(local), local, self._shares, self._saliency, table)
        by_area, by_saliency, by_both = reduce_columns(self._device, table, 3).tolist()
        details: dict[str, dict[str, Any]] = {metric: {"vertices": len(local)} for metric in metrics}
        if "tpdm" in metrics:
            scores["tpdm"] = by_area ** (1 / 2.5)
        if "tpdmvs" in metrics:
            scores["tpdmvs"] = (by_saliency / len(local)) ** (1 / 4)
            details["tpdmvs"] |= {"saliency": self._methods, "area_weighted": by_both ** (1 / 4)}
        return Measurement(scores, details)

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        points, faces = map(self._device.download, self._mesh[:2])
        mesh = Mesh(points * self._box.diagonal + self._box.low, faces)
        if kind == "saliency":
            return LocalErrors(mesh, self._device.download(self._saliency).copy(), "saliency")
        return LocalErrors(mesh, self._device.download(self._distortion(distorted)), "TPDM local distortion")

    def _distortion(self, distorted: Subject) -> Array:
        mesh = weld(self._device, distorted.mesh, self._box, seams=True)
        return local_distortion(self._device, self._tensors, mesh)


@kernel(grain=65536)
def _weigh(i: int, local: Array, shares: Array, salient: Array, table: Array) -> None:
    """The terms of the three Minkowski sums."""
    squared = local[i] * local[i]
    table[i, 0] = shares[i] * squared * lanes.sqrt(max(local[i], 0.0))
    table[i, 1] = salient[i] * squared * squared
    table[i, 2] = shares[i] * table[i, 1]
