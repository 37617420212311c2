"""Bjontegaard deltas between two rate-distortion curves, in plain Python so that the API process needs no NumPy."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

# The interpolation methods, and the points that each needs.
LEAST_POINTS = {"pchip": 2, "cubic": 4}

Curve = Sequence[tuple[float, float]]


class Delta(NamedTuple):
    """A mean difference, and the share of the curves' joint range that both cover; or why there is none."""

    value: float | None = None
    overlap: float | None = None
    reason: str | None = None


def bd_rate(anchor: Curve, test: Curve, method: str) -> Delta:
    """The change of rate in percent at equal quality. Curves are (rate, quality), both strictly rising."""
    first, second = ([(quality, math.log10(rate)) for rate, quality in curve] for curve in (anchor, test))
    gap = _mean_gap(first, second, method, "quality")
    if gap.value is not None and abs(gap.value) > 100:
        return Delta(None, gap.overlap, "the fitted curves swing far from their points")
    return gap if gap.value is None else gap._replace(value=100 * (10**gap.value - 1))


def bd_quality(anchor: Curve, test: Curve, method: str) -> Delta:
    """The change of quality at equal rate."""
    first, second = ([(math.log10(rate), quality) for rate, quality in curve] for curve in (anchor, test))
    return _mean_gap(first, second, method, "rate")


def _mean_gap(anchor: Curve, test: Curve, method: str, axis: str) -> Delta:
    starts, ends = (anchor[0][0], test[0][0]), (anchor[-1][0], test[-1][0])
    low, high = max(starts), min(ends)
    if high <= low:
        return Delta(None, 0.0, f"the curves do not overlap in {axis}")
    integrate = _integrate_pchip if method == "pchip" else _integrate_cubic
    gap = integrate(test, low, high) - integrate(anchor, low, high)
    return Delta(gap / (high - low), (high - low) / (max(ends) - min(starts)))


def _simpson(cubic: Callable[[float], float], low: float, high: float) -> float:
    """Exact for a cubic."""
    return (high - low) * (cubic(low) + 4 * cubic((low + high) / 2) + cubic(high)) / 6


def _integrate_pchip(curve: Curve, low: float, high: float) -> float:
    slopes = _pchip_slopes(curve)

    def piece(index: int) -> float:
        (x0, y0), (x1, y1) = curve[index : index + 2]

        def hermite(x: float) -> float:
            t = (x - x0) / (x1 - x0)
            bend = (x1 - x0) * t * (1 - t) * (slopes[index] * (1 - t) - slopes[index + 1] * t)
            return y0 + (y1 - y0) * t * t * (3 - 2 * t) + bend

        return _simpson(hermite, max(low, x0), min(high, x1)) if x0 < high and low < x1 else 0.0

    return math.fsum(map(piece, range(len(curve) - 1)))


def _pchip_slopes(curve: Curve) -> list[float]:
    """Fritsch and Butland's slopes for a strictly rising curve, with SciPy's rule at the ends."""
    steps = [(x1 - x0, (y1 - y0) / (x1 - x0)) for (x0, y0), (x1, y1) in pairwise(curve)]
    if len(steps) == 1:
        return [steps[0][1]] * 2
    inner = [3 * (h0 + h1) / ((2 * h1 + h0) / d0 + (h1 + 2 * h0) / d1) for (h0, d0), (h1, d1) in pairwise(steps)]
    first, last = (
        max(((2 * h0 + h1) * d0 - h0 * d1) / (h0 + h1), 0.0) for (h0, d0), (h1, d1) in (steps[:2], steps[:-3:-1])
    )
    return [first, *inner, last]


def _integrate_cubic(curve: Curve, low: float, high: float) -> float:
    """Of the least-squares cubic, built from polynomials that are orthogonal over the curve's points."""
    count, middle = len(curve), (low + high) / 2
    places = [x - middle for x in (*(x for x, _ in curve), low, middle, high)]
    targets = [y for _, y in curve]

    def share(values: list[float], term: list[float]) -> float:
        return math.fsum(values[i] * term[i] for i in range(count)) / math.fsum(value**2 for value in term[:count])

    terms = [[1.0] * len(places)]
    for _ in range(3):
        new = [place * value for place, value in zip(places, terms[-1], strict=True)]
        for term in terms:
            weight = share(new, term)
            new = [value - weight * other for value, other in zip(new, term, strict=True)]
        terms.append(new)
    fitted = {
        x: math.fsum(share(targets, term) * term[index] for term in terms)
        for index, x in enumerate((low, middle, high), count)
    }
    return _simpson(fitted.__getitem__, low, high)
