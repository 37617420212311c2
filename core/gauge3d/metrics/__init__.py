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
    default: bool = False


METRICS = {
    "msissm": MetricInfo("msissm", 1, ("msissm",), "higher", needs=("colors",), default=True),
}


def by_module(metrics: Iterable[str]) -> dict[str, list[str]]:
    modules: dict[str, list[str]] = {}
    for metric in metrics:
        modules.setdefault(METRICS[metric].module, []).append(metric)
    return modules


def load_module(module: str) -> "type[Prepared]":
    prepared: type[Prepared] = import_module(f"gauge3d.metrics.{module}").Metric
    return prepared
