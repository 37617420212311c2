"""Fit the monotone regressor."""

from collections.abc import Iterator, Sequence
from itertools import product

import torch
from torch import Tensor

from gauge3d_models.features import Grid
from gauge3d_models.monotone import MonotoneNetwork, distortions, mean_terms, shapes
from gauge3d_models.network import Network

# Training tries every combination of these.
SHRINKAGES = (0.1, 0.001)  # The pull of the pooling weights towards equal ones.
# The values' shares of the score. Equal ones are always tried too.
SHARES: dict[tuple[str, ...], list[tuple[float, ...]]] = {
    ("luma", "chroma", "curvature"): [(0.9, 0.05, 0.05), (0.8, 0.05, 0.15)]
}

STEPS = 200
PRIOR = (0.7, 4.0)  # Log slope and midpoint: a square law that reaches distortion 1 at features of about 0.5.


def fit_monotone(
    names: Sequence[str], features: Tensor, targets: Tensor, weights: Tensor
) -> Iterator[dict[str, Network]]:
    """For each row of `weights` (fits, rows), every candidate network by its description. Nothing here is random."""
    grid = Grid.of(names)
    splits = [*SHARES.get(grid.values, []), (1 / len(grid.values),) * len(grid.values)]
    pooling, curve = _fit_members(grid, mean_terms(torch, features, grid).contiguous(), targets, weights)
    for fit in range(len(weights)):
        candidates: dict[str, Network] = {}
        for (index, shrinkage), shares in product(enumerate(SHRINKAGES), splits):
            fitted = {
                "pooling": pooling[index, fit],
                "curve": curve[index, fit],
                "log_shares": torch.tensor(shares).log(),
            }
            network = MonotoneNetwork({name: values.numpy() for name, values in fitted.items()}, names)
            candidates[f"shrinkage {shrinkage:g}, shares {' / '.join(f'{share:.2f}' for share in shares)}"] = network
        yield candidates


def _fit_members(grid: Grid, terms: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Pooling logits and curves, each (shrinkages, fits, means, values, ...), all trained as one batch.

    Each member is fitted to the ratings alone. Fitted jointly, luma would explain nearly everything, and damage to the
    geometry of an untextured object would go unseen.
    """
    *members, inputs = shapes(grid)["pooling"]
    batch = (len(SHRINKAGES), len(weights), *members)
    prior = torch.tensor(PRIOR)
    pooling = torch.zeros(*batch, inputs, requires_grad=True)
    curve = prior.repeat(*batch, 1).requires_grad_()
    shrinkage = torch.tensor(SHRINKAGES).view(-1, 1, 1, 1)
    weights = (weights / weights.sum(1, keepdim=True))[:, None, None]
    optimizer = torch.optim.Adam([pooling, curve], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        errors = (1 + distortions(torch, terms, pooling.softmax(-1), curve)).reciprocal() - targets
        penalty = (shrinkage * pooling.var(-1, correction=min(inputs - 1, 1))).sum() + 1e-4 * (
            curve - prior
        ).square().sum()
        optimizer.zero_grad()
        torch.autograd.backward((weights * errors.square()).sum() + penalty)
        optimizer.step()
        schedule.step()
    return pooling.detach(), curve.detach()
