"""Fit the regressor of the gauge score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from gauge3d_models.features import Floats
from gauge3d_models.gauge import COLOR_DIFFERENCES, DIFFERENCES, GaugeNetwork, Members, inputs_of
from gauge3d_models.network import Network
from gauge3d_models.ratings import Ladders, Mask, Ratings

MEMBERS = 3
STEPS = 120
FULL_WEIGHT_ROWS = 200  # Every data set counts equally, except that one with fewer rows counts less.
LADDER_WEIGHT, LADDER_MARGIN = 3.0, 0.1
STRICTNESS_PULL = 0.001  # Towards a common offset and slope for all the data sets.
# In the base, every difference counts a little, even one that the rated stimuli never show. Blue and yellow casts are
# such a kind in the public data sets, and plain to see.
LEAST_WEIGHT, LEAST_WEIGHTS = 0.01, {"u_mean": 0.2}
LEAST_SLOPE = 0.1  # The odds of the score grow by this times the first ratio, which tells how far points have moved.


class _Shape(NamedTuple):
    terms: int
    knee: float  # As a share of each input's median.
    shrinkage: float


BASE, CORRECTION = _Shape(4, 1.0, 1e-4), _Shape(6, 0.1, 2e-4)


def fit_gauge(
    ratings: Ratings, masks: Sequence[Mask], seed: int, ladders: Ladders | None
) -> Iterator[dict[str, Network]]:
    """A network for each mask of rows. Only ladders keep a correction in order, so without them it has none."""
    assert ratings.features is not None
    names = ratings.features.names
    for rows in masks:
        part, random = ratings[rows], np.random.default_rng(seed)
        kept = ladders and ladders.without(ratings.content[~rows])
        every = inputs_of(np.vstack([part.values, *(_with_plain_copies(kept, names) if kept else [])]), names)
        least = np.array([LEAST_WEIGHTS.get(name, LEAST_WEIGHT) for name in DIFFERENCES])
        weights = _fit_members(BASE, part, every[:, : len(DIFFERENCES)], least, random).named("base")
        weights["least_slope"] = np.array([LEAST_SLOPE])
        if kept:
            low = np.where(np.isfinite(every), every, np.inf).min(0)
            low = np.where(np.isfinite(low), low, 0)
            high = np.where(np.isfinite(every), every, 0).max(0)
            correction = _fit_members(CORRECTION, part, np.clip(every, low, high), np.full(len(low), -np.inf), random)
            weights |= correction.named("correction") | {"low": low, "high": high}
        stored = {name: values.astype(np.float32) for name, values in weights.items()}
        yield {"base and correction" if ladders else "base alone": GaugeNetwork(stored, names)}


def _with_plain_copies(ladders: Ladders, names: Sequence[str]) -> list[Floats]:
    """The rows before and after each step. One that moves the points counts again, as for a cloud without colours."""
    error, plain = names.index("error"), [name not in COLOR_DIFFERENCES for name in names]
    moves = ladders.after[:, error] > ladders.before[:, error]
    return [np.vstack([side, side[moves] * plain]) for side in (ladders.before, ladders.after)]


def _fit_members(
    shape: _Shape, ratings: Ratings, inputs: Floats, least: Floats, random: np.random.Generator
) -> Members:
    """`inputs` has a row for each rating; then for each step of the ladders, if any, before it and then after it."""
    rated = inputs[: len(ratings)]
    knees = shape.knee * np.array([np.median(own[own > 1e-9]) if (own > 1e-9).any() else 1.0 for own in rated.T])
    logarithms = np.log1p(inputs / knees)
    mean, deviation = logarithms[: len(ratings)].mean(0), logarithms[: len(ratings)].std(0)
    deviation = np.maximum(deviation, 0.1)  # An input that hardly varies in a small table must not be magnified.
    loss = _Loss(shape, ratings, (logarithms - mean) / deviation)
    bounds = Bounds(np.concatenate([np.tile(least, shape.terms), np.full(loss.others, -np.inf)]), np.inf)
    fits = []
    for _ in range(MEMBERS):
        spread = 0.7 * random.exponential(size=shape.terms * len(knees)) ** 2 / len(knees)
        start = np.concatenate([spread, np.full(shape.terms, -np.log(shape.terms)), np.zeros(2 * len(loss.shares))])
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": STEPS})
        weights, biases, offsets, log_slopes = loss.unpack(found.x)
        weights = weights / deviation
        fits.append((weights.T, biases - weights @ mean, loss.shares @ offsets, np.exp(loss.shares @ log_slopes)))
    return Members(knees, *map(np.array, zip(*fits, strict=True)))


class _Loss:
    """Of one member, with its gradient. Each data set has its own offset and slope, for how strict its viewers were."""

    def __init__(self, shape: _Shape, ratings: Ratings, inputs: Floats) -> None:
        self._shape, self._inputs, self._targets = shape, np.ascontiguousarray(inputs.T), ratings.target
        _, self._dataset, rows = np.unique(ratings.dataset, return_inverse=True, return_counts=True)
        shares = np.minimum(rows / FULL_WEIGHT_ROWS, 1)
        self.shares = shares / shares.sum()
        self._row_weights = (self.shares / rows)[self._dataset]
        self.others = shape.terms + 2 * len(rows)  # The parameters besides the weights.

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The weights (terms, inputs), the biases, and each data set's offset and the logarithm of its slope."""
        weights, biases, own = np.split(parameters, [-self.others, self._shape.terms - self.others])
        offsets, log_slopes = own.reshape(2, -1)
        return weights.reshape(self._shape.terms, -1), biases, offsets, log_slopes

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        weights, biases, offsets, log_slopes = self.unpack(parameters)
        terms = weights @ self._inputs + biases[:, None]
        powers = np.exp(terms - terms.max(0))
        damage = terms.max(0) + np.log(powers.sum(0))
        rated, slopes = damage[: len(self._targets)], np.exp(log_slopes)[self._dataset]
        predicted = expit(offsets[self._dataset] - slopes * rated)
        errors = predicted - self._targets
        before, after = damage[len(rated) :].reshape(2, -1)
        disorder, per_step = np.maximum(before - after + LADDER_MARGIN, 0), LADDER_WEIGHT / max(len(before), 1)
        loss = self._row_weights @ errors**2 + per_step * disorder @ disorder
        loss += self._shape.shrinkage * (weights**2).sum() + STRICTNESS_PULL * (offsets**2 + log_slopes**2).sum()

        by_logit = 2 * self._row_weights * errors * predicted * (1 - predicted)
        by_damage = np.concatenate([-by_logit * slopes, 2 * per_step * disorder, -2 * per_step * disorder])
        by_term = powers * (by_damage / powers.sum(0))
        gradient = (
            (by_term @ self._inputs.T + 2 * self._shape.shrinkage * weights).ravel(),
            by_term.sum(1),
            np.bincount(self._dataset, by_logit) + 2 * STRICTNESS_PULL * offsets,
            np.bincount(self._dataset, -by_logit * slopes * rated) + 2 * STRICTNESS_PULL * log_slopes,
        )
        return 100 * float(loss), 100 * np.concatenate(gradient)  # Scaled to suit L-BFGS-B's tolerances.
