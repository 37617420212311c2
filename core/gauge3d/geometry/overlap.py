"""Tell a decode in another coordinate frame from one that is only distorted, and from one that has collapsed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.geometry.base import Geometry
from gauge3d.notes import Note

_QUANTILES = np.array([0.05, 0.25, 0.75, 0.95])
# Spread by the golden ratio, so that they do not fall in step with the rows of a scan.
_SAMPLE = np.arange(512) * (5**0.5 - 1) / 2 % 1
# Bulks may be this far apart, as a share of the reference's, since those of flat content have no thickness.
_GAP = 1 / 8
# The middle half of one may be this many times the bulk of the other, which takes a scale of about 8.
_RATIO = 4
# With so few distinct positions, a decode's cells may be as large as the object; with fewer still it has no size.
_COARSE, _SIZELESS = 64, 8
# Two inputs have one shape if these quantiles along each axis agree, as shares of their sizes, to within `_ALIKE`.
_PROFILE, _ALIKE = np.linspace(0.05, 0.95, 19), 0.04


class _Bulk(NamedTuple):
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    size: float
    core: float  # the size of the middle half


def check_overlap(reference: Geometry, distorted: Geometry) -> None:
    """Refuse a pair whose bulks, the middle 90% of the points along each axis, are apart or wildly unlike in size.

    Most pairs pass on a small sample, by a wide margin. The rest are judged on all their points, so that the order of
    the points cannot change the verdict.
    """
    samples = [bulk_of_sample(own.points) for own in (reference, distorted)]
    if _gap(*samples) < _GAP / 2 * samples[0].size and all(
        a.core < _RATIO / 2 * b.size for a, b in (samples, samples[::-1])
    ):
        return
    extent, other_extent = reference.longest_side, distorted.longest_side
    if extent == 0:
        return
    ours, theirs = _bulk(reference.points), _bulk(distorted.points)
    size, positions = ours.size or extent, _count_positions(distorted.points)
    coarse = positions <= _COARSE
    same_box = np.abs([reference.low - distorted.low, reference.high - distorted.high]).max() <= _GAP * extent
    if same_box and reference.kind == "mesh":  # A mesh's vertices may crowd into any corner of its surface.
        return
    larger = theirs.core > _RATIO * size
    smaller = positions >= _SIZELESS and ours.core > _RATIO * (other_extent if coarse else theirs.size or other_extent)
    if (larger or smaller) and not same_box:
        cause = f"it is far {'larger' if larger else 'smaller'} than the reference"
    elif _gap(ours, theirs) > size * (1 if coarse else _GAP):
        cause = "it does not overlap the reference"
    else:
        return
    raise InputError(
        f"{cause}: most of its points lie in {_box(theirs)}, and most of the reference's in {_box(ours)}. They are "
        "almost surely in different coordinate frames; to score them as they are, give --any-frame (any_frame)",
        "different_frames",
    )


def note_collapse(reference: Geometry, distorted: Geometry) -> Note | None:
    """A note if the decode has shrunk to a blob, wherever that lies, as the output of an untrained network has."""

    def has_collapsed(ours: _Bulk, theirs: _Bulk, ratio: float) -> bool:
        # A mesh's vertices may crowd into any corner of its surface.
        return ours.core > ratio * (distorted.longest_side if distorted.kind == "mesh" else theirs.size)

    if not has_collapsed(bulk_of_sample(reference.points), bulk_of_sample(distorted.points), _RATIO / 2):
        return None
    ours, theirs = _bulk(reference.points), _bulk(distorted.points)
    if not has_collapsed(ours, theirs, _RATIO):
        return None
    detail = f"most of its points lie in {_box(theirs)}, and most of the reference's in {_box(ours)}"
    return Note(code="collapsed", detail=f"it has collapsed, or is in other units: {detail}")


def have_one_shape(reference: Geometry, distorted: Geometry) -> bool:
    """Whether one is much like the other moved and scaled, with its axes in any order or direction."""
    profiles = []
    for own in reference, distorted:
        quantiles = np.quantile(own.points.astype(np.float64), _PROFILE, axis=0).T
        if (size := np.ptp(quantiles, axis=1).max()) == 0:
            return False
        profiles.append((quantiles - quantiles.mean(axis=1, keepdims=True)) / size)
    ours, theirs = profiles
    gaps = np.abs(ours[:, None] - np.concatenate([theirs, -theirs[:, ::-1]])).max(axis=2)
    return bool(gaps.min(axis=1).max() < _ALIKE)


def bulk_of_sample(points: NDArray[Any]) -> _Bulk:
    """The bulk of a few hundred of the points, for quick checks that pass by a wide margin."""
    return _bulk(points[(_SAMPLE * len(points)).astype(np.intp)])


def _bulk(points: NDArray[Any]) -> _Bulk:
    ranks = np.rint(_QUANTILES * (len(points) - 1)).astype(np.intp)
    low, lower, upper, high = np.array([np.sort(axis)[ranks] for axis in points.T], np.float64).T
    return _Bulk(low, high, float((high - low).max()), float((upper - lower).max()))


def _gap(a: _Bulk, b: _Bulk) -> float:
    return float(np.maximum(a.low - b.high, b.low - a.high).max())


def _count_positions(points: NDArray[Any]) -> int:
    """The number of distinct points, counted no further than matters."""
    count = 0
    if len(np.unique(points[: 64 * _COARSE], axis=0)) > _COARSE:
        return _COARSE + 1
    while len(points) and count <= _COARSE:
        points, count = points[(points != points[0]).any(axis=1)], count + 1
    return count


def _box(bulk: _Bulk) -> str:
    return " x ".join(f"[{low:.7g}, {high:.7g}]" for low, high in zip(bulk.low, bulk.high, strict=True))
