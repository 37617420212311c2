"""Where the lines lie on which a surface is sampled, and how whole-numbered coordinates map into a sequence's box."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.geometry.base import Box

GRID = 1024
_FIXED_POINT = 2.0**-16
# If a box lies more than this many of its sides from the origin, float32 is too coarse for its grid.
_FAR = 64
_LEEWAY = 1 / 8  # Of the longest side of a box that is given.


class Sampling(NamedTuple):
    """How to sample a mesh.

    Args:
        size: the number of lines across the longest side of the box.
        box: the box, if not that of the reference or, by mmetric's rules, of each mesh.
        mmetric: put lines on the box's corners, let a face's winding count, and never repeat a texture. Otherwise the
            lines lie half a step inside, clear of the edges of a flat model, and winding plays no part.
        fixed_point: round `box` outwards and the step up, to multiples of 2^-16.
        every_axis: sample each face along all three axes, not only the one nearest to its normal.
        bilinear: blend four texels, or else take the nearest.
        faults: as mmetric does, leave out faces under an absolute size, and sample spikes to their ends.
    """

    size: int = GRID
    box: Box | None = None
    mmetric: bool = False
    fixed_point: bool = False
    every_axis: bool = False
    bilinear: bool = True
    faults: bool = False


class Grid(NamedTuple):
    """Lines at `low + i * step`, in coordinates that are measured from `origin` in `unit`s.

    The unit is a power of two near the step. That changes no rounding, and lets float32 serve for a model of any size.
    """

    origin: NDArray[np.float64]
    unit: float
    low: NDArray[np.float32]
    high: NDArray[np.float32]
    step: np.float32


def lay_grid(box: Box, sampling: Sampling) -> Grid:
    """The grid over `sampling.box` or, without one, over this box."""
    low, high = sampling.box or box
    side = float((high - low).max())
    if not 1e-300 < side < 1e300:
        raise InputError(f"a box whose longest side is {side:g} cannot be sampled", "no_surface")
    far = np.abs([low, high]).max() > _FAR * side and not sampling.faults
    origin, unit = low if far else np.zeros(3), 2.0 ** math.frexp(side / sampling.size)[1]
    first, last = (((corner - origin) / unit).astype(np.float32) for corner in (low, high))
    if not sampling.mmetric:
        step = (last - first).max() / np.float32(sampling.size)
        return Grid(origin, unit, first + step / np.float32(2), last, step)
    quantum = _FIXED_POINT / unit if sampling.fixed_point and sampling.box else 0
    first, last = -_up(-first, quantum), _up(last, quantum)
    step = _up((last - first).max() * (np.float32(1) / np.float32(sampling.size - 1)), quantum)
    return Grid(origin, unit, first, last, step)


def check_within(reference: Box, box: Box) -> None:
    """The grid covers only a box and its surroundings, so the rest of a mesh would go unscored."""
    if np.maximum(box.low - reference.low, reference.high - box.high).max() > _LEEWAY * (box.high - box.low).max():
        corners = " ".join(f"{value:.7g}" for value in np.ravel(reference))
        raise InputError(
            f"it does not lie in the box that was given: its own is {corners}. Check --box and --position-bits",
            "outside_the_box",
        )


def dequantised_positions(values: NDArray[Any], bits: int, box: Box, fixed_point: bool) -> NDArray[Any]:
    """Coordinates from 0 to 2^bits - 1, spread over the longest side of the box.

    The arithmetic is mmetric's, in float32, unless the box lies too far from the origin for that.
    """
    far = np.abs(box).max() > _FAR * (box.high - box.low).max()
    dtype: Any = np.float64 if far else np.float32
    quantum = _FIXED_POINT if fixed_point else 0
    low, high = -_up(-box.low.astype(dtype), quantum), _up(box.high.astype(dtype), quantum)
    return np.asarray(values.astype(dtype) * _up((high - low).max() / dtype(2**bits - 1), quantum) + low)


def dequantised(values: NDArray[Any], bits: int, low: Any, high: Any) -> NDArray[np.float32]:
    """The same for texture coordinates and other attributes, whose arithmetic differs slightly."""
    low, high = np.asarray(low, np.float32), np.asarray(high, np.float32)
    return np.asarray(values.astype(np.float32) * (high - low).max() / np.float32(2**bits - 1) + low)


def _up(values: Any, quantum: float) -> Any:
    """Round up to a multiple of a power of two, or not at all if that is 0."""
    return (np.ceil(values.astype(np.float64) / quantum) * quantum).astype(values.dtype) if quantum else values
