"""Rated stimuli from one or more data sets, and their division into folds by content."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d_models.catalog import ModelError
from gauge3d_models.features import FeatureSet, Floats

Mask = NDArray[np.bool_]
Labels = NDArray[np.str_]
Scale = tuple[float, float]

USUAL_SCALES: tuple[Scale, ...] = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_COLUMNS = ("dataset", "content", "distortion", "mos", "mos_min", "mos_max", "values", "ceiling")


@dataclass(frozen=True)
class Ratings:
    """One row for each stimulus. `values` is what predicts the rating: a table of the `features`, or else a score."""

    dataset: Labels
    content: Labels
    distortion: Labels
    mos: Floats
    mos_min: Floats
    mos_max: Floats
    values: Floats
    ceiling: Floats  # 1, unless the features were computed from the clouds.
    features: FeatureSet | None = None

    def __len__(self) -> int:
        return len(self.mos)

    def __getitem__(self, rows: Mask) -> "Ratings":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @property
    def target(self) -> Floats:
        """The mean opinion scores on a scale of 0 to 1."""
        return (self.mos - self.mos_min) / (self.mos_max - self.mos_min)

    def folds(self, limit: int | None = None) -> list[Mask]:
        """The test rows of each fold: one content each, or else contents dealt into `limit` folds.

        They are dealt by data set and then by name, so that no fold takes much of one data set.
        """
        contents = list(
            dict.fromkeys(name for rows in groups(self.dataset).values() for name in sorted(self.content[rows]))
        )
        if limit is None or limit >= len(contents):
            return [self.content == name for name in sorted(contents)]
        return [np.isin(self.content, contents[fold::limit]) for fold in range(limit)]


@dataclass(frozen=True)
class Ladders:
    """Unrated stimuli whose order is known. Each row is one step: the features before it, and after more damage."""

    content: Labels
    before: Floats
    after: Floats

    def __len__(self) -> int:
        return len(self.content)

    def without(self, contents: Labels) -> "Ladders":
        kept = ~np.isin(self.content, contents)
        return Ladders(self.content[kept], self.before[kept], self.after[kept])


def content_labels(names: Sequence[str]) -> Labels:
    """One content must stay in one fold, however each table spells it."""
    return np.array([" ".join(name.casefold().split()) for name in names])


def make_ratings(
    name: str,
    content: Sequence[str],
    mos: Floats,
    values: Floats,
    scale: Scale | None = None,
    distortion: Sequence[str] | None = None,
    features: FeatureSet | None = None,
) -> Ratings:
    """One data set. Without `scale`, it has the narrowest of the usual scales that holds every rating."""
    least, most = mos.min(), mos.max()
    holding = [(low, high) for low, high in ([scale] if scale else USUAL_SCALES) if low <= least and most <= high]
    if not holding:
        where = f"the scale {scale[0]:g} to {scale[1]:g}" if scale else "the usual scales; state theirs with --scale"
        raise ModelError(f"{name}: mos runs from {least:g} to {most:g}, outside {where}")
    if least == most:
        raise ModelError(f"{name}: every mos is {least:g}, so there is nothing to predict")
    if values.ndim == 2 and not (valid := (np.isfinite(values) & (values >= 0)).all(1)).all():
        raise ModelError(f"{name}: stimulus {valid.argmin() + 1} has a feature that is negative or not finite")
    rows = len(mos)
    return Ratings(
        dataset=np.full(rows, name),
        content=content_labels(content),
        distortion=np.array(distortion or ["unspecified"] * rows),
        mos=mos,
        mos_min=np.full(rows, float(holding[0][0])),
        mos_max=np.full(rows, float(holding[0][1])),
        values=values,
        ceiling=np.ones(rows),
        features=features,
    )


def concatenate(parts: Sequence[Ratings]) -> Ratings:
    """Data sets that have the same features."""
    columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
    return replace(parts[0], **columns)


def groups(labels: Labels) -> dict[str, Mask]:
    """The rows of each label, in order of first appearance."""
    return {label: labels == label for label in dict.fromkeys(labels.tolist())}
