"""The scale of a cloud's reflectance: fractions of 1, as in KITTI's scans, or whole numbers of 8 bits or more."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.geometry.strays import few_of

_OVERSHOOT = 1.25


def is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def default_reflectance_peak(values: NDArray[Any]) -> tuple[float, str]:
    """The top of the scale on which all but a few of the values lie, and its name."""
    top = _top(values)
    if top <= _OVERSHOOT:
        return 1.0, "fractions"
    return 2.0 ** max(int(top if is_whole(values) else top / _OVERSHOOT).bit_length(), 8) - 1, "bit depth"


def other_scale(reference: NDArray[Any], distorted: NDArray[Any]) -> str | None:
    """How a decode's reflectance shows that it is not on the reference's scale, if it does."""
    ours, theirs = _top(reference), _top(distorted)
    if theirs > 16 * max(ours, 1) or (theirs <= _OVERSHOOT < ours / 16 and not is_whole(distorted)):
        return f"runs up to {theirs:.5g}, and the reference's up to {ours:.5g}; give both on one scale"
    return None


def _top(values: NDArray[Any]) -> float:
    rank = len(values) - 1 - few_of(len(values))
    return float(np.partition(np.abs(values, dtype=np.float64), rank)[rank])
