"""Batches of clouds as the losses take them, and the checks on their shapes."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from gauge3d.errors import InputError
from gauge3d.losses.search import Index


@dataclass(frozen=True, eq=False)
class Clouds:
    """N clouds, each padded to P rows. What the padding holds does not matter.

    Args:
        points: (N, P, D), with D from 1 to 3.
        lengths: (N,) whole numbers: how many rows of each cloud are points. By default, all.
        normals: (N, P, D).
        colors: (N, P, 3) RGB: floats from 0 to 1, or uint8.
    """

    points: Tensor
    lengths: Tensor | None = None
    normals: Tensor | None = None
    colors: Tensor | None = None


class PreparedClouds:
    """Fixed clouds with their index, from `prepare`. A pickled copy is indexed again where it is loaded."""

    def __init__(self, clouds: Clouds) -> None:
        self._clouds, self._index = clouds, Index(clouds.points, clouds.lengths)
        self._ticket = self._index.issue_ticket()

    def to(self, device: torch.device | str | int) -> Self:
        """The same clouds on another device, indexed there."""
        moved = [None if tensor is None else tensor.to(device) for tensor in vars(self._clouds).values()]
        return self if moved[0] is self._clouds.points else type(self)(Clouds(*moved))  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._clouds,)


def prepare(
    points: Any, lengths: Tensor | None = None, normals: Tensor | None = None, colors: Tensor | None = None
) -> PreparedClouds:
    """Copy and index clouds that stay the same from step to step. Every loss takes the result in place of a tensor.

    The arguments are those of `Clouds`. The normals and the colours may be learned, and are not copied.
    """
    clouds = Batch(points, "points", lengths, normals, colors)
    if clouds.points.requires_grad:
        raise InputError("points that are being trained move away from their index; prepare `points.detach()`")
    lengths = None if clouds.given_lengths is None else clouds.given_lengths.clone()
    return PreparedClouds(Clouds(clouds.points.clone(), lengths, clouds.normals, clouds.colors))


class Batch:
    """One argument of a loss, checked, whichever form it came in. Its points are float32 or float64."""

    def __init__(
        self,
        clouds: Any,
        name: str,
        lengths: Tensor | None = None,
        normals: Tensor | None = None,
        colors: Tensor | None = None,
    ) -> None:
        self.name, self.ticket = name, None
        if isinstance(clouds, PreparedClouds):
            clouds, self.ticket = clouds._clouds, clouds._ticket
        if isinstance(clouds, Tensor):
            clouds = Clouds(clouds, lengths, normals, colors)
        elif not (isinstance(clouds, Clouds) or hasattr(clouds, "points_padded")):
            raise InputError(f"{name} must be a tensor, Clouds, prepared clouds or Pointclouds, not {type(clouds)}")
        elif lengths is not None or normals is not None or colors is not None:
            raise InputError(f"{name} holds its own lengths, normals and colours, so they cannot be given beside it")
        elif not isinstance(clouds, Clouds):  # PyTorch3D's Pointclouds.
            clouds = Clouds(
                clouds.points_padded(), clouds.num_points_per_cloud(), clouds.normals_padded(), clouds.features_padded()
            )
        points = clouds.points
        if not isinstance(points, Tensor) or points.ndim != 3 or not 1 <= points.shape[2] <= 3:
            raise InputError(f"{name} must have shape (N, P, D), with D from 1 to 3, not {_shape(points)}")
        self.points, self.normals, self.colors = widen(points), clouds.normals, clouds.colors
        self.given_lengths: Tensor | None = clouds.lengths
        self.lengths: Tensor | None = None
        self.valid: Tensor | None = None  # (N, P): which rows are points, if some may not be.
        if clouds.lengths is not None:
            check_shape(f"the lengths of {name}", clouds.lengths, points.shape[:1])
            if clouds.lengths.is_floating_point() or clouds.lengths.dtype == torch.bool:
                raise InputError(f"the lengths of {name} must be whole numbers, not {clouds.lengths.dtype}")
            self.lengths = clouds.lengths.to(points.device, non_blocking=points.is_cuda)
            self.valid = torch.arange(points.shape[1], device=points.device) < self.lengths[:, None]
        if self.normals is not None:
            check_shape(f"the normals of {name}", self.normals, points.shape)

    @property
    def for_search(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """Lengths that were given on the host stay there, so that reading them does not wait for a GPU."""
        return self.points.detach(), self.given_lengths, self.ticket

    def without_padding(self, values: Tensor) -> Tensor:
        """(N, P, ...) values with 0 in the padding, through which no gradient passes either."""
        if self.valid is None:
            return values
        return torch.where(self.valid[(..., *[None] * (values.ndim - 2))], values, 0)

    def mean(self, values: Tensor) -> Tensor:
        """Over each cloud's points, of (N, P, ...) values with 0 in the padding. It is 0 for an empty cloud."""
        if self.lengths is None:
            return values.sum(1) / max(values.shape[1], 1)
        return values.sum(1) / self.lengths.clamp(min=1)[(..., *[None] * (values.ndim - 2))]


def widen(values: Tensor) -> Tensor:
    """Squares of small differences vanish in half precision, and sums overflow, so the losses use at least float32."""
    if values.is_complex():
        raise InputError(f"the losses take real numbers, not {values.dtype}")
    return values if values.dtype == torch.float64 else values.float()


def check_shape(name: str, values: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(values, Tensor) or values.shape != shape:
        raise InputError(f"{name} must be a tensor of shape {tuple(shape)}, not {_shape(values)}")


def check_option(name: str, value: object, allowed: tuple[object, ...]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be one of {allowed}, not {value!r}", "invalid_option")


def _shape(values: Any) -> object:
    return tuple(values.shape) if isinstance(values, Tensor) else type(values)
