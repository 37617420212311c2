"""What every architecture offers once it is trained."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gauge3d_models.features import Floats

Weights = dict[str, NDArray[Any]]


class Network(Protocol):
    weights: Weights

    def score(self, features: Floats) -> float:
        """From 0 to 1, for one row of features, computed on the CPU in float64."""


def run_network(network: Network, features: Floats) -> Floats:
    """Rows go one by one, since vectorised functions round by position in the batch."""
    return np.array([network.score(row.copy()) for row in features], dtype=np.float64)


def is_finite(network: Network) -> bool:
    return all(np.isfinite(values).all() for values in network.weights.values())
