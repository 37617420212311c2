"""Train a model: choose among a recipe's candidates and size the interval, both on held-out contents."""

import math
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
from tqdm import tqdm

from gauge3d_models.agreement import srocc
from gauge3d_models.catalog import ModelError
from gauge3d_models.extras import require_torch
from gauge3d_models.features import Floats
from gauge3d_models.header import CEILING
from gauge3d_models.model import serialise
from gauge3d_models.network import Network, is_finite, run_network
from gauge3d_models.ratings import Ladders, Ratings, groups

COVERAGE = 0.9


@dataclass(frozen=True)
class Recipe:
    """A way to train.

    `fit` names a function, which is imported only when it is needed. It takes the ratings, a mask of rows for each
    fit, a seed and the ladders, and yields the candidate networks of each fit, by their descriptions.
    """

    fit: str
    metric: str  # Whose features it was designed for.
    folds: int
    chooses: bool = False
    takes_ladders: bool = False
    needs_torch: bool = False


RECIPES = {
    "gauge": Recipe("gauge3d_models.gauge_fit:fit_gauge", "gauge", folds=13, takes_ladders=True),
    "monotone": Recipe("gauge3d_models.torch_recipes:monotone", "msissm", folds=20, chooses=True, needs_torch=True),
    "paper": Recipe("gauge3d_models.torch_recipes:paper", "msissm", folds=5, needs_torch=True),
}


@dataclass(frozen=True)
class Trained:
    """A network and its record. `held_out` scores each training row by a fit that lacked its content."""

    network: Network
    info: dict[str, Any]
    held_out: Floats | None

    def to_bytes(self) -> bytes:
        return serialise(self.network, self.info)


def train(
    ratings: Ratings,
    recipe: str,
    seed: int = 0,
    interval: bool = True,
    progress: bool = False,
    ladders: Ladders | None = None,
) -> Trained:
    """Train on all of `ratings`. `interval=False` spares a recipe with nothing to choose its extra fits."""
    plan, features = RECIPES[recipe], ratings.features
    assert features is not None, "a model is trained on features, not on scores"
    folds = ratings.folds(plan.folds) if interval or plan.chooses else []
    if len(folds) == 1 or len(ratings) < 2:
        raise ModelError("training needs at least two contents, so that one can be held out")
    held_out: dict[str, Floats] = {}
    # The fit to all rows comes first, so that its random numbers do not depend on the folds.
    masks = [np.ones(len(ratings), bool), *(~fold for fold in folds)]
    if plan.needs_torch:
        require_torch(f"the recipe {recipe}", ModelError)
    fits = resolve_name(plan.fit)(ratings, masks, seed, ladders)
    for index, candidates in enumerate(tqdm(fits, "training", len(masks), unit="fit", disable=not progress)):
        if index == 0:
            final = candidates
            continue
        rows = folds[index - 1]
        for label, network in candidates.items():
            scores = held_out.setdefault(label, np.empty(len(ratings)))
            scores[rows] = run_network(network, ratings.values[rows], ratings.ceiling[rows])
    chosen = max(final, key=lambda label: _merit(held_out[label], ratings)) if plan.chooses else next(iter(final))
    network = final[chosen]
    if not is_finite(network):
        raise ModelError("training diverged; check the table's features for values far out of the usual")
    info = {
        "metric": features.metric,
        "features": list(features.names),
        "architecture": recipe,
        "ceiling": CEILING,
        "margin": _margin(held_out[chosen] - ratings.target) if folds else None,
        "candidates": len(final),
        "chosen": chosen,
        "seed": seed,
        "contents": sorted(groups(ratings.content)),
        "ladder_contents": sorted(groups(ladders.content)) if ladders else [],
    }
    return Trained(network, info, held_out.get(chosen))


def _merit(scores: Floats, ratings: Ratings) -> float:
    return float(np.nansum([srocc(scores[rows], ratings.mos[rows]) for rows in groups(ratings.dataset).values()]))


def _margin(errors: Floats) -> float:
    """The conformal quantile of the held-out errors; the whole scale if there are too few to tell."""
    rank = math.ceil(COVERAGE * (len(errors) + 1))
    return round(float(np.sort(np.abs(errors))[rank - 1]), 4) if rank <= len(errors) else 1.0
