"""What every report says about a sweep, as plain text. Each format does its own escaping."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any, cast

from gauge3d.metrics import SCORES
from gauge3d.sweep.results import (
    BdRate,
    ScoreValue,
    SweepResults,
    Verdict,
)

LOW_OVERLAP = 0.75
_NOTES_OF_A_KIND = 5

Table = dict[str, list[str]]


def verdict(results: SweepResults) -> str:
    errors, gates = len(failures(results)), results["gates"]
    missed = sum(not gate["passed"] for gate in gates)
    if errors:
        return f"Failed: {errors} of the decodes could not be scored"
    if missed:
        return f"Failed: {missed} of {len(gates)} gate checks missed"
    if not gates:
        return "Scored, with no gate set"
    unchecked = len(_only_in_baseline(results))
    caveat = f", but this run lacks {unchecked} of the baseline's contents" if unchecked else ""
    return f"Passed: {len(gates)} of {len(gates)} gate checks met{caveat}"


def why_failed(results: SweepResults) -> str | None:
    """The verdict's cause, with the first case of it."""
    if results["passed"]:
        return None
    missed = (f"{gate['content']}, {gate['codec']}: {miss(gate)}" for gate in results["gates"] if not gate["passed"])
    return f"{verdict(results).removeprefix('Failed: ')}; {next(chain(failures(results), missed))}"


def miss(gate: Verdict) -> str:
    return gate["reason"] or f"BD-rate {percent(gate['percent'])} in {gate['score']} is over {gate['limit']:g}%"


def _only_in_baseline(results: SweepResults) -> list[str]:
    scored = {point["content"] for point in results["points"]}
    earlier = dict.fromkeys(point["content"] for point in results["baseline_points"] or [])
    return [content for content in earlier if content not in scored]


def failures(results: SweepResults) -> list[str]:
    return [
        f"{point['content']}/{point['codec']}/{point['rate']}: {frame['error']['detail']}"
        for point in results["points"]
        for frame in point["frames"]
        if frame["error"]
    ]


def notes(results: SweepResults) -> list[str]:
    """What is needed to read the numbers."""
    found = [
        f"BD-rate by {results['method']}: the change in bits at equal quality; negative is better.",
        "Rates are bits per input point of the reference.",
    ]
    if results["baseline_points"] is not None:
        found.append("The anchor comes from an earlier run.")
    if unchecked := _only_in_baseline(results):
        found.append(f"Not compared, as only the baseline has them: {', '.join(unchecked)}.")
    for point in results["points"]:
        for frame in point["frames"]:
            found += [f"Model: {own['model']}." for own in frame["details"].values() if "model" in own]
            if "Infinity" in point["scores"].values():
                found.append("Points with an infinite PSNR are left out of that score's curve and BD-rate.")
        first = point["frames"][0]
        found += [f"Skipped {metric} for {point['content']}: {why}." for metric, why in first["skipped"].items()]
    return list(dict.fromkeys(found + _peaks(results) + result_notes(results)))


def _peaks(results: SweepResults) -> list[str]:
    used: dict[tuple[str, str], set[float]] = {}
    for point in results["points"]:
        for metric, details in (item for frame in point["frames"] for item in frame["details"].items()):
            if "peak" in details:
                kind = "Reflectance peak" if metric == "reflectance" else "Peak"
                used.setdefault((kind, point["content"]), set()).add(details["peak"])
    return [
        f"{kind} of {content}: " + (f"from {min(peaks):.9g} to " if len(peaks) > 1 else "") + f"{max(peaks):.9g}."
        for (kind, content), peaks in used.items()
    ]


def result_notes(results: SweepResults) -> list[str]:
    """The notes of the rows' results. Of those that share a content and a code, only the first few are spelled out."""
    details: dict[tuple[str, str], dict[str, None]] = {}
    for point in results["points"]:
        for note in (note for frame in point["frames"] for note in frame["notes"]):
            details.setdefault((point["content"], note["code"]), {})[note["detail"]] = None
    found = []
    for (content, _), own in details.items():
        found += [f"Note on {content}: {detail}." for detail in islice(own, _NOTES_OF_A_KIND)]
        if len(own) > _NOTES_OF_A_KIND:
            found.append(f"{content} has {len(own) - _NOTES_OF_A_KIND:,} more such notes, in frames.csv.")
    return found


def is_headline(results: SweepResults, score: str, rate: str) -> bool:
    """Whether a short report shows this score on this rate."""
    gated = any((gate["score"], gate["rate"]) == (score, rate) for gate in results["gates"])
    return gated or (SCORES[score].main and rate in ("total", SCORES[score].rate))


def gate_name(gate: Verdict) -> str:
    return f"{gate['score']}:{gate['rate']}={gate['limit']:g}"


def gate_table(results: SweepResults) -> Table:
    gates, deltas = results["gates"], {_subject(delta): delta for delta in results["bd_rate"]}
    return {
        "gate": [gate_name(gate) for gate in gates],
        **_labels(gates, ("content", "codec")),
        "BD-rate": [percent(gate["percent"]) for gate in gates],
        "verdict": ["pass" if gate["passed"] else "FAIL" for gate in gates],
        "note": [gate["reason"] or _low_overlap(deltas[_subject(gate)]["overlap"]) for gate in gates],
    }


def _subject(row: BdRate | Verdict) -> tuple[str, ...]:
    return row["content"], row["codec"], row["score"], row["rate"]


def _low_overlap(share: float | None, axis: str = "") -> str:
    return f"low overlap{axis}" if share is not None and share < LOW_OVERLAP else ""


def bd_table(results: SweepResults, headline: bool = True) -> Table:
    """The headline BD-rates, or all the others. With several contents, their average comes first."""
    several = [average for average in results["bd_rate_average"] if average["contents"] > 1]
    averages = [cast(BdRate, {**average, "content": "(average)"}) for average in several]
    rows = [row for row in averages + results["bd_rate"] if is_headline(results, row["score"], row["rate"]) == headline]
    return {
        **_labels(rows, ("content", "codec", "anchor", "score", "rate")),
        "BD-rate": [percent(row["percent"]) for row in rows],
        "BD-quality": ["n/a" if row["quality"] is None else f"{row['quality']:+.4g}" for row in rows],
        "overlap": ["n/a" if row["overlap"] is None else f"{row['overlap']:.0%}" for row in rows],
        "note": [
            row["reason"]
            or row["quality_reason"]
            or _low_overlap(row["overlap"])
            or _low_overlap(row["quality_overlap"], " in rate")
            for row in rows
        ],
    }


def point_table(results: SweepResults) -> Table:
    points = results["points"]
    table = _labels(points, ("content", "codec", "rate"))
    table["bits/point"] = [number(point["bits_per_point"].get("total")) for point in points]
    for score in dict.fromkeys(score for point in points for score in point["scores"]):
        if is_headline(results, score, "total"):
            table[score] = [number(point["scores"].get(score), SCORES[score].format) for point in points]
    if any(point["error"] for point in points):
        table["note"] = [point["error"]["detail"] if point["error"] else "" for point in points]
    return table


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:+.2f}%"


def number(value: ScoreValue | None, form: str = "#.4g") -> str:
    return "n/a" if value is None else format(float(value), form)


def _labels(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Table:
    return {name: [row[name] for row in rows] for name in names}
