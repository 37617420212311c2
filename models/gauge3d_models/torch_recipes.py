"""The recipes that train with torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from gauge3d_models.monotone_fit import fit_monotone
from gauge3d_models.network import Network
from gauge3d_models.paper import PaperNetwork, fit_paper
from gauge3d_models.ratings import Mask, Ratings


def monotone(ratings: Ratings, masks: Sequence[Mask], seed: int, ladders: None) -> Iterator[dict[str, Network]]:
    with _reproducible(seed):
        yield from fit_monotone(*_as_tensors(ratings, masks))


def paper(ratings: Ratings, masks: Sequence[Mask], seed: int, ladders: None) -> Iterator[dict[str, Network]]:
    names, features, targets, weights = _as_tensors(ratings, masks)
    with _reproducible(seed):
        for rows in weights > 0:
            fitted = fit_paper(names, features[rows], targets[rows]).state_dict()
            yield {"as published": PaperNetwork({name: values.numpy() for name, values in fitted.items()}, names)}


def _as_tensors(ratings: Ratings, masks: Sequence[Mask]) -> tuple[Sequence[str], Tensor, Tensor, Tensor]:
    """The features' names and table, the targets, and row weights (fits, rows) that make all contents equal."""
    assert ratings.features is not None
    _, index, counts = np.unique(ratings.content, return_inverse=True, return_counts=True)
    arrays = ratings.values, ratings.target, np.array(masks) / counts[index]
    features, targets, weights = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    return ratings.features.names, features, targets, weights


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
