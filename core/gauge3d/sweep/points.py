"""Pool the frames of each rate point into one rate and one value of each score."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, cast

from gauge3d.metrics import SCORES
from gauge3d.result import Result
from gauge3d.sweep.conditions import conditions_of
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.plan import Row, grouped
from gauge3d.sweep.results import FrameResult, Point, ScoreValue

LOSSLESS_PSNR = 99.99

Scored = tuple[Row[Any], Result]


def pool_points(rows: Sequence[Row[Any]], results: Sequence[Result]) -> list[Point]:
    frames = zip(rows, results, strict=True)
    points = grouped(frames, lambda frame: (frame[0].content, frame[0].codec, frame[0].rate))
    return [_pool(sorted(own, key=lambda frame: frame[0].frame or 0)) for own in points.values()]


def _pool(frames: list[Scored]) -> Point:
    first, results = frames[0][0], [result for _, result in frames]
    error = next((result.error for result in results if result.error), None)
    described, bits = [_frame(row, result) for row, result in frames], _totals(frames, RATES)
    return {
        "content": first.content,
        "class": first.class_,
        "codec": first.codec,
        "rate": first.rate,
        "bits_per_point": _bits_per_point(frames),
        "mbit_per_second": {rate: 8e-6 * bits[rate] * first.fps / len(frames) for rate in bits} if first.fps else {},
        "seconds": _totals(frames, STAGES),
        "exact": not any(map(flaw, described)),
        "scores": mean_scores(results),
        "error": error,
        "conditions": {} if error else conditions_of(results),
        "frames": described,
    }


def _frame(row: Row[Any], result: Result) -> FrameResult:
    sizes = {name: getattr(row, name) for name in (*RATES.values(), *STAGES.values())}
    sizes["bits_per_point"] = _bits_per_point([(row, result)])
    return cast(FrameResult, {"frame": row.frame} | sizes | result.to_dict())


def _totals(frames: list[Scored], fields: Mapping[str, str]) -> dict[str, float]:
    """The sum of each field that every frame has. A row whose codec failed has no bytes."""
    values = {key: [getattr(row, name) for row, _ in frames] for key, name in fields.items()}
    return {key: sum(own) for key, own in values.items() if None not in own and all(row.bytes for row, _ in frames)}


def _bits_per_point(frames: list[Scored]) -> dict[str, float]:
    """All the frames' bits over all their input points."""
    points = [result.reference["points"] for _, result in frames]
    return {} if None in points else {rate: 8 * size / sum(points) for rate, size in _totals(frames, RATES).items()}


def flaw(frame: FrameResult) -> str | None:
    """Why a decode is not known to be an exact copy of its reference, if it is not."""
    if frame["error"]:
        return "it could not be scored"
    if "d1_psnr" not in frame["scores"]:
        return "only the metric d1 can tell, and it is not among the metrics"
    if inexact := inexact_score(frame["scores"]):
        return f"{inexact} is {float(frame['scores'][inexact]):{SCORES[inexact].format}}"
    counted = "faces" if "faces" in frame["reference"] else "points"  # A mesh's codec may split or join vertices.
    if (count := frame["distorted"].get(counted, 0)) != frame["reference"][counted]:
        return f"it has {count:,} {counted}, and the reference {frame['reference'][counted]:,}"
    skipped = frame["skipped"]
    # Only a cloud has `color` among its metrics without having colours. The two files may have one name.
    colorless = counted == "points" and skipped.get("color", "").startswith(f"{frame['reference']['name']} has no ")
    if colorless and not any(reason.endswith("unlike the reference") for reason in skipped.values()):
        return skipped.get("reflectance")
    return skipped.get("color") or skipped.get("reflectance")


def inexact_score(scores: Mapping[str, ScoreValue]) -> str | None:
    """The first PSNR of positions, colours, reflectance or views of splats that is finite."""
    keys = ("d1_psnr", "y_psnr", "cb_psnr", "cr_psnr", "reflectance_psnr", "views_rgb_psnr")
    return next((key for key in keys if scores.get(key, "Infinity") != "Infinity"), None)


def stored(value: float) -> ScoreValue:
    return "Infinity" if value == math.inf else value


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
