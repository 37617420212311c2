"""From scored rows to a sweep's results: points, BD-rates and the gates' verdicts."""

from collections.abc import Sequence
from itertools import pairwise, product
from statistics import fmean
from typing import Any

from gauge3d.errors import InputError
from gauge3d.options import check_choice
from gauge3d.result import Result
from gauge3d.sweep.baseline import FORMAT, as_baseline
from gauge3d.sweep.bd import LEAST_POINTS, Curve, Delta, bd_quality, bd_rate
from gauge3d.sweep.plan import HIGHER_IS_BETTER, RATES, Comparison, Document, Gate, Row, grouped
from gauge3d.sweep.points import difference, pool_points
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


def analyse(rows: Sequence[Row[Any]], results: Sequence[Result], comparison: Comparison) -> Document:
    """The results of a sweep, as strict JSON values. A baseline made under other conditions raises `InputError`."""
    points, anchors = pool_points(rows, results), anchors_of(rows, comparison)
    earlier = None
    if comparison.baseline is not None:
        earlier = [point for point in as_baseline(comparison.baseline)["points"] if point["codec"] in anchors.values()]
        _check_baseline(earlier, points)
    anchor_points = points if earlier is None else earlier
    curves, anchor_curves = (
        grouped(own, lambda point: (point["content"], point["codec"])) for own in (points, anchor_points)
    )

    deltas = []
    for content, (codec, anchor) in product(dict.fromkeys(row.content for row in rows), anchors.items()):
        pair = anchor_curves.get((content, anchor), []), curves.get((content, codec), [])
        names = anchor if earlier is None else f"the baseline's {anchor}", codec
        for score, rate in measures(pair[1] or pair[0]):
            labels = {"content": content, "codec": codec, "anchor": anchor, "score": score, "rate": rate}
            deltas.append(labels | _compare(pair, names, score, rate, comparison.method))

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


def measures(points: Sequence[Document]) -> list[tuple[str, str]]:
    """Every score that any of the points has, with every rate."""
    scores = [score for score in HIGHER_IS_BETTER if any(score in point["scores"] for point in points)]
    return list(product(scores, [rate for rate in RATES if any(rate in point["bits_per_point"] for point in points)]))


def _check_baseline(earlier: list[Document], points: list[Document]) -> None:
    contents = grouped(points, lambda point: point["content"])
    for old in earlier:
        for new in contents.get(old["content"], []):
            if reason := difference(new, old):
                detail = f"the baseline scored {old['content']} with {reason}; score its decodes again as these were"
                raise InputError(detail, "baseline_mismatch")


def _compare(pair: Sequence[list[Document]], names: Sequence[str], score: str, rate: str, method: str) -> Document:
    try:
        anchor, test = (_curve(own, name, score, rate, method) for own, name in zip(pair, names, strict=True))
        for point in (*pair[0], *pair[1]):
            if reason := difference(pair[0][0], point):
                raise _UnusableError(f"{point['codec']} {point['rate']} was scored with {reason}")
        percent, quality = bd_rate(anchor, test, method), bd_quality(anchor, test, method)
    except _UnusableError as error:
        percent = quality = Delta(reason=str(error))
    return {
        "percent": percent.value,
        "overlap": percent.overlap,
        "reason": percent.reason,
        "quality": quality.value and quality.value * _sign(score),
        "quality_overlap": quality.overlap,
        "quality_reason": quality.reason,
    }


def _sign(score: str) -> int:
    return 1 if HIGHER_IS_BETTER[score] else -1


def _curve(points: list[Document], name: str, score: str, rate: str, method: str) -> Curve:
    """(rate, quality), both rising. Lossless points are left out, and points that coincide count once."""
    labels = {}
    for point in points:
        if point["error"]:
            raise _UnusableError(f"{name} {point['rate']} could not be scored")
        if score not in point["scores"]:
            raise _UnusableError(f"{name} {point['rate']} has no {score}")
        if point["bits_per_point"].get(rate, 0) <= 0:
            raise _UnusableError(f"{name} {point['rate']} has no {RATES[rate]}")
        if point["scores"][score] != "Infinity":
            labels[point["bits_per_point"][rate], _sign(score) * point["scores"][score]] = point["rate"]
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


def _averages(deltas: list[Document]) -> list[Document]:
    """The mean over contents. One content without a number leaves the mean without one, as it would be biased."""
    names, averages = ("codec", "anchor", "score", "rate"), []
    for labels, own in grouped(deltas, lambda delta: tuple(delta[name] for name in names)).items():
        average = dict(zip(names, labels, strict=True)) | {"contents": len(own)}
        for value, overlap, reason in (
            ("percent", "overlap", "reason"),
            ("quality", "quality_overlap", "quality_reason"),
        ):
            lacking = [delta["content"] for delta in own if delta[value] is None]
            average[value] = None if lacking else fmean(delta[value] for delta in own)
            average[overlap] = None if lacking else min(delta[overlap] for delta in own)
            average[reason] = f"no number for {', '.join(lacking)}" if lacking else None
        averages.append(average)
    return averages


def _judge(gate: Gate, deltas: list[Document], rows: Sequence[Row[Any]], anchors: dict[str, str]) -> list[Document]:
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
        delta = found.get((content, codec), {"percent": None, "reason": absent})
        verdicts.append(
            {"content": content, "codec": codec, "anchor": anchors.get(codec), **vars(gate)}
            | {"percent": delta["percent"], "reason": delta["reason"]}
            | {"passed": delta["percent"] is not None and delta["percent"] <= gate.limit}
        )
    return verdicts
