"""MPEG's point-to-point (D1), point-to-plane (D2), colour and reflectance errors, as pc_error 0.14.2 computes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gauge3d.cloud import PointCloud
from gauge3d.errors import InputError
from gauge3d.loading import Input
from gauge3d.mesh import Mesh
from gauge3d.metrics.base import LocalErrors, Measurement, Prepared, Subject
from gauge3d.metrics.mpeg.comparison import REFLECTANCE_PEAK, Comparer, psnr
from gauge3d.metrics.mpeg.conditions import CLOUD_CONDITIONS, MESH_CONDITIONS
from gauge3d.metrics.mpeg.direction import COLOR, D1, D2, REFLECTANCE, Errors
from gauge3d.metrics.mpeg.normals import usable
from gauge3d.metrics.mpeg.peak import default_peak
from gauge3d.options import Options


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: Options) -> None:
        self._comparer = Comparer(
            reference,
            MESH_CONDITIONS if reference.is_mesh else CLOUD_CONDITIONS,
            "color" in metrics,
            "reflectance" in metrics,
        )
        self._about: dict[str, dict[str, Any]] = {metric: {} for metric in metrics}
        if geometry := [metric for metric in metrics if metric in ("d1", "d2")]:
            self._peak, source = (float(options.peak), "given") if options.peak else default_peak(reference)
            precision = "float32" if self._comparer.narrow else "float64"
            for metric in geometry:
                self._about[metric] = {"peak": self._peak, "peak_source": source, "precision": precision}
        if "d2" in metrics:
            carrier, about = _find_normals(reference, options)
            self._comparer.use_normals(carrier, reference)
            self._about["d2"] |= about

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        merged = self._comparer.merge(distorted, "color" in metrics, "reflectance" in metrics)
        comparison = self._comparer.compare(merged, distorted if distorted.is_mesh else None)
        scores: dict[str, float] = {}
        details = {}
        for metric in metrics:
            scores |= self._scores(metric, comparison.symmetric)
            details[metric] = self._about[metric] | {
                "reference_to_distorted": self._scores(metric, comparison.forward),
                "distorted_to_reference": self._scores(metric, comparison.backward),
            }
        return Measurement(scores, details)

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        squared = self._comparer.point_errors(self._comparer.merge(distorted, kind == "color", False))
        points = PointCloud(distorted.device.download(self._comparer.reference.points))
        if kind == "color":
            mean = squared[:, COLOR : COLOR + 3] @ (6 / 8, 1 / 8, 1 / 8)
            return LocalErrors(points, 255 * np.sqrt(mean), "colour error (YCbCr 6:1:1, 8-bit steps)")
        return LocalErrors(points, np.sqrt(squared[:, D1]), "distance")

    def _scores(self, metric: str, errors: Errors) -> dict[str, float]:
        if metric == "color":
            y, cb, cr = (psnr(error, 1) for error in errors.mean[COLOR : COLOR + 3])
            return {"y_psnr": y, "cb_psnr": cb, "cr_psnr": cr, "yuv_psnr": (6 * y + cb + cr) / 8}
        if metric == "reflectance":
            return {"reflectance_psnr": psnr(errors.mean[REFLECTANCE], REFLECTANCE_PEAK)}
        kind = D1 if metric == "d1" else D2
        return {
            f"{metric}_mse": errors.mean[kind],
            f"{metric}_psnr": psnr(errors.mean[kind], self._peak, 3),
            f"{metric}_hausdorff_psnr": psnr(errors.largest[kind], self._peak, 3),
        }


def _find_normals(reference: Subject, options: Options) -> tuple[Subject | None, dict[str, Any]]:
    """The cloud that carries the normals, or None to estimate them; and what a result says of that."""
    if options.normals is None:
        own = usable(reference.cloud.normals)
        return reference if own else None, {"normals": "reference" if own else "estimated"}
    if reference.is_mesh:
        raise InputError("a mesh's normals come from its faces; `normals` is for clouds", "invalid_option")
    file = Input(options.normals, "normals")
    cloud = file.take()
    cloud = PointCloud(cloud.points, normals=cloud.normals) if isinstance(cloud, Mesh) else cloud
    if not usable(cloud.normals):
        raise InputError(f"{file.name}, given for the normals, has none", "missing_attribute")
    return Subject(cloud, reference.device), {"normals": "file", "normals_file": file.describe()}
