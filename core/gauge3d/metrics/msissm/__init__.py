"""MS-ISSM (Chen et al.): 45 differences between the clouds' local implicit functions, and a model that scores them."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute.kernel import Array
from gauge3d.errors import InputError
from gauge3d.metrics import METRICS
from gauge3d.metrics.base import LocalErrors, Measurement, OptionValues, Prepared
from gauge3d.metrics.modelled import model_for
from gauge3d.metrics.msissm.features import FEATURES, anchor_features, compare_fits
from gauge3d.metrics.msissm.patches import PATCH, anchors_of, find_patches
from gauge3d.metrics.msissm.rbf import fit_patches
from gauge3d.metrics.msissm.voxels import BOX, Voxels, frame_of, voxelise
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.ties import nearest_points


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._model = model_for("msissm", options["model"])
        self._device, self._solver = reference.device, options["solver"]
        self._reference, self._frame = reference.cloud, frame_of(reference.cloud)
        voxels = self._voxelise(reference, with_anchors=True)
        self._anchors = anchors_of(voxels)
        self._fits = fit_patches(self._device, find_patches(self._device, voxels, self._anchors), self._solver)

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Array:
        return find_patches(self._device, self._voxelise(distorted), self._anchors)

    def finish(self, batch: list[Array]) -> list[Measurement]:
        fits = fit_patches(self._device, self._device.concatenate(batch), self._solver)
        features = compare_fits(self._device, self._fits, fits)
        prediction = self._model.predict(dict(zip(METRICS["msissm"].features, features.T, strict=True)))
        about: dict[str, object] = {"model": self._model.name, "model_sha256": self._model.sha256}
        about |= {"solver": self._solver, "anchors": len(self._anchors.points)}
        return [
            Measurement({"msissm": score}, {"msissm": about | {"interval": [low, high], "features": row}})
            for row, score, low, high in zip(*(values.tolist() for values in (features, *prediction)), strict=True)
        ]

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        device, frame = self._device, self._frame
        fits = fit_patches(device, self.score(distorted, ()), self._solver)
        values = device.download(anchor_features(device, self._fits, fits))[:, :FEATURES].mean(axis=1)
        anchors = device.download(self._anchors.points).astype(np.float64) * (frame.side / BOX) + frame[:3]
        nearest = nearest_points(device, device.upload(self._reference.points.astype(np.float64)), anchors)
        return LocalErrors(self._reference, values[nearest], "mean MS-ISSM feature of the nearest patch")

    def _voxelise(self, subject: Subject, with_anchors: bool = False) -> Voxels:
        voxels = voxelise(self._device, subject.points, subject.colors, self._frame, with_anchors)
        if voxels.starts[1] < PATCH:
            raise InputError(
                f"too small for msissm: a patch needs {PATCH} points, each in its own cell of 1/512 of the "
                f"reference's size, and this cloud fills only {voxels.starts[1]}; name other metrics to score it",
                "cloud_too_small",
            )
        return voxels
