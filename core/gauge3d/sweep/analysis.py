"""From scored rows to a sweep's results: points, BD-rates and the gates' verdicts."""

from collections.abc import Sequence
from itertools import pairwise, product
from statistics import fmean
from typing import Any

from gauge3d.errors import InputError, check_choice
from gauge3d.metrics import SCORES
from gauge3d.result import Result
from gauge3d.sweep.baseline import as_baseline
from gauge3d.sweep.bd import LEAST_POINTS, Curve, Delta, bd_quality, bd_rate
from gauge3d.sweep.conditions import difference
from gauge3d.sweep.plan import RATES, Comparison, Gate, Row, grouped
from gauge3d.sweep.points import pool_points
from gauge3d.sweep.results import (
    FORMAT,
    BdAverage,
    BdRate,
    CurvePoint,
    Deltas,
    SweepResults,
    Verdict,
)
from gauge3d.version import __version__


class _UnusableError(Exception):
    """Why a curve gives no number."""


def anchors_of(rows: Sequence[Row[Any]], comparison: Comparison) -> dict[str, str]:
    """Each codec under test with its anchor. Raises `InputError` for a bad anchor or baseline, and needs no scores."""
    if not rows:
        raise InputError("a sweep needs at least one row", "invalid_manifest")
    codecs = list(dict.fromkeys(row.codec for row in rows))
    if comparison.baseline is None:
        anchor = codecs[0] if comparison.anchor is None else comparison.anchor
        check_choice("anchor", anchor, codecs)
        return {codec: anchor for codec in codecs if codec != anchor}
    earlier = list(dict.fromkeys(point["codec"] for point in as_baseline(comparison.baseline)["points"]))
    fixed = earlier[0] if comparison.anchor is None and len(earlier) == 1 else comparison.anchor
    anchors = {codec: codec if fixed is None else fixed for codec in codecs}
    for anchor in anchors.values():
        if anchor not in earlier:
            detail = f"the baseline has no codec {anchor!r}; choose an anchor from {', '.join(earlier)}"
            raise InputError(detail, "invalid_option")
    return anchors


def analyse(rows: Sequence[Row[Any]], results: Sequence[Result], comparison: Comparison) -> SweepResults:
    """The results of a sweep, as strict JSON values. A baseline made under other conditions raises `InputError`."""
    points, anchors = pool_points(rows, results), anchors_of(rows, comparison)
    earlier: list[CurvePoint] | None = None
    if comparison.baseline is not None:
        earlier = [point for point in as_baseline(comparison.baseline)["points"] if point["codec"] in anchors.values()]
        _check_baseline(earlier, points, [gate.score for gate in comparison.gates])
    anchor_points: Sequence[CurvePoint] = points if earlier is None else earlier
    curves, anchor_curves = _by_curve(points), _by_curve(anchor_points)

    deltas: list[BdRate] = []
    for content, (codec, anchor) in product(dict.fromkeys(row.content for row in rows), anchors.items()):
        pair = anchor_curves.get((content, anchor), []), curves.get((content, codec), [])
        names = anchor if earlier is None else f"the baseline's {anchor}", codec
        for score, rate in measures(pair[1] or pair[0]):
            found = _compare(pair, names, score, rate, comparison.method)
            deltas.append({"content": content, "codec": codec, "anchor": anchor, "score": score, "rate": rate, **found})

    verdicts = [verdict for gate in comparison.gates for verdict in _judge(gate, deltas, rows, anchors)]
    return {
        "format": FORMAT,
        "version": __version__,
        "method": comparison.method,
        "passed": all(verdict["passed"] for verdict in verdicts) and not any(point["error"] for point in points),
        "points": points,
        "baseline_points": earlier,
        "bd_rate": deltas,
        "bd_rate_average": _averages(deltas),
        "gates": verdicts,
    }


def _by_curve(points: Sequence[CurvePoint]) -> dict[tuple[str, str], list[CurvePoint]]:
    return grouped(points, lambda point: (point["content"], point["codec"]))


def measures(points: Sequence[CurvePoint]) -> list[tuple[str, str]]:
    """Every score that any of the points has, with every rate."""
    scores = [score for score in SCORES if any(score in point["scores"] for point in points)]
    return list(product(scores, [rate for rate in RATES if any(rate in point["bits_per_point"] for point in points)]))


def _check_baseline(earlier: Sequence[CurvePoint], points: Sequence[CurvePoint], gated: Sequence[str]) -> None:
    contents = grouped(points, lambda point: point["content"])
    for old, score in product(earlier, gated):
        for new in contents.get(old["content"], []):
            if found := difference(new["conditions"], old["conditions"], score):
                detail = f"{score} is gated, but the baseline scored {old['content']} with {found}; {found.remedy}"
                raise InputError(detail, "baseline_mismatch")


def _compare(pair: Sequence[list[CurvePoint]], names: Sequence[str], score: str, rate: str, method: str) -> Deltas:
    try:
        anchor, test = (_curve(own, name, score, rate, method) for own, name in zip(pair, names, strict=True))
        for point in (*pair[0], *pair[1]):
            if reason := difference(pair[1][0]["conditions"], point["conditions"], score):
                name = names[0] if point in pair[0] else names[1]
                raise _UnusableError(f"{name} {point['rate']} was scored with {reason}")
        percent, quality = bd_rate(anchor, test, method), bd_quality(anchor, test, method)
    except _UnusableError as error:
        percent = quality = Delta(reason=str(error))
    return _deltas(percent, quality._replace(value=quality.value and quality.value * _sign(score)))


def _deltas(percent: Delta, quality: Delta) -> Deltas:
    return {
        "percent": percent.value,
        "overlap": percent.overlap,
        "reason": percent.reason,
        "quality": quality.value,
        "quality_overlap": quality.overlap,
        "quality_reason": quality.reason,
    }


def _sign(score: str) -> int:
    return 1 if SCORES[score].better == "higher" else -1


def _curve(points: list[CurvePoint], name: str, score: str, rate: str, method: str) -> Curve:
    """(rate, quality), both rising. Lossless points are left out, and points that coincide count once."""
    labels = {}
    for point in points:
        if point["error"]:
            raise _UnusableError(f"{name} {point['rate']} could not be scored")
        if score not in point["scores"]:
            raise _UnusableError(f"{name} {point['rate']} has no {score}")
        if point["bits_per_point"].get(rate, 0) <= 0:
            raise _UnusableError(f"{name} {point['rate']} has no {RATES[rate]}")
        if (value := point["scores"][score]) != "Infinity":
            labels[point["bits_per_point"][rate], _sign(score) * value] = point["rate"]
    if len(labels) < LEAST_POINTS[method]:
        needed = f"{method} needs {LEAST_POINTS[method]} that are distinct and lossy"
        raise _UnusableError(f"too few points: {needed}, and {name} has {len(labels)}")
    curve = sorted(labels)
    for low, high in pairwise(curve):
        if low[0] == high[0]:
            raise _UnusableError(f"{name} has the same rate at {labels[low]} and {labels[high]}")
        if high[1] <= low[1]:
            raise _UnusableError(f"{name} turns back: {labels[high]} costs more than {labels[low]} and is no better")
    return curve


def _averages(deltas: list[BdRate]) -> list[BdAverage]:
    alike = grouped(deltas, lambda delta: (delta["codec"], delta["anchor"], delta["score"], delta["rate"]))
    averages: list[BdAverage] = []
    for (codec, anchor, score, rate), own in alike.items():
        percent = _average({each["content"]: Delta(each["percent"], each["overlap"]) for each in own})
        quality = _average({each["content"]: Delta(each["quality"], each["quality_overlap"]) for each in own})
        found = _deltas(percent, quality)
        averages.append({"codec": codec, "anchor": anchor, "score": score, "rate": rate, "contents": len(own), **found})
    return averages


def _average(by_content: dict[str, Delta]) -> Delta:
    """One content without a number leaves the mean without one, as it would be biased."""
    if lacking := [content for content, delta in by_content.items() if delta.value is None]:
        return Delta(reason=f"no number for {', '.join(lacking)}")
    values, overlaps, _ = zip(*by_content.values(), strict=True)
    return Delta(fmean(values), min(overlaps))


def _judge(gate: Gate, deltas: list[BdRate], rows: Sequence[Row[Any]], anchors: dict[str, str]) -> list[Verdict]:
    """A verdict for each content and codec. Without a number, it is a failure."""
    found = {
        (delta["content"], delta["codec"]): delta
        for delta in deltas
        if (delta["score"], delta["rate"]) == (gate.score, gate.rate)
    }
    absent = f"no point has both {gate.score} and {RATES[gate.rate]}"
    if not anchors:
        absent = "there is nothing to compare with; add a second codec or a baseline"
    verdicts = []
    for content, codec in product(dict.fromkeys(row.content for row in rows), anchors or [rows[0].codec]):
        delta = found.get((content, codec))
        percent, reason = (delta["percent"], delta["reason"]) if delta else (None, absent)
        verdicts.append(
            Verdict(
                content=content,
                codec=codec,
                anchor=anchors.get(codec),
                score=gate.score,
                rate=gate.rate,
                limit=gate.limit,
                percent=percent,
                reason=reason,
                passed=percent is not None and percent <= gate.limit,
            )
        )
    return verdicts
