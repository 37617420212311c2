"""MPEG's D1, D2 and colour errors as losses. Where no distances tie, their values are those of `metrics/mpeg`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gauge3d.errors import InputError
from gauge3d.geometry.colors import YCBCR
from gauge3d.losses.chamfer import reduce_batch
from gauge3d.losses.clouds import Batch, check_option, check_shape, widen
from gauge3d.losses.knn import Match, match_points
from gauge3d.losses.search import estimate_normals


def mpeg_errors(
    reference: Any, distorted: Any, metrics: Sequence[str] = ("d1", "d2", "color"), batch_reduction: str | None = "mean"
) -> dict[str, Tensor]:
    """Mean squared errors, each in the direction in which it is larger, from one search in each direction.

    Args:
        reference: (N, P1, 3); or `Clouds`, the result of `prepare`, or PyTorch3D's `Pointclouds`. D2 uses its normals,
            and estimates them if it has none.
        distorted: (N, P2, 3), likewise. As in the metric, its normals are derived from the reference's.
        metrics: any of "d1", "d2" and "color".
        batch_reduction: "mean", "sum", or None for (N,) values.

    Returns:
        `d1_mse`, `d2_mse`, and `y_mse`, `cb_mse` and `cr_mse` on a scale of 0 to 1, for the metrics that were named. A
        pair gives NaN if either cloud is empty or has a point that is not finite.
    """
    check_option("batch_reduction", batch_reduction, ("mean", "sum", None))
    metrics = [metrics] if isinstance(metrics, str) else metrics
    for metric in metrics:
        check_option("a metric", metric, ("d1", "d2", "color"))
    pair = Batch(reference, "reference"), Batch(distorted, "distorted")
    check_shape("the reference", pair[0].points, (*pair[0].points.shape[:2], 3))
    forward, backward = match_points(pair[0], pair[1], 1, 2, both=True)
    squared = {}
    if "d1" in metrics or "d2" in metrics:
        offsets = [match.offsets(match.own.points, match.other.points).squeeze(2) for match in (forward, backward)]
    if "d1" in metrics:
        squared["d1_mse"] = [(each * each).sum(2) for each in offsets]
    if "d2" in metrics:
        normals = _neighbors_normals(forward, backward)
        squared["d2_mse"] = [(offsets[side] * normals[side]).sum(2).square() for side in (0, 1)]
    if "color" in metrics:
        first, second = _colors(pair[0]), _colors(pair[1])
        gaps = forward.offsets(first, second).squeeze(2), backward.offsets(second, first).squeeze(2)
        for channel, (red, green, blue) in enumerate(YCBCR):
            key = ("y_mse", "cb_mse", "cr_mse")[channel]
            squared[key] = [(red * gap[..., 0] + green * gap[..., 1] + blue * gap[..., 2]).square() for gap in gaps]
    # An empty decode must not look perfect.
    scored = forward._replace(finite=forward.finite & _has_points(pair[0]) & _has_points(pair[1]))
    return {
        key: reduce_batch(scored.spoil(torch.maximum(pair[0].mean(there), pair[1].mean(back))), batch_reduction)
        for key, (there, back) in squared.items()
    }


def d1_mse(reference: Any, distorted: Any, batch_reduction: str | None = "mean") -> Tensor:
    """The point-to-point error of `mpeg_errors`."""
    return mpeg_errors(reference, distorted, ["d1"], batch_reduction)["d1_mse"]


def d2_mse(reference: Any, distorted: Any, batch_reduction: str | None = "mean") -> Tensor:
    """The point-to-plane error of `mpeg_errors`."""
    return mpeg_errors(reference, distorted, ["d2"], batch_reduction)["d2_mse"]


def color_mse(reference: Any, distorted: Any, batch_reduction: str | None = "mean") -> Tensor:
    """(3,), or (N, 3) without a reduction: the Y, Cb and Cr errors of `mpeg_errors`."""
    return torch.stack(list(mpeg_errors(reference, distorted, ["color"], batch_reduction).values()), dim=-1)


def _has_points(batch: Batch) -> Tensor | bool:
    return batch.points.shape[1] > 0 if batch.lengths is None else batch.lengths > 0


def _colors(batch: Batch) -> Tensor:
    if batch.colors is None:
        raise InputError(f"{batch.name} has no colours; give it as Clouds(points, colors=...)", "missing_attribute")
    check_shape(f"the colours of {batch.name}", batch.colors, batch.points.shape)
    if not (batch.colors.is_floating_point() or batch.colors.dtype == torch.uint8):
        raise InputError(f"colours must be floats from 0 to 1, or uint8, not {batch.colors.dtype}")
    return widen(batch.colors) if batch.colors.is_floating_point() else batch.colors.to(batch.points.dtype) / 255


def _neighbors_normals(forward: Match, backward: Match) -> tuple[Tensor, Tensor]:
    """In each direction, (N, P, 3): the normal of each point's nearest.

    A distorted point's normal is the mean over the reference points whose nearest it is, and is not scaled to length 1.
    """
    reference = forward.own
    if reference.normals is None:
        normals = estimate_normals(*reference.for_search).to(reference.points.dtype)
    else:
        normals = reference.without_padding(widen(reference.normals))
    of_nearest = backward.take(normals).squeeze(2)
    if reference.normals is None:  # Their signs are arbitrary, so those that are to be averaged are made to agree.
        guides = forward.take(of_nearest).squeeze(2)
        normals = torch.where((normals * guides).sum(2, keepdim=True) < 0, -normals, normals)
    counted = reference.without_padding(torch.cat([normals, torch.ones_like(normals[..., :1])], dim=2))
    sums = counted.new_zeros((counted.shape[0], max(of_nearest.shape[1], 1), 4))
    totals = forward.take(sums.scatter_add(1, forward.rows.expand(-1, -1, 4), counted)).squeeze(2)
    return totals[..., :3] / totals[..., 3:].clamp(min=1), of_nearest
