"""The registry of metrics. Listing them imports no numerical code."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gauge3d.metrics.base import Prepared


@dataclass(frozen=True)
class MetricInfo:
    """One metric. `version` changes whenever its scores do. Metrics that share their work share a `module`."""

    module: str
    version: int
    scores: tuple[str, ...]
    better: str
    needs: tuple[str, ...] = ()
    default: tuple[str, ...] = ()  # The kinds of reference that get it when no metric is named.


METRICS = {
    "msissm": MetricInfo("msissm", 1, ("msissm",), "higher", ("colors",), ("cloud",)),
    "tpdm": MetricInfo("tpdm", 1, ("tpdm",), "lower", ("faces",)),
    "tpdmvs": MetricInfo("tpdm", 1, ("tpdmvs",), "lower", ("faces",), ("mesh",)),
    "d1": MetricInfo("mpeg", 1, ("d1_mse", "d1_psnr", "d1_hausdorff_psnr"), "higher", (), ("cloud", "mesh")),
    "d2": MetricInfo("mpeg", 1, ("d2_mse", "d2_psnr", "d2_hausdorff_psnr"), "higher", (), ("cloud", "mesh")),
    "color": MetricInfo("mpeg", 1, ("y_psnr", "cb_psnr", "cr_psnr", "yuv_psnr"), "higher", ("colors",), ("cloud",)),
    "reflectance": MetricInfo("mpeg", 1, ("reflectance_psnr",), "higher", ("reflectance",)),
    "pcqm": MetricInfo("pcqm", 1, ("pcqm",), "lower", ("colors",)),
}

# Each kind of error map, and the metric that it comes from.
ERROR_MAPS = {"d1": "d1", "color": "color", "msissm": "msissm", "tpdm": "tpdm", "saliency": "tpdmvs"}


def by_module(metrics: Iterable[str]) -> dict[str, list[str]]:
    modules: dict[str, list[str]] = {}
    for metric in metrics:
        modules.setdefault(METRICS[metric].module, []).append(metric)
    return modules


def load_module(module: str) -> "type[Prepared]":
    prepared: type[Prepared] = import_module(f"gauge3d.metrics.{module}").Metric
    return prepared
