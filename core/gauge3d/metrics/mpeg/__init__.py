"""MPEG's point-to-point (D1), point-to-plane (D2), colour and reflectance errors, as pc_error 0.14.2 computes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gauge3d.compute.math.decibels import psnr
from gauge3d.errors import InputError
from gauge3d.formats.loading import Input
from gauge3d.geometry.cloud import PointCloud
from gauge3d.metrics.base import LocalErrors, Measurement, OptionValues, Prepared
from gauge3d.metrics.mpeg.comparison import Comparer
from gauge3d.metrics.mpeg.conditions import CLOUD_CONDITIONS, MESH_CONDITIONS
from gauge3d.metrics.mpeg.direction import COLOR, D1, D2, REFLECTANCE, Errors
from gauge3d.metrics.mpeg.peak import default_peak
from gauge3d.metrics.mpeg.reflectance import default_reflectance_peak
from gauge3d.metrics.subject import Subject
from gauge3d.notes import Note
from gauge3d.spatial.neighborhoods import NORMAL_NEIGHBORS

_ESTIMATED_NORMALS = Note(
    code="estimated_normals",
    detail=f"the reference has no normals, so D2 uses ones estimated from each point's {NORMAL_NEIGHBORS} nearest",
)


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._comparer = Comparer(
            reference,
            MESH_CONDITIONS if reference.kind == "mesh" else CLOUD_CONDITIONS,
            "color" in metrics,
            "reflectance" in metrics,
        )
        self._about: dict[str, dict[str, Any]] = {metric: {} for metric in metrics}
        if geometry := [metric for metric in metrics if metric in ("d1", "d2")]:
            self._peak, source = (float(options["peak"]), "given") if options["peak"] else default_peak(reference.bulk)
            precision = "float32" if self._comparer.narrow else "float64"
            for metric in geometry:
                self._about[metric] = {"peak": self._peak, "peak_source": source, "precision": precision}
        if "reflectance" in metrics:
            assert reference.cloud.reflectance is not None
            given = options["reflectance_peak"]
            peak, source = (float(given), "given") if given else default_reflectance_peak(reference.cloud.reflectance)
            self._about["reflectance"] = {"peak": peak, "peak_source": source}
        self._estimated = False
        if "d2" in metrics:
            carrier, about = _find_normals(reference, options)
            self._comparer.use_normals(carrier, reference)
            self._about["d2"] |= about
            self._estimated = carrier is None

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        merged = self._comparer.merge(distorted, "color" in metrics, "reflectance" in metrics)
        errors = self._comparer.compare(merged, distorted if distorted.kind == "mesh" else None)
        scores: dict[str, float] = {}
        details = {}
        for metric in metrics:
            scores |= self._scores(metric, errors.symmetric)
            details[metric] = self._about[metric] | {
                "reference_to_distorted": self._scores(metric, errors.forward),
                "distorted_to_reference": self._scores(metric, errors.backward),
            }
        return Measurement(scores, details, [_ESTIMATED_NORMALS] if "d2" in metrics and self._estimated else [])

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        """The reference's points, then those of the decode whose error the nearest of them does not show."""
        reference, other = self._comparer.reference, self._comparer.merge(distorted, kind == "color", False)
        (forward, _), (backward, nearest) = map(self._comparer.point_errors, (reference, other), (other, reference))
        if kind == "color":
            label = "colour error (YCbCr 6:1:1, 8-bit steps)"
            own, theirs = (255 * np.sqrt(table[:, COLOR : COLOR + 3] @ (6, 1, 1) / 8) for table in (forward, backward))
        else:
            label, own, theirs = "distance", np.sqrt(forward[:, D1]), np.sqrt(backward[:, D1])
        unseen, download = theirs > own[nearest], distorted.device.download
        points = np.vstack([download(reference.points), download(other.points)[unseen]])
        return LocalErrors(PointCloud(points), np.append(own, theirs[unseen]), label)

    def _scores(self, metric: str, errors: Errors) -> dict[str, float]:
        if metric == "color":
            y, cb, cr = (psnr(error, 1) for error in errors.mean[COLOR : COLOR + 3])
            return {"y_psnr": y, "cb_psnr": cb, "cr_psnr": cr, "yuv_psnr": (6 * y + cb + cr) / 8}
        if metric == "reflectance":
            return {"reflectance_psnr": psnr(errors.mean[REFLECTANCE], self._about[metric]["peak"])}
        kind = D1 if metric == "d1" else D2
        return {
            f"{metric}_mse": errors.mean[kind],
            f"{metric}_psnr": psnr(errors.mean[kind], self._peak, 3),
            f"{metric}_hausdorff_psnr": psnr(errors.largest[kind], self._peak, 3),
        }


def _find_normals(reference: Subject, options: OptionValues) -> tuple[Subject | None, dict[str, Any]]:
    """The cloud that carries the normals, or None to estimate them; and what a result says of that."""
    if options["normals"] is None:
        own = reference.cloud.has("normals")
        return reference if own else None, {"normals": "reference" if own else "estimated"}
    if reference.kind == "mesh":
        raise InputError("a mesh's normals come from its faces; `normals` is for clouds", "invalid_option")
    file = Input(options["normals"], "normals")
    geometry = file.take()
    cloud = PointCloud(geometry.points, normals=geometry.normals)
    if not cloud.has("normals"):
        raise InputError(f"{file.name}, given for the normals, has none", "missing_attribute")
    return Subject(cloud, reference.device), {"normals": "file", "normals_file": file.describe()}
