"""What a step is, and the statistics with which a run ends."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from gauge3d.metrics.ibsm.views import HIGHEST_PSNR
from gauge3d_cli.mm.flags import Step
from gauge3d_cli.mm.frame import Frame
from gauge3d_cli.mm.writing import shown


class Work(ABC):
    """One step of the command line, for all the frames."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self._series: dict[tuple[str, float], list[float]] = {}

    @abstractmethod
    def run(self, frame: Frame) -> Iterator[str]:
        """Do it for one frame, and give the lines to print."""

    def record(self, values: Mapping[str, float], limit: float = HIGHEST_PSNR) -> None:
        """Keep a frame's scores, each by the prefix of its lines."""
        for prefix, value in values.items():
            self._series.setdefault((prefix, limit), []).append(value)

    def statistics(self) -> Iterator[str]:
        """As in mmetric, the first four are of values limited to 99.99, and the last three are not."""
        for (prefix, limit), values in self._series.items():
            limited, count = [min(value, limit) for value in values], len(values)
            mean = math.fsum(limited) / count
            variance = sum((value - mean) ** 2 for value in values) / count
            figures = {"Min": min(limited), "Max": max(limited), "Sum": math.fsum(limited), "Mean": mean}
            figures |= {"Variance": variance, "StdDev": math.sqrt(variance)}
            figures["Minkowsky"] = (sum(abs(value) ** 3 for value in values) / count) ** (1 / 3)
            yield from (f"{prefix}{name}={value:.9g}" for name, value in figures.items())

    def values(self, *flags: str) -> dict[str, Any]:
        return {flag: getattr(self.step, flag) for flag in flags}

    def inputs(self) -> dict[str, str]:
        """The first columns of a comparison's table."""
        maps = {f"p_{flag}": next(iter(names), "") for flag, names in self.values("inputMapA", "inputMapB").items()}
        return as_columns(self.values("inputModelA", "inputModelB")) | maps


def as_settings(values: Mapping[str, Any]) -> Iterator[str]:
    return (f"  {name} = {shown(value)}" for name, value in values.items())


def as_columns(values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"p_{name}": value for name, value in values.items()}
