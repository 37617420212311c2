"""Train a model: choose among a recipe's candidates and size the interval, both on held-out contents."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from gauge3d_models.agreement import srocc
from gauge3d_models.catalog import ModelError
from gauge3d_models.features import Floats
from gauge3d_models.model import serialise
from gauge3d_models.monotone_fit import fit_monotone
from gauge3d_models.network import Network, is_finite, run_network
from gauge3d_models.paper import PaperNetwork, fit_paper
from gauge3d_models.ratings import Mask, Ratings, groups

COVERAGE = 0.9


@dataclass(frozen=True)
class Recipe:
    """A way to train.

    `fit` takes the features' names and table, the targets and row weights (fits, rows). It yields the candidate
    networks of each fit, by their descriptions.
    """

    fit: Callable[[Sequence[str], Tensor, Tensor, Tensor], Iterator[dict[str, Network]]]
    metric: str  # Whose features it was designed for.
    folds: int
    chooses: bool


def _fit_as_published(
    names: Sequence[str], features: Tensor, targets: Tensor, weights: Tensor
) -> Iterator[dict[str, Network]]:
    for rows in weights > 0:
        fitted = fit_paper(names, features[rows], targets[rows]).state_dict()
        yield {"as published": PaperNetwork({name: values.numpy() for name, values in fitted.items()}, names)}


RECIPES = {
    "monotone": Recipe(fit_monotone, "msissm", folds=20, chooses=True),
    "paper": Recipe(_fit_as_published, "msissm", folds=5, chooses=False),
}


@dataclass(frozen=True)
class Trained:
    """A network and its record. `held_out` scores each training row by a fit that lacked its content."""

    network: Network
    info: dict[str, Any]
    held_out: Floats | None

    def to_bytes(self) -> bytes:
        return serialise(self.network, self.info)


def train(ratings: Ratings, recipe: str, seed: int = 0, interval: bool = True, progress: bool = False) -> Trained:
    """Train on all of `ratings`. `interval=False` spares a recipe with nothing to choose its extra fits."""
    plan, features = RECIPES[recipe], ratings.features
    assert features is not None, "a model is trained on features, not on scores"
    folds = ratings.folds(plan.folds) if interval or plan.chooses else []
    if len(folds) == 1 or len(ratings) < 2:
        raise ModelError("training needs at least two contents, so that one can be held out")
    held_out: dict[str, Floats] = {}
    with _reproducible(seed):
        # The fit to all rows comes first, so that its random numbers do not depend on the folds.
        weights = _row_weights(ratings, [np.ones(len(ratings), bool), *(~fold for fold in folds)])
        tensors = (torch.tensor(x, dtype=torch.float32) for x in (ratings.values, ratings.target, weights))
        fits = plan.fit(features.names, *tensors)
        for index, candidates in enumerate(tqdm(fits, "training", len(weights), unit="fit", disable=not progress)):
            if index == 0:
                final = candidates
                continue
            rows = folds[index - 1]
            for label, network in candidates.items():
                scores = held_out.setdefault(label, np.empty(len(ratings)))
                scores[rows] = run_network(network, ratings.values[rows])
    chosen = max(final, key=lambda label: _merit(held_out[label], ratings)) if plan.chooses else next(iter(final))
    network = final[chosen]
    if not is_finite(network):
        raise ModelError("training diverged; check the table's features for values far out of the usual")
    info = {
        "metric": features.metric,
        "features": list(features.names),
        "architecture": recipe,
        "margin": _margin(held_out[chosen] - ratings.target) if folds else None,
        "candidates": len(final),
        "chosen": chosen,
        "seed": seed,
        "contents": sorted(groups(ratings.content)),
    }
    return Trained(network, info, held_out.get(chosen))


def _row_weights(ratings: Ratings, masks: list[Mask]) -> Floats:
    """Every content counts equally, however many data sets rated it."""
    _, index, counts = np.unique(ratings.content, return_inverse=True, return_counts=True)
    return np.asarray(np.array(masks) / counts[index])


def _merit(scores: Floats, ratings: Ratings) -> float:
    return float(np.nansum([srocc(scores[rows], ratings.mos[rows]) for rows in groups(ratings.dataset).values()]))


def _margin(errors: Floats) -> float:
    """The conformal quantile of the held-out errors; the whole scale if there are too few to tell."""
    rank = math.ceil(COVERAGE * (len(errors) + 1))
    return round(float(np.sort(np.abs(errors))[rank - 1]), 4) if rank <= len(errors) else 1.0


@contextmanager
def _reproducible(seed: int) -> Iterator[None]:
    """Seed torch and keep it to one thread, whose number would change the rounding; then restore both."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
