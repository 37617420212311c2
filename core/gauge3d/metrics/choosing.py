"""Which metrics a pair gets, and why it gets no others."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gauge3d.errors import InputError
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.metrics import METRICS


def default_metrics(reference: Geometry) -> list[str]:
    return [
        name
        for name, info in METRICS.items()
        if reference.kind in info.default
        or (
            reference.kind in info.default_if_able
            and all(_means_to_have(reference, need) for need in info.needs + info.uses)
        )
    ]


def vdmc_metrics(reference: Geometry) -> list[str]:
    """Those of V-DMC's test conditions."""
    return ["d1", "d2", *(["color"] if _means_to_have(reference, "colors") else []), "ibsm"]


def _means_to_have(reference: Geometry, attribute: str) -> bool:
    """Colours that cannot be read count, so that their metrics are listed as skipped. A column of zeros does not."""
    if attribute == "reflectance":
        return bool(np.any(getattr(reference, attribute, None)))
    return reference.has(attribute) or (attribute == "colors" and reference.color_note is not None)


class Choice:
    """The `metrics` that one input can still get, and the reason for each that was `skipped`.

    Only a default metric is skipped. One that was named, or the last that is left, raises the reason instead.
    """

    def __init__(self, metrics: Sequence[str], named: bool) -> None:
        self.metrics, self._named = list(metrics), named
        self.skipped: dict[str, str] = {}

    def skip(self, metrics: Sequence[str], error: InputError, reason: str | None = None) -> None:
        self.metrics = [metric for metric in self.metrics if metric not in metrics]
        if self._named or not self.metrics:
            raise error
        self.skipped |= dict.fromkeys(metrics, reason or str(error))

    def check_attributes(self, geometry: Geometry, name: str, reference: Geometry, reference_name: str) -> None:
        """Skip the metrics whose attributes this input lacks, or has in a form that cannot meet the reference's."""
        if not self._named and (geometry.kind == "splats") != (reference.kind == "splats"):
            raise _unlike_kinds(*((name, reference_name) if geometry.kind == "splats" else (reference_name, name)))
        for metric in self.metrics:
            info = METRICS[metric]
            # A mesh whose texture cannot be opened must not pass for one that never had any.
            has = partial(_means_to_have, reference) if reference.kind == "mesh" else reference.has
            for attribute in (*info.needs, *filter(has, info.uses)):
                if not geometry.has(attribute):
                    note = geometry.color_note if attribute == "colors" else None
                    reason = f"{name} has no {attribute}" + (f" ({note})" if note else "")
                    if attribute in info.uses and geometry is not reference:
                        reason += ", unlike the reference"
                    self.skip([metric], InputError(f"{reason}, which {metric} needs", "missing_attribute"), reason)
                    break
                elif attribute == "colors" and geometry.colors_may_be_linear != reference.colors_may_be_linear:
                    self.skip([metric], _doubt_of_colors(name if geometry.colors_may_be_linear else reference_name))
                elif attribute == "colors" and _is_blank_under_lost_texture(geometry):
                    reason = f"{name} has only the one colour that lay under its texture ({geometry.color_note})"
                    self.skip([metric], InputError(reason, "missing_attribute"))
                elif attribute == "reflectance" and (fault := _fault_of_reflectance(geometry, reference)):
                    self.skip([metric], InputError(f"{name}: its reflectance {fault}"))


def _unlike_kinds(splats: str, other: str) -> InputError:
    return InputError(
        f"{splats} holds Gaussian splats, but {other} does not, so their looks cannot be compared; to score only the "
        "splats' centres, name a metric of points, as with --metric d1",
        "missing_attribute",
    )


def _doubt_of_colors(name: str) -> InputError:
    """Two glTFs can be taken to store their colours alike, but not a glTF and another file."""
    return InputError(
        f"the vertex colours of {name} could be linear, as glTF's specification says, or sRGB, as trimesh writes them; "
        "say which with --gltf-colors",
        "ambiguous_colors",
    )


def _is_blank_under_lost_texture(geometry: Geometry) -> bool:
    """Exporters put white under an image, so two meshes that lost their images would otherwise score as equal."""
    colors = geometry.colors
    return bool(geometry.color_note and colors is not None and (colors == colors[0]).all())


def _fault_of_reflectance(cloud: Geometry, reference: Geometry) -> str | None:
    from gauge3d.metrics.mpeg.reflectance import other_scale

    assert isinstance(cloud, PointCloud)
    assert isinstance(reference, PointCloud)
    assert cloud.reflectance is not None
    assert reference.reflectance is not None
    if not (np.abs(cloud.reflectance) < 1e18).all():
        return "is not finite at every point"
    return None if cloud is reference else other_scale(reference.reflectance, cloud.reflectance)
