"""Pool the frames of each rate point into one rate and one value of each score."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, cast

from gauge3d.result import Result
from gauge3d.sweep.conditions import conditions_of
from gauge3d.sweep.peaks import with_common_peaks
from gauge3d.sweep.plan import RATES, Row, grouped
from gauge3d.sweep.results import (
    FrameResult,
    Point,
    ScoreValue,
)

LOSSLESS_PSNR = 99.99

Scored = tuple[Row[Any], Result]


def pool_points(rows: Sequence[Row[Any]], results: Sequence[Result]) -> list[Point]:
    sequences = [None if row.frame is None else row.content for row in rows]
    frames = zip(rows, with_common_peaks(sequences, results), strict=True)
    points = grouped(frames, lambda frame: (frame[0].content, frame[0].codec, frame[0].rate))
    return [_pool(sorted(own, key=lambda frame: frame[0].frame or 0)) for own in points.values()]


def _pool(frames: list[Scored]) -> Point:
    first, results = frames[0][0], [result for _, result in frames]
    error = next((result.error for result in results if result.error), None)
    return {
        "content": first.content,
        "codec": first.codec,
        "rate": first.rate,
        "bits_per_point": _bits_per_point(frames),
        "scores": mean_scores(results),
        "error": error,
        "conditions": {} if error else conditions_of(results),
        "frames": [_frame(row, result) for row, result in frames],
    }


def _frame(row: Row[Any], result: Result) -> FrameResult:
    sizes = {name: getattr(row, name) for name in RATES.values()} | {"bits_per_point": _bits_per_point([(row, result)])}
    return cast(FrameResult, {"frame": row.frame} | sizes | result.to_dict())


def _bits_per_point(frames: list[Scored]) -> dict[str, float]:
    """All the frames' bits over all their input points, for each rate that every frame has."""
    points = [result.reference["points"] for _, result in frames]
    sizes = {rate: [getattr(row, name) for row, _ in frames] for rate, name in RATES.items()}
    return {rate: 8 * sum(own) / sum(points) for rate, own in sizes.items() if None not in (*own, *points)}


def mean_scores(results: Sequence[Result]) -> dict[str, ScoreValue]:
    """The mean of each score that all the frames have."""
    keys = [key for key in results[0].scores if all(key in result.scores for result in results)]
    return {key: _mean([result.scores[key] for result in results]) for key in keys}


def _mean(values: list[float]) -> ScoreValue:
    """A lossless frame counts as LOSSLESS_PSNR, or as the best lossy frame if that is higher, unless all are so."""
    finite = [value for value in values if value != math.inf]
    if not finite:
        return "Infinity"
    cap = max(LOSSLESS_PSNR, *finite)
    return fmean(min(value, cap) for value in values)
