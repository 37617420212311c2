"""From scored rows to a sweep's results: points, BD-rates and the gates' verdicts."""

from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean
from typing import Any

from gauge3d.errors import InputError, check_choice
from gauge3d.result import Result
from gauge3d.sweep.baseline import as_baseline
from gauge3d.sweep.bd import Delta, bd_quality, bd_rate
from gauge3d.sweep.curves import Pairing, UnusableError, by_curve, curves_of, measures, sign
from gauge3d.sweep.gates import check_baseline, judge, spelled_out
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.peaks import with_common_peaks
from gauge3d.sweep.plan import Comparison, Row, grouped
from gauge3d.sweep.points import pool_points
from gauge3d.sweep.ratios import can_be_had, ratio
from gauge3d.sweep.results import FORMAT, RULES, BdAverage, BdRate, CurvePoint, Deltas, Point, Ratio, SweepResults
from gauge3d.version import __version__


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


def analyse(
    rows: Sequence[Row[Any]], results: Sequence[Result], comparison: Comparison, rules: int = RULES
) -> SweepResults:
    """The results of a sweep, as strict JSON values. A baseline that a gate cannot use raises `InputError`."""
    if rules > 1:
        results = with_common_peaks([None if row.frame is None else row.content for row in rows], results)
    points, anchors = pool_points(rows, results), anchors_of(rows, comparison)
    earlier: list[CurvePoint] | None = None
    if comparison.baseline is not None:
        earlier = [point for point in as_baseline(comparison.baseline)["points"] if point["codec"] in anchors.values()]
    pairings, gates = _pair(points, earlier, anchors, rules), comparison.gates
    deltas: list[BdRate] = []
    verdicts = []
    for pairing in pairings:
        measured = measures([*pairing.points, *pairing.anchor_points]) if anchors else []
        own = {measure: _compare(pairing, *measure, comparison.method) for measure in measured}
        deltas += own.values()
        for number, gate in enumerate(gates):
            for spelled in spelled_out(gate, gates, pairing):
                check_baseline(spelled, pairing)
                verdicts.append((number, judge(spelled, pairing, own, comparison.method)))
    classes = {row.content: row.class_ for row in rows}
    return {
        "format": FORMAT,
        "version": __version__,
        "method": comparison.method,
        "passed": all(verdict["passed"] for _, verdict in verdicts) and not any(point["error"] for point in points),
        "points": points,
        "baseline_points": earlier,
        "bd_rate": deltas,
        "bd_rate_average": _averages(deltas),
        "bd_rate_by_class": [
            {"class": name, **average}
            for name, own_deltas in grouped(deltas, lambda delta: classes[delta["content"]]).items()
            for average in (_averages(own_deltas) if name else [])
        ],
        "ratios": list(_ratios(pairings, classes)) if anchors else [],
        "gates": [verdict for _, verdict in sorted(verdicts, key=lambda item: item[0])],
    }


def _pair(points: list[Point], earlier: list[CurvePoint] | None, anchors: dict[str, str], rules: int) -> list[Pairing]:
    """Each content of each codec under test with its anchor's. A sweep's only codec is under test, with no anchor."""
    curves = by_curve(points)
    theirs = curves if earlier is None else by_curve(earlier)
    pairings = []
    for content, codec in product(dict.fromkeys(content for content, _ in curves), anchors or [points[0]["codec"]]):
        anchor_points = theirs.get((content, anchors[codec]), []) if anchors else []
        own = curves.get((content, codec), [])
        pairings.append(Pairing(content, codec, anchors.get(codec), own, anchor_points, earlier is not None, rules))
    return pairings


def _compare(pairing: Pairing, score: str, rate: str, method: str) -> BdRate:
    try:
        anchor, test, notes = curves_of(pairing, score, rate, method)
        percent, quality = bd_rate(anchor, test, method), bd_quality(anchor, test, method)
    except UnusableError as error:
        percent, quality, notes = Delta(reason=str(error)), Delta(reason=str(error)), []
    return {
        "content": pairing.content,
        "codec": pairing.codec,
        "anchor": str(pairing.anchor),
        "score": score,
        "rate": rate,
        **_deltas(percent, quality._replace(value=quality.value and quality.value * sign(score))),
        "note": "; ".join(notes) or None,
    }


def _deltas(percent: Delta, quality: Delta) -> Deltas:
    return {
        "percent": percent.value,
        "overlap": percent.overlap,
        "reason": percent.reason,
        "quality": quality.value,
        "quality_overlap": quality.overlap,
        "quality_reason": quality.reason,
    }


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


def _ratios(pairings: list[Pairing], classes: dict[str, str | None]) -> Iterator[Ratio]:
    """The ratios of each content, of each class and of them all."""
    for (codec, own), of in product(grouped(pairings, lambda pairing: pairing.codec).items(), (*RATES, *STAGES)):
        if not can_be_had(own, of):
            continue
        by_class = grouped(own, lambda pairing: classes[pairing.content])
        scopes: list[tuple[str | None, str | None, list[Pairing]]] = [
            (pairing.content, classes[pairing.content], [pairing]) for pairing in own
        ]
        scopes += [(None, name, members) for name, members in by_class.items() if name] + [(None, None, own)]
        for content, name, members in scopes:
            try:
                percent, reason = ratio(members, of), None
            except UnusableError as error:
                percent, reason = None, str(error)
            yield {
                "content": content,
                "class": name,
                "codec": codec,
                "anchor": str(own[0].anchor),
                "of": of,
                "percent": percent,
                "reason": reason,
            }
