"""The colour errors between two sets of images, whichever renderer drew them.

A renderer's kernel sums the products of the errors in red, green and blue. The error in any colour space follows from
those six sums, and for 8-bit colours they are whole numbers, which no order of addition can change.
"""

import math
from collections.abc import Sequence

import numpy as np

from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.math.decibels import psnr
from gauge3d.compute.math.vec3 import Vec
from gauge3d.geometry.colors import YCBCR

PRODUCTS = 6
_CHANNELS = dict(zip(("r", "g", "b", "y", "cb", "cr"), (*np.eye(3).tolist(), *YCBCR), strict=True))


@inline
def add_products(sums: Array, error: Vec) -> None:
    """Add a pixel's error to the first `PRODUCTS` of some sums. In float32, those of 256 pixels are exact."""
    for channel in range(3):
        sums[channel] += error[channel] * error[channel]
        sums[3 + channel] += error[channel] * error[(channel + 1) % 3]


def color_errors(sums: Sequence[float], pixels: int) -> dict[str, float]:
    """Mean squared errors: `r`, `g`, `b` and their mean `rgb`; `y`, `cb`, `cr` and their 6:1:1 mean `yuv`."""
    errors = {}
    for name, weights in _CHANNELS.items():
        factors = [*np.square(weights), *(2 * np.multiply(weights, np.roll(weights, -1)))]
        errors[name] = max(math.fsum(a * b for a, b in zip(factors, sums, strict=True)) / pixels, 0.0)
    errors["rgb"] = (errors["r"] + errors["g"] + errors["b"]) / 3
    errors["yuv"] = (6 * errors["y"] + errors["cb"] + errors["cr"]) / 8
    return errors


def image_psnr(error: float) -> float:
    """Of a mean squared error on the 8-bit scale."""
    return psnr(error, 255)
