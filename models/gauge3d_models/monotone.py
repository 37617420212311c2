"""A regressor whose score is exactly 1 for identical clouds and falls strictly as any feature grows.

It is an ensemble. Each value of the features' `Grid`, such as luma, has a member for each of three power means, which
pools its features by its weighted mean, and turns that into a distortion that starts at 0 and grows as a power of it.
The score is 1 / (1 + a weighted sum of the distortions). Every weight is a softmax or an exponential, so these
properties hold whatever the parameters are.

The formula is written for NumPy and torch alike (`xp`). Scoring uses NumPy, which spares a command torch's import.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from gauge3d_models.features import Floats, Grid
from gauge3d_models.network import Weights

# Part of the file format: a change would alter the scores of every saved model.
KNEE = 0.01  # Features count on a logarithmic scale above this, and linearly below.
LEAST_SLOPE = 0.05  # Keeps nearly lossless decodes apart, where the power law is almost flat.
EXPONENTS = (1.0, 1e-6, -1.0)  # The arithmetic, the geometric (a limit at 0) and the harmonic mean.
_AXES = ("a", "b", "c")  # The coefficients of x, y and z, which count as one input: their mean.


def shapes(grid: Grid) -> dict[str, tuple[int, ...]]:
    """Of the weights of a network for these features."""
    members, terms = (len(EXPONENTS), len(grid.values)), len(grid.terms) - 2 * (grid.terms[:3] == _AXES)
    return {"pooling": (*members, len(grid.scales) * terms), "curve": (*members, 2), "log_shares": members[1:]}


class MonotoneNetwork:
    def __init__(self, weights: Weights, names: Sequence[str]) -> None:
        self.weights, self._grid = weights, Grid.of(names)
        if {name: values.shape for name, values in weights.items()} != shapes(self._grid):
            raise ValueError("its tensors are not those of a monotone network")
        self._pooling, self._shares = _softmax(weights["pooling"]), _softmax(weights["log_shares"])
        self._curve = weights["curve"].astype(np.float64)

    def score(self, features: Floats) -> float:
        by_value = distortions(np, mean_terms(np, features[None], self._grid), self._pooling, self._curve).mean(0)[:, 0]
        return float(1 / (1 + (self._shares * by_value).sum() + LEAST_SLOPE * features.mean()))


def _softmax(logits: Any) -> Any:
    powers = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def mean_terms(xp: ModuleType, features: Any, grid: Grid) -> Any:
    """The terms of the power means (means, values, inputs, rows), less what they are for identical clouds."""
    x = features.T.reshape(*grid.shape, -1)
    if grid.terms[:3] == _AXES:
        x = xp.concatenate([x[:, :, :3].mean(2)[:, :, None], x[:, :, 3:]], 2)
    inputs = x.reshape(len(grid.values), -1, len(features))
    return xp.expm1(xp.asarray(EXPONENTS, dtype=x.dtype).reshape(-1, 1, 1, 1) * xp.log1p(inputs / KNEE))


def distortions(xp: ModuleType, terms: Any, pooling: Any, curve: Any) -> Any:
    """Each member's distortion (..., means, values, rows), from pooling weights and curves in `shapes`."""
    exponents = xp.asarray(EXPONENTS, dtype=terms.dtype).reshape(-1, 1, 1)
    log_mean = xp.log1p((pooling[..., None] * terms).sum(-2)) / exponents
    slope, midpoint = xp.exp(curve[..., :1]), curve[..., 1:]
    return xp.expm1(slope * log_mean) * xp.exp(-slope * midpoint)
