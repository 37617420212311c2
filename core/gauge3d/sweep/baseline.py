"""An earlier sweep's results as the anchor."""

import json
import math
import os
from itertools import islice
from pathlib import Path
from typing import Any

from gauge3d.errors import InputError, blame
from gauge3d.result import Result
from gauge3d.sweep.conditions import conditions_of
from gauge3d.sweep.peaks import with_common_peaks
from gauge3d.sweep.plan import label
from gauge3d.sweep.points import inexact_score, mean_scores
from gauge3d.sweep.results import FORMAT, Baseline, CurvePoint


def read_baseline(path: str | os.PathLike[str]) -> Baseline:
    with blame(str(path)):
        try:
            return as_baseline(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", "unreadable_file") from None
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"is not JSON: {error}", "invalid_baseline") from None


def as_baseline(results: Any) -> Baseline:
    """The part of a sweep's results that a comparison reads, checked."""
    try:
        if results["format"] > FORMAT:
            detail = f"the baseline has format {results['format']}, from a newer gauge3d; this one reads up to {FORMAT}"
            raise InputError(detail, "invalid_baseline")
        points = [_point(point) for point in _with_common_peaks(results["points"])]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError):
        points = []
    if not points:
        raise InputError("the baseline is not the results.json of a sweep", "invalid_baseline")
    return {"format": FORMAT, "points": points}


def _with_common_peaks(points: list[Any]) -> list[Any]:
    """Release 0.2.0 gave each frame a default peak of its own. Its sequences are pooled again, as a new run's are."""
    frames = [(point["content"], frame) for point in points for frame in point.get("frames", ())]
    sequences = [None if frame["frame"] is None else content for content, frame in frames]
    stored = [Result.from_dict(frame) for _, frame in frames]
    pairs, pooled = zip(stored, with_common_peaks(sequences, stored), strict=True), []
    for point in points:
        own = list(islice(pairs, len(point.get("frames", ()))))
        if any(before is not after for before, after in own) and not point["error"]:
            results = [after for _, after in own]
            point = point | {"scores": mean_scores(results), "conditions": conditions_of(results)}
        pooled.append(point)
    return pooled


def _point(point: Any) -> CurvePoint:
    return {
        "content": label(str(point["content"])),
        "codec": label(str(point["codec"])),
        "rate": label(str(point["rate"])),
        "bits_per_point": _amounts(point["bits_per_point"]),
        "mbit_per_second": _amounts(point.get("mbit_per_second", {})),
        "seconds": _amounts(point.get("seconds", {})),
        "exact": bool(point.get("exact", "d1_psnr" in point["scores"] and not inexact_score(point["scores"]))),
        "scores": {key: value if value == "Infinity" else _finite(value) for key, value in point["scores"].items()},
        "error": point["error"] and {"detail": str(point["error"]["detail"])},
        "conditions": {name: str(value) for name, value in point["conditions"].items()},
    }


def _amounts(values: Any) -> dict[str, float]:
    if not all(value == 0 or 1e-30 < value < 1e30 for value in values.values()):
        raise ValueError(values)
    return {key: float(value) for key, value in values.items()}


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)
