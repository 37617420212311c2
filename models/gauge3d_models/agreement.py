"""How well scores agree with ratings: the four usual criteria, psychometric mappings and bootstrap intervals."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special, stats

from gauge3d_models.features import Floats
from gauge3d_models.ratings import Labels, groups

CRITERIA = ("plcc", "srocc", "krocc", "rmse")


def _logistic(parameters: Floats, x: Floats) -> Floats:
    offset, slope, low, high = parameters
    return np.asarray(low + (high - low) * special.expit(offset + slope * x))


def _gaussian(parameters: Floats, x: Floats) -> Floats:
    offset, slope = parameters
    return np.asarray(special.ndtr(offset + slope * x))


# VQEG's four-parameter logistic, and the cumulative Gaussian of Feng et al., each with its further starting values.
MAPPINGS: dict[str, tuple[Callable[[Floats, Floats], Floats], tuple[float, ...]]] = {
    "logistic": (_logistic, (0.0, 1.0)),
    "gaussian": (_gaussian, ()),
}


def map_scores(mapping: str, known: Floats, targets: Floats, scores: Floats) -> Floats:
    """Fit a mapping from `known` scores to `targets` in 0..1, and apply it to `scores`. NaN if too little is known."""
    curve, rest = MAPPINGS[mapping]
    finite = known[np.isfinite(known)]
    if len(finite) < 2 + len(rest) or np.ptp(finite) == 0:
        return np.full(len(scores), np.nan)

    def standardise(x: Floats) -> Floats:
        # The PSNR of a lossless decode is infinite; it counts as the best finite one.
        return np.asarray((np.nan_to_num(x, posinf=finite.max(), neginf=finite.min()) - finite.mean()) / finite.std())

    x = standardise(known)
    start = [0.0, -1.0 if srocc(x, targets) < 0 else 1.0, *rest]
    fitted = optimize.least_squares(lambda parameters: curve(parameters, x) - targets, start).x
    return np.clip(curve(fitted, standardise(scores)), 0.0, 1.0)


def plcc(x: Floats, y: Floats) -> float:
    """Pearson's correlation, or NaN where it is undefined."""
    return float(np.corrcoef(x, y)[0, 1]) if _varies(x) and _varies(y) else np.nan


def srocc(x: Floats, y: Floats) -> float:
    return plcc(stats.rankdata(x), stats.rankdata(y))


def criteria(scores: Floats, mapped: Floats, mos: Floats) -> Floats:
    """The values of CRITERIA. Ranks come from the scores as they are, PLCC and RMSE from the mapped ones."""
    krocc = stats.kendalltau(scores, mos).statistic if _varies(scores) and _varies(mos) else np.nan
    return np.array([plcc(mapped, mos), srocc(scores, mos), krocc, np.sqrt(np.mean((mapped - mos) ** 2))])


def bootstrap(scores: Floats, mapped: Floats, mos: Floats, content: Labels, resamples: int, seed: int) -> Floats:
    """95% intervals (4, 2) of the criteria. Whole contents are resampled, since one content's errors go together."""
    members = [np.flatnonzero(rows) for rows in groups(content).values()]
    if len(members) < 2 or resamples == 0:
        return np.full((len(CRITERIA), 2), np.nan)
    draws = np.random.default_rng(seed).integers(len(members), size=(resamples, len(members)))
    samples = (np.concatenate([members[index] for index in draw]) for draw in draws)
    values = np.array([criteria(scores[rows], mapped[rows], mos[rows]) for rows in samples])
    return np.array([np.quantile(column, [0.025, 0.975]) for column in defined_columns(values)])


def defined_columns(values: Floats) -> list[Floats]:
    """Each column without its NaNs, or as it is if nothing would be left."""
    return [column if np.isnan(column).all() else column[~np.isnan(column)] for column in values.T]


def _varies(x: Floats) -> bool:
    return len(x) > 1 and bool(x.min() < x.max())
