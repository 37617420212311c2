"""ResGrouped-MLP and its training recipe, as published in section IV.D of the MS-ISSM paper."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gauge3d_models.features import Floats, Grid
from gauge3d_models.network import Weights

EPOCHS = 80
BATCH = 32
PLCC_WEIGHT = RANK_WEIGHT = 0.2


class GroupedLinear(nn.Module):
    """Independent linear layers side by side: (rows, groups * inputs) to (rows, groups * outputs)."""

    def __init__(self, groups: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(groups, outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(groups, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        x = torch.unflatten(x, 1, (len(self.weight), -1))
        if self.training:
            return (torch.einsum("rgi,goi->rgo", x, self.weight) + self.bias).flatten(1)
        # BLAS orders its sums by thread count and memory alignment; a score must depend on neither.
        return ((x.unsqueeze(2) * self.weight).sum(-1) + self.bias).flatten(1)


def _dense(groups: int, inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(GroupedLinear(groups, inputs, outputs), nn.BatchNorm1d(groups * outputs), nn.SiLU())


class Encoder(nn.Module):
    """Linear, batch norm and SiLU, then a residual block."""

    def __init__(self, groups: int, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.entry = _dense(groups, inputs, width)
        self.block = nn.Sequential(*(_dense(groups, width, width).append(nn.Dropout(dropout)) for _ in range(2)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry(x)
        return torch.add(x, self.block(x))


class Attention(nn.Module):
    """Channel attention with a reduction ratio of 4 (Eq. 18)."""

    def __init__(self, groups: int, width: int) -> None:
        super().__init__()
        self.squeeze = GroupedLinear(groups, width, width // 4)
        self.expand = GroupedLinear(groups, width // 4, width)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.expand(functional.silu(self.squeeze(x))))


class ResGroupedMLP(nn.Module):
    """A table of features to scores (rows,) in 0..1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        values, scales, terms = self._shape = Grid.of(names).shape
        self.register_buffer("mean", torch.zeros(len(names)))
        self.register_buffer("deviation", torch.ones(len(names)))
        self.layers = nn.Sequential(
            Encoder(scales * values, terms, 64, dropout=0.1),
            Attention(scales, values * 64),
            Encoder(scales, values * 64, 96, dropout=0.1),
            Attention(1, scales * 96),
            Encoder(1, scales * 96, 128, dropout=0.2),
            GroupedLinear(1, 128, 64),
            nn.SiLU(),
            GroupedLinear(1, 64, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        x = (log_modulus(features) - self.mean) / self.deviation
        by_scale = torch.unflatten(x, 1, self._shape).transpose(1, 2).flatten(1)
        return torch.sigmoid(self.layers(by_scale)).squeeze(1)


def log_modulus(x: Tensor) -> Tensor:
    """Eq. 17."""
    return x.sign() * x.abs().log1p()


def hybrid_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """Eq. 19: squared error, 1 - PLCC, and a ranking loss between the batch and a permutation of it."""
    plcc = functional.cosine_similarity(scores - scores.mean(), targets - targets.mean(), dim=0)
    other = torch.randperm(len(scores))
    rank = functional.margin_ranking_loss(scores, scores[other], (targets - targets[other]).sign())
    return functional.mse_loss(scores, targets) + PLCC_WEIGHT * (1 - plcc) + RANK_WEIGHT * rank


class PaperNetwork:
    """A trained ResGroupedMLP."""

    def __init__(self, weights: Weights, names: Sequence[str]) -> None:
        self.weights = weights
        with torch.device("meta"):  # Allocates nothing, and leaves the caller's random state alone.
            module = ResGroupedMLP(names)
        module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()}, assign=True)
        self._module = module.double().eval().requires_grad_(False)

    def score(self, features: Floats) -> float:
        with torch.inference_mode():
            return float(self._module(torch.from_numpy(features[None])))


def fit_paper(names: Sequence[str], features: Tensor, targets: Tensor, epochs: int = EPOCHS) -> ResGroupedMLP:
    """Train on a table of features and targets (rows,) in 0..1, and keep the last epoch."""
    network = ResGroupedMLP(names)
    deviation, network.mean = torch.std_mean(log_modulus(features), dim=0, correction=0)
    network.deviation = torch.where(deviation > 1e-6, deviation, 1.0)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=1e-2, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs, eta_min=1e-5)
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(features)), BATCH):
            if len(batch) > 1:  # Batch norm needs two rows.
                optimizer.zero_grad()
                torch.autograd.backward(hybrid_loss(network(features[batch]), targets[batch]))
                optimizer.step()
        schedule.step()
    return network
