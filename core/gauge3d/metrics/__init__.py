"""The registry of metrics. Listing them imports no numerical code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetricInfo:
    """One metric. `version` changes whenever its scores do."""

    module: str
    version: int
    scores: tuple[str, ...]
    better: str
    needs: tuple[str, ...] = ()
    default: bool = False


METRICS = {
    "msissm": MetricInfo("msissm", 1, ("msissm",), "higher", needs=("colors",), default=True),
}
