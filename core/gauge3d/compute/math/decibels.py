"""Peak signal-to-noise ratios."""

import math


def psnr(error: float, peak: float, dimensions: int = 1) -> float:
    """Of a mean squared error, where each of so many `dimensions` runs up to `peak`."""
    return 10 * math.log10(dimensions * peak * peak / error) if error > 0 else math.inf
