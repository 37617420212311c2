"""The regressor of the gauge score: a monotone base, and a correction of any sign that can move it only a little.

Each is the mean of a few members. A member is a smooth maximum of some terms, each linear in the inputs' logarithms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gauge3d_models.features import Floats
from gauge3d_models.network import Weights

# Part of the file format: a change would alter the scores of every saved model.
DIFFERENCES = (
    *("y_mean", "u_mean", "v_mean", "y_var", "u_var", "v_var"),
    *("colour_var_sum", "colour_omnivariance", "colour_entropy", "spread_1", "spread_2", "spread_3"),
    *("anisotropy", "planarity", "linearity", "surface_variation", "sphericity"),
)
COLOR_DIFFERENCES = DIFFERENCES[:9]
_ERRORS = ("error", "error_3", "centroid_shift", "centroid_shift_3")
# Lengths enter as ratios, so that their unit cancels.
RATIOS = (
    *((error, length) for length in ("match_offset", "own_offset_3") for error in _ERRORS),
    ("own_offset_3", "match_offset"),
    ("match_offset_3", "own_offset_3"),
    ("match_offset_3", "match_offset"),
)
REACH = 0.5  # How far the correction may move the score, in logit.
GATE = 0.1  # Within about this of the base's logit for identical clouds, the score rises to exactly 1.


class Members(NamedTuple):
    """A member's logit is `offset - slope * smooth_maximum(biases + log(1 + inputs / knees) @ weights)`."""

    knees: Floats  # (inputs,)
    weights: Floats  # (members, inputs, terms)
    biases: Floats  # (members, terms)
    offset: Floats  # (members,)
    slope: Floats

    def logit(self, inputs: Floats) -> Floats:
        """The members' mean, for each row."""
        terms = self.biases[:, None] + np.log1p(inputs / self.knees) @ self.weights
        return np.asarray((self.offset[:, None] - self.slope[:, None] * np.logaddexp.reduce(terms, -1)).mean(0))

    def named(self, part: str) -> Weights:
        return {f"{part}.{name}": values for name, values in self._asdict().items()}


def inputs_of(features: Floats, names: Sequence[str]) -> Floats:
    """(rows, inputs): the odds of the `DIFFERENCES`, then the `RATIOS`, which are infinite where they divide by 0."""
    columns = dict(zip(names, features.T, strict=True))
    differences = np.minimum([columns[name] for name in DIFFERENCES], 1.0)
    above, below = (np.array([columns[pair[side]] for pair in RATIOS]) for side in (0, 1))
    with np.errstate(divide="ignore", over="ignore"):
        ratios = np.divide(above, below, out=np.zeros_like(above), where=above > 0)
    return np.vstack([differences / (1.02 - differences), ratios]).T


class GaugeNetwork:
    """A network whose weights have no `correction` is the base alone."""

    def __init__(self, weights: Weights, names: Sequence[str]) -> None:
        self.weights, self._names = weights, names
        self._base = self._members("base")
        self._correction = self._members("correction") if "correction.weights" in weights else None
        self.scores(np.zeros((1, len(names))))  # Raises if the tensors or the names do not fit.

    def _members(self, part: str) -> Members:
        members = Members(*(self.weights[f"{part}.{name}"].astype(np.float64) for name in Members._fields))
        if not (members.knees > 0).all():
            raise ValueError("its tensors are not those of a gauge network")
        return members

    def score(self, features: Floats) -> float:
        return float(self.scores(features[None])[0])

    def scores(self, features: Floats) -> Floats:
        """For many rows at once. A row's last digits may then depend on its place."""
        inputs = inputs_of(features, self._names)
        differences = inputs[:, : len(DIFFERENCES)]
        logit = self._base.logit(differences)
        gate = -np.expm1(-np.maximum(self._base.logit(0 * differences) - logit, 0) / GATE)
        if self._correction is not None:
            corrected = self._correction.logit(np.clip(inputs, self.weights["low"], self.weights["high"]))
            logit += np.clip(corrected - logit, -REACH, REACH)
        # The rated stimuli say little of the top of the scale, where the fit is almost flat. This keeps it in order.
        moved = self.weights["least_slope"] * np.minimum(inputs[:, len(DIFFERENCES)], 1)
        return np.asarray(1 / (1 + gate * np.exp(-logit) + moved))
