"""One default peak for all the frames of a sequence.

Each frame is scored alone, perhaps on another machine, and takes its default peak from its own reference. A PSNR moves
to another peak by a known number of decibels, so the frames are brought to the largest of their peaks afterwards.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gauge3d.metrics import METRICS
from gauge3d.result import Result

_DIRECTIONS = ("reference_to_distorted", "distorted_to_reference")


def with_common_peaks(sequences: Sequence[str | None], results: Sequence[Result]) -> list[Result]:
    """The results, where those of one sequence share their default peaks. None stands for no sequence."""
    largest: dict[tuple[str, str], tuple[float, str]] = {}
    for sequence, result in zip(sequences, results, strict=True):
        for metric, peak in _default_peaks(result).items():
            if sequence is not None:
                largest[sequence, metric] = max(peak, largest.get((sequence, metric), peak))
    moved = []
    for sequence, result in zip(sequences, results, strict=True):
        for metric, peak in _default_peaks(result).items():
            if sequence is not None and peak != largest[sequence, metric]:
                result = _at_peak(result, metric, *largest[sequence, metric])
        moved.append(result)
    return moved


def _default_peaks(result: Result) -> dict[str, tuple[float, str]]:
    return {
        metric: (details["peak"], details["peak_source"])
        for metric, details in result.details.items()
        if details.get("peak_source", "given") != "given"
    }


def _at_peak(result: Result, metric: str, peak: float, source: str) -> Result:
    details, psnrs = result.details[metric], {score.key for score in METRICS[metric].scores if score.unit == "dB"}
    gain = 20 * math.log10(peak / details["peak"])

    def raised(scores: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value + gain if key in psnrs else value for key, value in scores.items()}

    changes = {"peak": peak, "peak_source": source} | {
        key: raised(details[key]) for key in _DIRECTIONS if key in details
    }
    return replace(result, scores=raised(result.scores), details=result.details | {metric: details | changes})
