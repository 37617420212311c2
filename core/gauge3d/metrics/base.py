"""What a metric's module provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gauge3d.cloud import PointCloud
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array
from gauge3d.options import Options


@dataclass(frozen=True)
class Measurement:
    """One module's share of a result. `details` is keyed by metric."""

    scores: dict[str, float]
    details: dict[str, dict[str, Any]]


class Subject:
    """A cloud that is being scored on a device. Metrics share its arrays there, each uploaded on first use."""

    def __init__(self, cloud: PointCloud, device: Device) -> None:
        self.cloud = cloud
        self.device = device

    @cached_property
    def points(self) -> Array:
        return self.device.upload(self.cloud.points)

    @cached_property
    def colors(self) -> Array:
        assert self.cloud.colors is not None
        return self.device.upload(self.cloud.colors)


class Prepared(ABC):
    """All that a module's metrics need from the reference alone. Scoring does not change it."""

    @abstractmethod
    def __init__(self, reference: Subject, metrics: Sequence[str], options: Options) -> None: ...

    @abstractmethod
    def score(self, distorted: Subject, metrics: Sequence[str]) -> Any:
        """A `Measurement`, or whatever `finish` makes one from. Raises `InputError` for an input it cannot score."""

    def finish(self, batch: list[Any]) -> list[Measurement]:
        """The work that is faster for several distorted inputs at once. No result may depend on the others."""
        return batch
