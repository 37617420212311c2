"""The k nearest points, with the signatures, results and padding of PyTorch3D's."""

from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gauge3d.errors import InputError
from gauge3d.losses.clouds import Batch, check_option, check_shape
from gauge3d.losses.search import find_neighbors


class KNN(NamedTuple):
    """Where a row of `p1` is padding, or a cloud of `p2` has fewer than K points, `dists` and `idx` hold 0."""

    dists: Tensor  # (N, P1, K) squared L2 distances, or plain L1 distances
    idx: Tensor  # (N, P1, K) int64 rows of `p2`
    knn: Tensor | None  # (N, P1, K, D) the neighbours themselves, if they were asked for


def knn_points(
    p1: Any,
    p2: Any,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    norm: int = 2,
    K: int = 1,
    version: int = -1,
    return_nn: bool = False,
    return_sorted: bool = True,
) -> KNN:
    """For each point of `p1`, its `K` nearest in the same cloud of `p2`. At one distance, the earlier row is nearer.

    Args:
        p1: (N, P1, D) with D from 1 to 3; or `Clouds`, or the result of `prepare`.
        p2: (N, P2, D), likewise.
        lengths1: (N,) how many rows of each cloud of `p1` are points. By default, all.
        lengths2: (N,), likewise.
        norm: 2 for squared L2 distances, or 1 for L1.
        version: from -1 to 3. PyTorch3D chooses by it among kernels that give one result; here there is one kernel.
        return_nn: whether to give `knn`.
        return_sorted: whether `dists` must never fall from one neighbour to the next. Without it they may, by rounding.

    The distances of a pair of clouds are NaN if either has a point that is not finite.
    """
    check_option("version", version, (-1, 0, 1, 2, 3))
    if not isinstance(K, Integral) or K < 1:
        raise InputError(f"K must be a positive whole number, not {K!r}", "invalid_option")
    own, other = Batch(p1, "p1", lengths1), Batch(p2, "p2", lengths2)
    (match,) = match_points(own, other, int(K), norm, both=False)
    dists, idx = match.distances(norm), match.rows
    if K > 1 and return_sorted:
        found = match.found()
        order = (dists if found is None else torch.where(found, dists, torch.inf)).detach().argsort(dim=2, stable=True)
        dists, idx = dists.gather(2, order), idx.gather(2, order)
    return KNN(dists, idx, knn_gather(other.points, idx, other.lengths) if return_nn else None)


def knn_gather(x: Tensor, idx: Tensor, lengths: Tensor | None = None) -> Tensor:
    """(N, L, K, U): the rows of an (N, M, U) `x` that an (N, L, K) `idx` names; 0 from each cloud's length on."""
    if x.ndim != 3 or idx.ndim != 3 or x.shape[0] != idx.shape[0]:
        raise InputError(f"x must be (N, M, U) and idx (N, L, K), not {tuple(x.shape)} and {tuple(idx.shape)}")
    if lengths is not None:
        check_shape("lengths", lengths, x.shape[:1])
        lengths = lengths.to(x.device)
    taken, exists = _take(x, idx), _ranks_that_exist(idx, x.shape[1], lengths)
    return taken if exists is None else torch.where(exists[..., None], taken, 0)


def _take(values: Tensor, rows: Tensor) -> Tensor:
    width = values.shape[2]
    if values.shape[1] == 0:
        values = torch.nn.functional.pad(values, (0, 0, 0, 1))
    return values.gather(1, rows.flatten(1)[..., None].expand(-1, -1, width)).view(*rows.shape, width)


def _ranks_that_exist(rows: Tensor, most: int, lengths: Tensor | None) -> Tensor | None:
    """(N or 1, 1, K), or None if all do."""
    if lengths is None and most >= rows.shape[2]:
        return None
    return torch.arange(rows.shape[2], device=rows.device)[None, None] < (
        most if lengths is None else lengths[:, None, None]
    )


class Match(NamedTuple):
    """The neighbours that the points of one batch have in another."""

    own: Batch
    other: Batch
    rows: Tensor  # (N, P, K)
    finite: Tensor  # (N,) whether both clouds are

    def found(self) -> Tensor | None:
        """Where there is a point and a neighbour, in a shape that broadcasts to that of `rows`; None for everywhere."""
        exists, valid = _ranks_that_exist(self.rows, self.other.points.shape[1], self.other.lengths), self.own.valid
        if valid is None:
            return exists
        return valid[..., None] if exists is None else valid[..., None] & exists

    def offsets(self, own: Tensor, other: Tensor) -> Tensor:
        """(N, P, K, U): each point's values less its neighbours'. They are 0 where there is none."""
        return self._where_found(own[:, :, None] - _take(other, self.rows))

    def take(self, other: Tensor) -> Tensor:
        """(N, P, K, U): the neighbours' values. They are 0 where there is none."""
        return self._where_found(_take(other, self.rows))

    def distances(self, norm: int) -> Tensor:
        offsets = self.offsets(self.own.points, self.other.points)
        # As in PyTorch3D, the slope of an L1 distance is -1 along an axis on which the two points agree.
        terms = torch.where(offsets > 0, offsets, -offsets) if norm == 1 else offsets * offsets
        return self.spoil(terms.sum(3))

    def spoil(self, values: Tensor) -> Tensor:
        """Make (N, ...) values NaN for clouds that are not finite. A factor does that to their gradients as well."""
        factors = torch.where(self.finite, 1.0, torch.nan).to(values.dtype)
        return values * factors[(..., *[None] * (values.ndim - 1))]

    def _where_found(self, values: Tensor) -> Tensor:
        found = self.found()
        return values if found is None else torch.where(found[..., None], values, 0)


def match_points(own: Batch, other: Batch, k: int, norm: int, both: bool) -> list[Match]:
    """The neighbours of the first batch's points in the second; and with `both`, then the other way round."""
    check_option("norm", norm, (1, 2))
    a, b = own.points, other.points
    if a.shape[0] != b.shape[0] or a.shape[2] != b.shape[2]:
        raise InputError(
            f"{own.name} and {other.name} must agree in N and D, but have shapes {tuple(a.shape)} and {tuple(b.shape)}"
        )
    if a.device != b.device:
        raise InputError(f"{own.name} is on {a.device}, but {other.name} is on {b.device}")
    forward, backward, finite = find_neighbors(*own.for_search, *other.for_search, k, int(norm), both)
    return [Match(own, other, forward, finite), *([Match(other, own, backward, finite)] if both else [])]
