"""MS-ISSM (Zhang et al.): 45 differences between the clouds' local implicit functions, and a model that scores them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.kernel import Array
from gauge3d.errors import InputError
from gauge3d.metrics.base import Measurement, Prepared, Subject
from gauge3d.metrics.msissm.fused import KEPT
from gauge3d.metrics.msissm.patches import PATCH, VALUES, anchors_of, find_patches
from gauge3d.metrics.msissm.rbf import fit_patches
from gauge3d.metrics.msissm.voxels import SCALES, Voxels, frame_of, voxelise
from gauge3d.options import Options
from gauge3d_models.catalog import DEFAULT_MODEL, ModelError
from gauge3d_models.model import load_model


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: Options) -> None:
        try:
            self._model = load_model(options.model or DEFAULT_MODEL)
        except ModelError as error:
            raise InputError(str(error), "invalid_option") from None
        self._device, self._solver = reference.device, options.solver
        self._frame = frame_of(reference.cloud)
        voxels = self._voxelise(reference)
        self._anchors = anchors_of(voxels)
        (self._fits,) = self._fit([find_patches(self._device, voxels, self._anchors)])

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Array:
        return find_patches(self._device, self._voxelise(distorted), self._anchors)

    def finish(self, batch: list[Array]) -> list[Measurement]:
        features = np.stack([_compare(self._fits, fits) for fits in self._fit(batch)])
        prediction = self._model.predict(features)
        about = {"model": self._model.name, "solver": self._solver, "anchors": len(self._anchors.points)}
        return [
            Measurement({"msissm": score}, {"msissm": about | {"interval": [low, high], "features": row}})
            for row, score, low, high in zip(*(values.tolist() for values in (features, *prediction)), strict=True)
        ]

    def _voxelise(self, subject: Subject) -> Voxels:
        voxels = voxelise(self._device, subject.points, subject.colors, self._frame)
        if voxels.starts[1] < PATCH:
            raise InputError(
                f"too small for msissm: a patch needs {PATCH} points, each in its own cell of 1/512 of the "
                f"reference's size, and this cloud fills only {voxels.starts[1]}",
                "cloud_too_small",
            )
        return voxels

    def _fit(self, batch: list[Array]) -> NDArray[np.float64]:
        """Shape (clouds, SCALES, anchors, VALUES, KEPT), from one solve of all the clouds' patches."""
        fits = fit_patches(self._device, self._device.concatenate(batch), self._solver)
        return self._device.download(fits).reshape(len(batch), SCALES, -1, VALUES, KEPT)


def _compare(reference: NDArray[np.float64], distorted: NDArray[np.float64]) -> NDArray[np.float64]:
    """The 45 features, by value, then scale, then coefficient. Anchors with a non-finite number are left out."""
    with np.errstate(invalid="ignore", over="ignore"):
        differences = np.abs(reference - distorted) / (np.maximum(np.abs(reference), np.abs(distorted)) + 1e-5)
    if not np.isfinite(differences).all():
        differences = differences[:, np.isfinite(differences).all(axis=(0, 2, 3))]
    return np.asarray(differences.mean(axis=1)).transpose(1, 0, 2).ravel()
