"""A regressor whose score is exactly 1 for identical clouds and falls strictly as any feature grows.

It is an ensemble of nine members: for each of luma, chroma and curvature, one for each of three power means. A member
pools its features by its weighted mean, and turns that into a distortion that starts at 0 and grows as a power of it.
The score is 1 / (1 + a weighted sum of the distortions). Every weight is a softmax or an exponential, so these
properties hold whatever the parameters are.

The formula is written for NumPy and torch alike (`xp`). Scoring uses NumPy, which spares a command torch's import.
"""

from types import ModuleType
from typing import Any

import numpy as np

from gauge3d_models.features import FEATURE_SHAPE, VALUES, Floats
from gauge3d_models.network import State

# Part of the file format: a change would alter the scores of every saved model.
KNEE = 0.01  # Features count on a logarithmic scale above this, and linearly below.
LEAST_SLOPE = 0.05  # Keeps nearly lossless decodes apart, where the power law is almost flat.
EXPONENTS = (1.0, 1e-6, -1.0)  # The arithmetic, the geometric (a limit at 0) and the harmonic mean.

MEMBERS = (len(EXPONENTS), len(VALUES))
INPUTS = 9  # For each value: three scales of (the mean of a, b and c; d; omega).
SHAPES = {"pooling": (*MEMBERS, INPUTS), "curve": (*MEMBERS, 2), "log_shares": (len(VALUES),)}


class MonotoneNetwork:
    def __init__(self, state: State) -> None:
        if {name: values.shape for name, values in state.items()} != SHAPES:
            raise ValueError("its tensors are not those of a monotone network")
        self.state = state
        self._pooling, self._shares = _softmax(state["pooling"]), _softmax(state["log_shares"])
        self._curve = state["curve"].astype(np.float64)

    def score(self, features: Floats) -> float:
        by_value = distortions(np, mean_terms(np, features[None]), self._pooling, self._curve).mean(0)[:, 0]
        return float(1 / (1 + (self._shares * by_value).sum() + LEAST_SLOPE * features.mean()))


def _softmax(logits: Any) -> Any:
    powers = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def mean_terms(xp: ModuleType, features: Any) -> Any:
    """Features (rows, 45) to the terms of the power means (3, 3, 9, rows), less their value for identical clouds."""
    x = features.T.reshape(*FEATURE_SHAPE, -1)
    shared_axes = xp.concatenate([x[:, :, :3].mean(2)[:, :, None], x[:, :, 3:]], 2).reshape(len(VALUES), INPUTS, -1)
    return xp.expm1(xp.asarray(EXPONENTS, dtype=x.dtype).reshape(-1, 1, 1, 1) * xp.log1p(shared_axes / KNEE))


def distortions(xp: ModuleType, terms: Any, pooling: Any, curve: Any) -> Any:
    """Each member's distortion (..., 3, 3, rows), from pooling weights (..., 3, 3, 9) and curves (..., 3, 3, 2)."""
    exponents = xp.asarray(EXPONENTS, dtype=terms.dtype).reshape(-1, 1, 1)
    log_mean = xp.log1p((pooling[..., None] * terms).sum(-2)) / exponents
    slope, midpoint = xp.exp(curve[..., :1]), curve[..., 1:]
    return xp.expm1(slope * log_mean) * xp.exp(-slope * midpoint)
