"""What a metric's module provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.cloud import PointCloud
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array
from gauge3d.errors import InputError
from gauge3d.mesh import Mesh, Model
from gauge3d.options import Options
from gauge3d.surface.sampling import sample_surface
from gauge3d.surface.weld import Box, surface_box

_LARGEST_COORDINATE = 1e18  # Beyond it, squared distances overflow float32.


@dataclass(frozen=True)
class Measurement:
    """One module's share of a result. `details` is keyed by metric."""

    scores: dict[str, float]
    details: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class LocalErrors:
    """Where the damage is: a value for each point or vertex of a geometry that lies on the reference; 0 is none."""

    geometry: Model
    values: NDArray[np.float64]
    label: str


class Subject:
    """A cloud or mesh that is being scored on a device. Metrics share what derives from it, each made on first use.

    `box` is the reference's, if this is not the reference.
    """

    def __init__(self, geometry: Model, device: Device, box: Box | None = None) -> None:
        self.geometry = geometry
        self.device = device
        self.is_mesh = isinstance(geometry, Mesh)
        self.box = box or (surface_box(geometry) if isinstance(geometry, Mesh) else Box(geometry.low, geometry.high))

    def has(self, attribute: str) -> bool:
        names = ("colors", "texture") if attribute == "colors" else (attribute,)
        return any(getattr(self.geometry, name, None) is not None for name in names)

    @property
    def mesh(self) -> Mesh:
        assert isinstance(self.geometry, Mesh)
        return self.geometry

    @cached_property
    def cloud(self) -> PointCloud:
        """The cloud itself, or samples of the mesh."""
        return (
            sample_surface(self.device, self.geometry, self.box) if isinstance(self.geometry, Mesh) else self.geometry
        )

    @cached_property
    def points(self) -> Array:
        return self.device.upload(self.cloud.points)

    @cached_property
    def colors(self) -> Array:
        assert self.cloud.colors is not None
        return self.device.upload(self.cloud.colors)


def check_range(cloud: PointCloud) -> None:
    """For a cloud whose every point counts in a score, however far it strays."""
    if (largest := np.abs([cloud.low, cloud.high]).max()) > _LARGEST_COORDINATE:
        raise InputError(
            f"a coordinate of size {largest:.3g} is over the limit of {_LARGEST_COORDINATE:g}; "
            "if it marks a missing point, remove the point or write it as nan",
            "too_large",
        )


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

    def local_errors(self, distorted: Subject, kind: str) -> LocalErrors:
        """For a module that `ERROR_MAPS` names."""
        raise NotImplementedError
