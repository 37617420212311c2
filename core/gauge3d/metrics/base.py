"""What a metric's module provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.geometry.base import Geometry
from gauge3d.metrics.subject import Subject
from gauge3d.notes import Note

# The value of each option that the registry gives a module's metrics, by name.
OptionValues = Mapping[str, Any]


@dataclass(frozen=True)
class Measurement:
    """One module's share of a result. `details` is keyed by metric."""

    scores: dict[str, float]
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class LocalErrors:
    """Where the damage is: a value for each point or vertex of a geometry that lies on the reference; 0 is none."""

    geometry: Geometry
    values: NDArray[np.float64]
    label: str


@dataclass(frozen=True)
class WorstView:
    """Where the damage is, for a metric of views: the two (height, width, 3) images that differ most."""

    reference: NDArray[np.uint8]
    distorted: NDArray[np.uint8]
    label: str


class Prepared(ABC):
    """All that a module's metrics need from the reference alone. Scoring does not change it."""

    @abstractmethod
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None: ...

    @abstractmethod
    def score(self, distorted: Subject, metrics: Sequence[str]) -> Any:
        """A `Measurement`, or whatever `finish` makes one from. Raises `InputError` for an input it cannot score."""

    def finish(self, batch: list[Any]) -> list[Measurement]:
        """The work that is faster for several distorted inputs at once. No result may depend on the others."""
        return batch

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        """For a metric that has `error_maps` in the registry."""
        raise NotImplementedError

    def worst_view(self, distorted: Subject) -> WorstView:
        """For the metric whose error map is `views`."""
        raise NotImplementedError
