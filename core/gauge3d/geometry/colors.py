"""The scale of colours, and their conversion to 8 bits and between sRGB and linear light.

Nothing in a file says whether its colours run to 1, 255 or 65535. The bulk of the values tells, so that a few odd ones
cannot. Zeros are not counted, because they are the same on every scale.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.notes import Note

# The shares of red, green and blue in Y, Cb and Cr, as MPEG's programs round those of BT.709.
YCBCR = (0.2126, 0.7152, 0.0722), (-0.1146, -0.3854, 0.5), (0.5, -0.4542, -0.0458)
BULK = 0.9  # The least share of the values that makes up the bulk.
_SLACK = 0.25  # How far the bulk may lie outside its scale, as a share of that scale.
_FARTHEST = 1.0  # The same for any one value.
_DARK_FRACTIONS = 8  # Up to here, fractions could be 0..1 with a large overshoot, or nearly black 0..255.
_DARK_16_BIT = 4095  # Up to here, whole numbers could be 10 or 12 bit, or nearly black 16 bit.


def color_scale(colors: NDArray[Any]) -> int:
    """The value of white: 1, 255 or 65535. Raises `InputError` if the values do not tell."""
    low, high = float(colors.min(initial=0)), float(colors.max(initial=0))
    is_float = colors.dtype.kind == "f"
    if low >= 0 and high <= (1 if is_float else 255):
        return 1 if is_float else 255
    lit = np.count_nonzero(colors)
    is_whole = not is_float or np.array_equal(colors, np.rint(colors))

    def bulk_is_within(top: float) -> bool:
        outside = np.count_nonzero(colors > top) + (np.count_nonzero(colors < -top) if low < 0 else 0)
        return bool(lit - outside >= BULK * lit)

    def refusal(cause: str) -> InputError:
        return InputError(
            f"colours must lie between 0 and 1, 255 or 65535, but run from {low:.6g} to {high:.6g}{cause}; "
            "clip or rescale them"
        )

    if not np.isfinite([low, high]).all():
        raise refusal("")
    if is_float and bulk_is_within(1 + _SLACK):
        scale = 1
    elif not is_whole and bulk_is_within(_DARK_FRACTIONS):
        raise refusal(", which could be 0..1 with a large overshoot, or nearly black 0..255")
    elif not is_whole or bulk_is_within(255 * (1 + _SLACK)):
        scale = 255
    elif bulk_is_within(_DARK_16_BIT) and not _are_widened_bytes(colors):
        raise refusal(", which could be 10 or 12 bit, or nearly black 16 bit")
    else:
        scale = 65535
    slack, farthest = _SLACK * scale, _FARTHEST * scale
    if low < 0 or high > scale:
        outside = np.count_nonzero(colors < -slack) + np.count_nonzero(colors > scale + slack)
        if low < -farthest or high > scale + farthest or lit - outside < BULK * lit:
            raise refusal(f", which is too far outside the 0..{scale} that they seem to be in")
    return scale


def _are_widened_bytes(colors: NDArray[Any]) -> bool:
    return any(not (colors % factor).any() for factor in (256, 257))


def to_8_bit(colors: NDArray[Any]) -> tuple[NDArray[np.uint8], Note | None]:
    """The colours from 0 to 255, and a note if any had to be clipped."""
    scale = color_scale(colors)
    if scale == 65535:
        levels = np.floor(colors / 256) if colors.dtype.kind == "f" else colors >> 8
    else:
        levels = np.rint(colors * (255 // scale)) if colors.dtype.kind == "f" else colors
    if levels.min(initial=0) >= 0 and levels.max(initial=0) <= 255:
        return levels.astype(np.uint8), None
    count = np.count_nonzero((levels < 0) | (levels > 255))
    detail = f"clipped {count:,} of {colors.size:,} colour values to 0..{scale}; "
    detail += f"they ran from {colors.min():.6g} to {colors.max():.6g}"
    return levels.clip(0, 255).astype(np.uint8), Note(code="clipped_colors", detail=detail)


def linear_from_srgb(values: Any) -> Any:
    """Both are from 0 to 1."""
    srgb = np.asarray(values, np.float64).clip(0, 1)
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def srgb_from_linear(values: Any) -> Any:
    """Both are from 0 to 1."""
    linear = np.asarray(values, np.float64).clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
