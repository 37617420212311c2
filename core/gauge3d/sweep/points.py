"""Pool the frames of each rate point into one rate and one value of each score."""

import hashlib
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, cast

from gauge3d.metrics import METRICS
from gauge3d.result import Result
from gauge3d.sweep.plan import RATES, Row, grouped
from gauge3d.sweep.results import (
    CurvePoint,
    FrameResult,
    Point,
    ScoreValue,
)

LOSSLESS_PSNR = 99.99

Scored = tuple[Row[Any], Result]


def pool_points(rows: Sequence[Row[Any]], results: Sequence[Result]) -> list[Point]:
    frames = zip(rows, results, strict=True)
    points = grouped(frames, lambda frame: (frame[0].content, frame[0].codec, frame[0].rate))
    return [_pool(sorted(own, key=lambda frame: frame[0].frame or 0)) for own in points.values()]


def _pool(frames: list[Scored]) -> Point:
    first, results = frames[0][0], [result for _, result in frames]
    error = next((result.error for result in results if result.error), None)
    keys = [key for key in results[0].scores if all(key in result.scores for result in results)]
    return {
        "content": first.content,
        "codec": first.codec,
        "rate": first.rate,
        "bits_per_point": _bits_per_point(frames),
        "scores": {key: _mean([result.scores[key] for result in results]) for key in keys},
        "error": error,
        "conditions": {} if error else _conditions(results),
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


def _mean(values: list[float]) -> ScoreValue:
    """A lossless frame counts as LOSSLESS_PSNR, or as the best lossy frame if that is higher, unless all are so."""
    finite = [value for value in values if value != math.inf]
    if not finite:
        return "Infinity"
    cap = max(LOSSLESS_PSNR, *finite)
    return fmean(min(value, cap) for value in values)


def _conditions(results: list[Result]) -> dict[str, str]:
    """What the scores depend on besides the decodes. A value that changes from frame to frame becomes a digest."""
    found: dict[str, list[str]] = {"reference": [str(result.reference["sha256"]) for result in results]}
    for result in results:
        for metric, details in result.details.items():
            for name, value in METRICS[metric].conditions_in(details).items():
                found.setdefault(f"{metric} {name}", []).append(_text(value))
    return {
        name: values[0] if len(set(values)) == 1 else hashlib.sha256(" ".join(values).encode()).hexdigest()
        for name, values in found.items()
    }


def _text(value: object) -> str:
    return "+".join(value) if isinstance(value, list | tuple) else str(value)


def difference(first: CurvePoint, second: CurvePoint) -> str | None:
    """Why the scores of two points cannot be compared, if they cannot."""
    for name, value in first["conditions"].items():
        if (other := second["conditions"].get(name, value)) != value:
            return f"another {name} ({other[:24]}, not {value[:24]})"
    return None
