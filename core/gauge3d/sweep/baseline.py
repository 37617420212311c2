"""An earlier sweep's results as the anchor."""

import json
import math
import os
from pathlib import Path
from typing import Any

from gauge3d.errors import InputError, blame
from gauge3d.sweep.results import (
    FORMAT,
    Baseline,
    CurvePoint,
)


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
        points = [_point(point) for point in results["points"]]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        points = []
    if not points:
        raise InputError("the baseline is not the results.json of a sweep", "invalid_baseline")
    return {"format": FORMAT, "points": points}


def _point(point: Any) -> CurvePoint:
    return {
        "content": str(point["content"]),
        "codec": str(point["codec"]),
        "rate": str(point["rate"]),
        "bits_per_point": {rate: _finite(value) for rate, value in point["bits_per_point"].items()},
        "scores": {key: value if value == "Infinity" else _finite(value) for key, value in point["scores"].items()},
        "error": point["error"] and {"detail": str(point["error"]["detail"])},
        "conditions": {name: str(value) for name, value in point["conditions"].items()},
    }


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)
