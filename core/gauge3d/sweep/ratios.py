"""A codec's lossless bits and its times over its anchor's, in percent, pooled as in MPEG's workbook."""

from collections.abc import Sequence
from statistics import fmean, geometric_mean

from gauge3d.sweep.curves import Pairing, UnusableError
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.results import CurvePoint

_TICK = 0.001  # A command that ends within the clock's tick counts as one, since a geometric mean takes no zero.


def can_be_had(pairings: Sequence[Pairing], of: str) -> bool:
    """Whether a report should have a ratio of this rate or stage."""
    if of in STAGES:
        return any(point["seconds"].get(of) is not None for pairing in pairings for point in pairing.points)
    return any(
        all(point["exact"] and of in point["bits_per_point"] for point in points)
        for pairing in pairings
        for _, points in pairing.sides
        if points
    )


def ratio(pairings: Sequence[Pairing], of: str) -> float:
    """Of a rate, the ratio of the contents' mean bits per point; of a stage, that of all points' geometric means."""
    for pairing in pairings:
        pairing.check_scored()
    means = []
    for side in zip(*(pairing.sides for pairing in pairings), strict=True):
        if of in STAGES:
            means.append(geometric_mean(_seconds(name, point, of) for name, points in side for point in points))
        else:
            means.append(fmean(_lossless_bits(name, points, of) for name, points in side))
    if means[0] == 0:
        raise UnusableError(f"{pairings[0].anchor_name} has no {RATES[of]}")
    return 100 * (means[1] / means[0])


def _seconds(name: str, point: CurvePoint, stage: str) -> float:
    if stage not in point["seconds"]:
        raise UnusableError(f"{name} {point['rate']} has no {STAGES[stage]}")
    return max(point["seconds"][stage], _TICK)


def _lossless_bits(name: str, points: Sequence[CurvePoint], rate: str) -> float:
    """Those of the codec's smallest exact decode."""
    if not (exact := [point for point in points if point["exact"]]):
        raise UnusableError(f"no decode of {name} is exact")
    best = min(exact, key=lambda point: point["bits_per_point"].get("total", 0))
    if rate not in best["bits_per_point"]:
        raise UnusableError(f"{name} {best['rate']} has no {RATES[rate]}")
    return best["bits_per_point"][rate]
