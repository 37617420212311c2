"""What every kind of geometry has."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.notes import Note


class Box(NamedTuple):
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @property
    def diagonal(self) -> float:
        return math.dist(self.low, self.high)

    @property
    def longest_side(self) -> float:
        return float((self.high - self.low).max())


class Geometry(ABC):
    """Something to score. `kind` is `cloud` for a `PointCloud`, `mesh` for a `Mesh` and `splats` for `Splats`."""

    kind: ClassVar[str]

    points: NDArray[Any]  # (n, 3) float32 or float64, all finite
    colors: NDArray[np.uint8] | None  # (n, 3)
    normals: NDArray[np.float32] | None  # (n, 3)
    low: NDArray[np.float64]  # The least x, y and z of the points.
    high: NDArray[np.float64]
    dropped: int  # How many points were left out because they are not finite.
    color_note: str | None  # Why colours or a texture that the file declares are not here.
    # Whether the colours are a glTF's vertex colours as stored, with nothing to say if they are linear or sRGB.
    colors_may_be_linear = False
    _notes: tuple[Note, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    @property
    def longest_side(self) -> float:
        return Box(self.low, self.high).longest_side

    def box(self) -> Box:
        """The box round all that is scored."""
        return Box(self.low, self.high)

    def counts(self) -> dict[str, int]:
        """What it was given, before anything was dropped."""
        return {"points": len(self) + self.dropped}

    def notes(self) -> list[Note]:
        """How it differs from what it was given."""
        if not self.dropped:
            return list(self._notes)
        detail = f"dropped {self.dropped:,} of {len(self) + self.dropped:,} points, whose coordinates are not finite"
        return [Note(code="dropped_points", detail=detail), *self._notes]

    def add_notes(self, *notes: Note | None) -> Self:
        """Record what was changed or left out in reading it. `None` stands for nothing to say."""
        self._notes += tuple(note for note in notes if note)
        return self

    @abstractmethod
    def has(self, attribute: str) -> bool:
        """Whether it has `colors`, a `texture`, `normals`, `reflectance`, `faces` or `splats`, as a metric may need."""

    @abstractmethod
    def painted(self, colors: NDArray[np.uint8]) -> "Geometry":
        """The same shape with these colours for its points, and nothing else."""


def host_array(values: Any) -> NDArray[Any]:
    """A tensor on any device, or whatever else NumPy takes. Float types that NumPy lacks become float32."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    array = np.asarray(values)
    return array.astype(np.float32) if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32) else array


def checked_array(name: str, values: Any, count: int | None, row: tuple[int, ...]) -> NDArray[Any]:
    """With `count` rows of that shape. A batch of one stands for its only member."""
    try:
        array = host_array(values)
    except ValueError:
        raise InputError(f"{name} must have rows of one length") from None
    if array.ndim == 2 + len(row) and len(array) == 1:
        array = array[0]
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be numbers, not {array.dtype}")
    if array.ndim != 1 + len(row) or array.shape[1:] != row or count not in (None, len(array)):
        expected = ", ".join(map(str, ("n" if count is None else count, *row)))
        raise InputError(f"{name} must have shape ({expected}), not {array.shape}")
    return array
