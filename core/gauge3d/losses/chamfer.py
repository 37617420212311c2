"""The Chamfer distance, with the signature, results and padding of PyTorch3D's."""

from typing import Any

import torch
from torch import Tensor

from gauge3d.errors import InputError
from gauge3d.losses.clouds import Batch, check_option, check_shape, widen
from gauge3d.losses.knn import Match, match_points

# A tensor; or without any reduction, a tensor for each direction.
Loss = Any


def chamfer_distance(
    x: Any,
    y: Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    x_normals: Tensor | None = None,
    y_normals: Tensor | None = None,
    weights: Tensor | None = None,
    batch_reduction: str | None = "mean",
    point_reduction: str | None = "mean",
    norm: int = 2,
    single_directional: bool = False,
    abs_cosine: bool = True,
) -> tuple[Loss, Loss]:
    """The distances from each point of `x` to the nearest of `y`, and from `y` to `x`, reduced and then added.

    Args:
        x: (N, P1, D) with D from 1 to 3; or `Clouds`, the result of `prepare`, or PyTorch3D's `Pointclouds`.
        y: (N, P2, D), likewise.
        x_lengths: (N,) how many rows of each cloud of `x` are points. By default, all.
        y_lengths: (N,), likewise.
        x_normals: (N, P1, D).
        y_normals: (N, P2, D).
        weights: (N,) a factor for each pair of clouds, not negative.
        batch_reduction: "mean", which divides by N or by the sum of the weights; "sum"; or None.
        point_reduction: "mean"; "sum"; "max", which gives the larger direction's and takes no normals; or None, which
            gives (N, P1) and (N, P2) values and needs `batch_reduction=None`.
        norm: 2 for **squared** L2 distances, or 1 for L1.
        single_directional: whether to leave out the direction from `y` to `x`.
        abs_cosine: whether opposite normals count as the same.

    Returns:
        The loss, and that of the normals: 1 less the cosine between a point's and its neighbour's, reduced in the same
        way. The second is None unless both batches have normals. A pair with a point that is not finite gives NaN.
    """
    check_option("batch_reduction", batch_reduction, ("mean", "sum", None))
    check_option("point_reduction", point_reduction, ("mean", "sum", "max", None))
    if point_reduction is None and batch_reduction is not None:
        raise InputError("batch_reduction must be None if point_reduction is", "invalid_option")
    first, second = Batch(x, "x", x_lengths, x_normals), Batch(y, "y", y_lengths, y_normals)
    has_normals = first.normals is not None and second.normals is not None
    if point_reduction == "max" and (has_normals or x_normals is not None or y_normals is not None):
        raise InputError('point_reduction="max" takes no normals', "invalid_option")
    weights = None if weights is None else _checked_weights(weights, first.points)
    matches = match_points(first, second, 1, norm, both=not single_directional)

    def reduced(directions: list[Tensor]) -> Loss:
        if weights is not None:
            directions = [values * weights[:, None] for values in directions]
        if point_reduction is None:
            return directions[0] if single_directional else tuple(directions)
        each = [_reduce_points(values, matches[i].own, point_reduction) for i, values in enumerate(directions)]
        if not single_directional:
            each = [torch.maximum(each[0], each[1]) if point_reduction == "max" else each[0] + each[1]]
        return reduce_batch(each[0], batch_reduction, weights)

    loss = reduced([match.distances(norm).squeeze(2) for match in matches])
    return loss, reduced([_turns(match, abs_cosine) for match in matches]) if has_normals else None


def reduce_batch(values: Tensor, reduction: str | None, weights: Tensor | None = None) -> Tensor:
    """Over the first axis of values that have been weighted already. Weights that are all 0 give 0."""
    if reduction is None:
        return values
    if reduction == "sum":
        return values.sum(0)
    if weights is None:
        return values.sum(0) / max(values.shape[0], 1)
    return values.sum(0) / torch.where(weights.sum() == 0, 1, weights.sum())


def _reduce_points(values: Tensor, batch: Batch, reduction: str) -> Tensor:
    if reduction == "max" and values.shape[1] > 0:
        return values.max(1).values
    return batch.mean(values) if reduction == "mean" else values.sum(1)


def _checked_weights(weights: Tensor, points: Tensor) -> Tensor:
    """A negative weight raises where looking is free. On a GPU that would take a wait, so it gives NaN."""
    check_shape("weights", weights, points.shape[:1])
    if weights.is_cpu and not torch.compiler.is_compiling() and not (weights >= 0).all():
        raise InputError("weights cannot be negative or NaN")
    weights = widen(weights.to(points.device, non_blocking=points.is_cuda))
    return torch.where(weights >= 0, weights, torch.nan)


def _turns(match: Match, abs_cosine: bool) -> Tensor:
    own, other = match.own, match.other
    assert own.normals is not None
    assert other.normals is not None
    pair = own.without_padding(widen(own.normals)), match.take(widen(other.normals)).squeeze(2)
    cosines = torch.nn.functional.cosine_similarity(*pair, dim=2, eps=1e-6)
    return match.spoil(own.without_padding(1 - (cosines.abs() if abs_cosine else cosines)))
