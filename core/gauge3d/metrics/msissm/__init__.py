"""MS-ISSM (Chen et al.): 45 differences between the clouds' local implicit functions, and a model that scores them."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute.kernel import Array
from gauge3d.errors import InputError
from gauge3d.metrics.base import LocalErrors, Measurement, OptionValues, Prepared
from gauge3d.metrics.ceiling import Ceiling, Damage
from gauge3d.metrics.modelled import model_for, predict
from gauge3d.metrics.msissm.features import FEATURES, anchor_features, compare_fits
from gauge3d.metrics.msissm.patches import PATCH, anchors_of, find_patches
from gauge3d.metrics.msissm.rbf import fit_patches
from gauge3d.metrics.msissm.voxels import Voxels, voxelise
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.cells import BOX, frame_of
from gauge3d.spatial.ties import nearest_points


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._model = model_for("msissm", options["model"])
        self._device, self._solver = reference.device, options["solver"]
        self._reference, self._frame = reference.cloud, frame_of(reference.cloud)
        voxels = self._voxelise(reference, with_anchors=True)
        self._anchors = anchors_of(voxels)
        self._fits = fit_patches(self._device, find_patches(self._device, voxels, self._anchors), self._solver)
        self._ceiling = reference.shared(Ceiling) if self._model.has_ceiling else None

    def score(self, distorted: Subject, metrics: Sequence[str]) -> tuple[Array, Damage | None]:
        return self._patches(distorted), distorted.shared(self._ceiling.measure) if self._ceiling else None

    def finish(self, batch: list[tuple[Array, Damage | None]]) -> list[Measurement]:
        patches, damages = zip(*batch, strict=True)
        fits = fit_patches(self._device, self._device.concatenate(patches), self._solver)
        about = {"solver": self._solver, "anchors": len(self._anchors.points)}
        return [
            predict(self._model, features, damage, about | {"features": features.tolist()})
            for features, damage in zip(compare_fits(self._device, self._fits, fits), damages, strict=True)
        ]

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        device, frame = self._device, self._frame
        fits = fit_patches(device, self._patches(distorted), self._solver)
        values = device.download(anchor_features(device, self._fits, fits))[:, :FEATURES].mean(axis=1)
        anchors = device.download(self._anchors.points).astype(np.float64) * (frame.side / BOX) + frame[:3]
        nearest = nearest_points(device, device.upload(self._reference.points.astype(np.float64)), anchors)
        return LocalErrors(self._reference, values[nearest], "mean MS-ISSM feature of the nearest patch")

    def _patches(self, distorted: Subject) -> Array:
        return find_patches(self._device, self._voxelise(distorted), self._anchors)

    def _voxelise(self, subject: Subject, with_anchors: bool = False) -> Voxels:
        voxels = voxelise(self._device, subject.cells(self._frame), with_anchors)
        if voxels.starts[1] < PATCH:
            raise InputError(
                f"too small for msissm: a patch needs {PATCH} points, each in its own cell of 1/512 of the "
                f"reference's size, and this cloud fills only {voxels.starts[1]}",
                "cloud_too_small",
            )
        return voxels
