"""A regressor whose score is exactly 1 for identical clouds and falls strictly as any feature grows.

It is an ensemble of nine members: for each of luma, chroma and curvature, one for each of three power means. A member
pools its features by its weighted mean, and turns that into a distortion that starts at 0 and grows as a power of it.
The score is 1 / (1 + a weighted sum of the distortions). Every weight is a softmax or an exponential, so these
properties hold whatever the parameters are.
"""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn

from gauge3d_models.features import FEATURE_SHAPE, VALUES

# Part of the file format: a change would alter the scores of every saved model.
KNEE = 0.01  # Features count on a logarithmic scale above this, and linearly below.
LEAST_SLOPE = 0.05  # Keeps nearly lossless decodes apart, where the power law is almost flat.
EXPONENTS = (1.0, 1e-6, -1.0)  # The arithmetic, the geometric (a limit at 0) and the harmonic mean.

# Training tries every combination of these.
SHRINKAGES = (0.1, 0.001)  # The pull of the pooling weights towards equal ones.
SHARES = ((0.9, 0.05, 0.05), (0.8, 0.05, 0.15), (1 / 3, 1 / 3, 1 / 3))  # Of luma, chroma and curvature.

STEPS = 200
MEMBERS = (len(EXPONENTS), len(VALUES))
INPUTS = 9  # For each value: three scales of (the mean of a, b and c; d; omega).
PRIOR = (0.7, 4.0)  # Log slope and midpoint: a square law that reaches distortion 1 at features of about 0.5.


class MonotoneNetwork(nn.Module):
    """Features (rows, 45) to scores (rows,) in 0..1."""

    pooling: Tensor
    curve: Tensor
    log_shares: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("pooling", torch.zeros(*MEMBERS, INPUTS))
        self.register_buffer("curve", torch.zeros(*MEMBERS, len(PRIOR)))
        self.register_buffer("log_shares", torch.zeros(len(VALUES)))

    def forward(self, features: Tensor) -> Tensor:
        by_value = distortions(mean_terms(features), _shares(self.pooling), self.curve).mean(0)
        total = (_shares(self.log_shares).unsqueeze(1) * by_value).sum(0)
        return (1 + total + LEAST_SLOPE * features.mean(1)).reciprocal()


def _shares(logits: Tensor) -> Tensor:
    """A softmax. torch's own wakes its threads even for one row, and they then spin on the kernels' cores."""
    powers = (logits - logits.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def mean_terms(features: Tensor) -> Tensor:
    """Features (rows, 45) to the terms of the power means (3, 3, 9, rows), less their value for identical clouds."""
    x = torch.unflatten(features.T, 0, FEATURE_SHAPE)
    shared_axes = torch.cat([x[:, :, :3].mean(2, keepdim=True), x[:, :, 3:]], 2).flatten(1, 2)
    return (features.new_tensor(EXPONENTS).view(-1, 1, 1, 1) * (shared_axes / KNEE).log1p()).expm1()


def distortions(terms: Tensor, pooling: Tensor, curve: Tensor) -> Tensor:
    """Each member's distortion (..., 3, 3, rows), from pooling weights (..., 3, 3, 9) and curves (..., 3, 3, 2)."""
    log_mean = (pooling.unsqueeze(-1) * terms).sum(-2).log1p() / terms.new_tensor(EXPONENTS).view(-1, 1, 1)
    slope, midpoint = curve[..., :1].exp(), curve[..., 1:]
    return (slope * log_mean).expm1() * (-slope * midpoint).exp()


def fit_monotone(features: Tensor, targets: Tensor, weights: Tensor) -> Iterator[dict[str, nn.Module]]:
    """For each row of `weights` (fits, rows), every candidate network by its description. Nothing here is random."""
    pooling, curve = _fit_members(mean_terms(features).contiguous(), targets, weights)
    for fit in range(len(weights)):
        candidates: dict[str, nn.Module] = {}
        for (index, shrinkage), shares in product(enumerate(SHRINKAGES), SHARES):
            network = MonotoneNetwork()
            network.pooling, network.curve = pooling[index, fit], curve[index, fit]
            network.log_shares = torch.tensor(shares).log()
            candidates[f"shrinkage {shrinkage:g}, shares {' / '.join(f'{share:.2f}' for share in shares)}"] = network
        yield candidates


def _fit_members(terms: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Pooling logits and curves, each (shrinkages, fits, 3, 3, ...), all trained as one batch.

    Each member is fitted to the ratings alone. Fitted jointly, luma would explain nearly everything, and damage to the
    geometry of an untextured object would go unseen.
    """
    batch = (len(SHRINKAGES), len(weights), *MEMBERS)
    prior = torch.tensor(PRIOR)
    pooling = torch.zeros(*batch, INPUTS, requires_grad=True)
    curve = prior.repeat(*batch, 1).requires_grad_()
    shrinkage = torch.tensor(SHRINKAGES).view(-1, 1, 1, 1)
    weights = (weights / weights.sum(1, keepdim=True))[:, None, None]
    optimizer = torch.optim.Adam([pooling, curve], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        errors = (1 + distortions(terms, pooling.softmax(-1), curve)).reciprocal() - targets
        penalty = (shrinkage * pooling.var(-1)).sum() + 1e-4 * (curve - prior).square().sum()
        optimizer.zero_grad()
        torch.autograd.backward((weights * errors.square()).sum() + penalty)
        optimizer.step()
        schedule.step()
    return pooling.detach(), curve.detach()
