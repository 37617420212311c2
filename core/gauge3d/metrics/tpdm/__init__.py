"""TPDM (Torkhani, Wang and Chassery) and TPDMVS (Feng et al.), which pools the same local distortion by saliency."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gauge3d.mesh import Mesh
from gauge3d.metrics.base import LocalErrors, Measurement, Prepared, Subject
from gauge3d.metrics.tpdm.distortion import local_distortion, prepare_tensors
from gauge3d.options import DEFAULT_SALIENCY, Options
from gauge3d.saliency import saliency
from gauge3d.saliency.basis import Floats
from gauge3d.surface.topology import connect
from gauge3d.surface.weld import weld


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: Options) -> None:
        device = self._device = reference.device
        self._box = reference.box
        self._mesh = weld(device, reference.mesh, self._box)
        surface = connect(device, self._mesh)
        self._tensors = prepare_tensors(device, self._mesh, surface)
        areas = device.download(surface.areas)
        self._shares = areas / areas.sum()
        if "tpdmvs" in metrics:
            self._methods = list(options.saliency or DEFAULT_SALIENCY)
            self._saliency = saliency(device, self._mesh, surface, self._methods)

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        local = self._distortion(distorted)
        squared, scores = local * local, {}
        details: dict[str, dict[str, Any]] = {metric: {"vertices": len(local)} for metric in metrics}
        if "tpdm" in metrics:
            scores["tpdm"] = float((self._shares * squared * np.sqrt(local)).sum() ** (1 / 2.5))
        if "tpdmvs" in metrics:
            weighted = self._saliency * squared * squared
            scores["tpdmvs"] = float(weighted.mean() ** 0.25)
            details["tpdmvs"] |= {
                "saliency": self._methods,
                "area_weighted": float((self._shares * weighted).sum() ** 0.25),
            }
        return Measurement(scores, details)

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        points, faces = map(self._device.download, self._mesh[:2])
        mesh = Mesh(points * self._box.diagonal + self._box.low, faces)
        if kind == "saliency":
            return LocalErrors(mesh, self._saliency.copy(), "saliency")
        return LocalErrors(mesh, self._distortion(distorted), "TPDM local distortion")

    def _distortion(self, distorted: Subject) -> Floats:
        mesh = weld(self._device, distorted.mesh, self._box)
        return self._device.download(local_distortion(self._device, self._tensors, mesh))
