"""What every architecture offers once it is trained."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gauge3d_models.features import Floats

Weights = dict[str, NDArray[Any]]


class Network(Protocol):
    weights: Weights

    def score(self, features: Floats) -> float:
        """From 0 to 1, for one row of features, computed on the CPU in float64."""


def run_network(network: Network, features: Floats, ceilings: ArrayLike = 1.0) -> Floats:
    """Rows go one by one, since vectorised functions round by position in the batch."""
    return under_ceilings(np.array([network.score(row.copy()) for row in features]), ceilings)


def under_ceilings(scores: Floats, ceilings: ArrayLike) -> Floats:
    return np.array(list(map(under_ceiling, scores.tolist(), np.broadcast_to(ceilings, len(scores)).tolist())))


def under_ceiling(score: float, ceiling: float) -> float:
    """A soft minimum: the 4-norm of the two values' odds. A hard one would be flat in all other damage."""
    if ceiling >= 1 or score <= 0:
        return score
    odds, other = 1 / score - 1, 1 / ceiling - 1
    return min(score, 1 / (1 + math.sqrt(math.hypot(odds * odds, other * other))))


def is_finite(network: Network) -> bool:
    return all(np.isfinite(values).all() for values in network.weights.values())
