"""What every report says about a sweep, as plain text. Each format does its own escaping."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from gauge3d.metrics import SCORES
from gauge3d.sweep.curves import by_curve, scores_in
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import FrameResult, ScoreValue, SweepResults, Verdict

LOW_OVERLAP = 0.75
_NOTES_OF_A_KIND = 5
_SPELLINGS = {"cb": "Cb", "cr": "Cr", "gauge": "gauge", "msissm": "MS-ISSM", "views": "Views"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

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
    found: list[str] = []
    ratios = {ratio["of"] for ratio in results["ratios"]}
    if shown_bd_rates(results):
        found.append(f"BD-rate by {results['method']}: the change in bits at equal quality; negative is better.")
    if ratios & set(RATES):
        found.append("A ratio of bits is that of exact decodes, and an average of it is the ratio of the means.")
    if ratios & set(STAGES):
        found.append("A ratio of times is that of the geometric means over all rate points.")
    found.append("Rates are bits per input point of the reference.")
    if results["baseline_points"] is not None:
        found.append("The anchor comes from an earlier run.")
    if unchecked := _only_in_baseline(results):
        found.append(f"Not compared, as only the baseline has them: {', '.join(unchecked)}.")
    found += _not_gated(results)
    for point in results["points"]:
        for frame in point["frames"]:
            found += [f"Model: {own['model']}." for own in frame["details"].values() if "model" in own]
        if "Infinity" in point["scores"].values() and not point["exact"]:
            found.append("Points with an infinite PSNR are left out of that score's curve and BD-rate.")
    for codec, programs in results.get("programs", {}).items():
        found += [f"{codec} ran {name} (SHA-256 {sha256[:12]})." for name, sha256 in programs.items()]
    return list(dict.fromkeys(found + _peaks(results) + result_notes(results)))


def _not_gated(results: SweepResults) -> list[str]:
    """A gate on `all` leaves out the scores that the anchor lacks, such as one that is newer than the baseline."""
    if not any(gate["kind"] == "bd_rate" for gate in results["gates"]):
        return []
    anchors = {row["anchor"] for row in results["bd_rate"]}
    theirs = [point for point in results["baseline_points"] or results["points"] if point["codec"] in anchors]
    lacking = [score for score in scores_in(results["points"]) if SCORES[score].main and score not in scores_in(theirs)]
    return [f"The anchor has no {', '.join(lacking)}, so a gate on all leaves that out."] if lacking and theirs else []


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
    """What the rows' results note or skip. Of those of a kind on one content, only the first few are spelled out."""
    found: list[str] = []
    for content, points in grouped(results["points"], lambda point: point["content"]).items():
        kinds: dict[str, dict[tuple[str, str], dict[str, None]]] = {}  # For each sentence, the points that have it.
        for point in points:
            for kind, opening, detail in (said for frame in point["frames"] for said in _said_of(frame)):
                kinds.setdefault(kind, {}).setdefault((opening, detail), {})[f"{point['codec']} {point['rate']}"] = None
        for alike in kinds.values():
            for (opening, detail), names in islice(alike.items(), _NOTES_OF_A_KIND):
                some = ", ".join(islice(names, 3)) + f" and {len(names) - 3:,} more" * (len(names) > 3)
                found.append(f"{opening} {content}{f' ({some})' * (len(names) < len(points))}: {detail}.")
            if len(alike) > _NOTES_OF_A_KIND:
                found.append(f"{content} has {len(alike) - _NOTES_OF_A_KIND:,} more such notes, in frames.csv.")
    return found


def _said_of(frame: FrameResult) -> Iterator[tuple[str, str, str]]:
    """The kind, the opening words and the detail of each skip and note."""
    for why, metrics in grouped(frame["skipped"], frame["skipped"].__getitem__).items():
        yield metrics[0], f"Skipped {', '.join(metrics)} for", why
    for note in frame["notes"]:
        yield note["code"], "Note on", note["detail"]


def remarks(results: SweepResults) -> list[str]:
    """What qualifies the numbers of the contribution table, and why it lacks others."""
    said: dict[tuple[str, str], dict[str, list[str]]] = {}
    rows: list[tuple[Mapping[str, Any], str | None, str]] = [
        (row, row["reason"] or _join(row["note"], _low_overlap(row["overlap"])), _measure(row))
        for row in shown_bd_rates(results)
        if "content" in row
    ]
    rows += [(ratio, ratio["reason"], f"{ratio['of']} ratio") for ratio in results["ratios"] if ratio["content"]]
    for row, text, subject in rows:
        if text:
            said.setdefault((row["content"], row["codec"]), {}).setdefault(text, []).append(subject)
    return [
        f"{content}, {codec} ({', '.join(subjects)}): {text}."
        for (content, codec), own in said.items()
        for text, subjects in own.items()
    ]


def _measure(row: Mapping[str, Any]) -> str:
    return str(row["score"] if row["rate"] == "total" else f"{row['score']}:{row['rate']}")


def _join(*texts: str | None) -> str:
    return "; ".join(filter(None, texts))


def headline_measures(results: SweepResults) -> set[tuple[str, str]]:
    """The scores, each with a rate, that a short report shows: the main ones and the gated ones."""
    main = {(key, rate) for key, score in SCORES.items() if score.main for rate in ("total", score.rate or "total")}
    return main | {
        (gate["score"], str(gate["rate"]) if gate["kind"] == "bd_rate" else "total")
        for gate in results["gates"]
        if gate["score"]
    }


def shown_bd_rates(results: SweepResults, headline: bool = True, with_classes: bool = False) -> list[Mapping[str, Any]]:
    """The headline BD-rates and their averages, or all the others. Lossless conditions and scores have none."""
    wanted, rows = headline_measures(results), []
    curves = by_curve(results["points"])
    anchors = curves if results["baseline_points"] is None else by_curve(results["baseline_points"])
    for row in results["bd_rate"]:
        ours, theirs = curves.get((row["content"], row["codec"]), []), anchors.get((row["content"], row["anchor"]), [])
        lossless = bool(theirs) and all(point["exact"] for point in theirs)
        lossless |= all(point["scores"].get(row["score"]) == "Infinity" for point in chain(ours, theirs))
        if ((row["score"], row["rate"]) in wanted) == headline and not lossless:
            rows.append(row)
    shown = {(row["codec"], row["score"], row["rate"]) for row in rows}
    averages = [*results["bd_rate_average"], *(results["bd_rate_by_class"] if with_classes else ())]
    return [*(row for row in averages if (row["codec"], row["score"], row["rate"]) in shown), *rows]


def anchor_name(results: SweepResults, anchor: str) -> str:
    return anchor if results["baseline_points"] is None else f"{anchor} (baseline)"


def printed_name(score: str) -> str:
    """A score as papers spell it, such as Y-PSNR."""
    words = (_SPELLINGS.get(word) or (word.upper() if len(word) <= 6 else word.title()) for word in score.split("_"))
    return "-".join(words)


def bits(rate: str) -> str:
    return f"{rate.removesuffix('s')} bits"


def gate_name(gate: Verdict) -> str:
    """A short name that stays the same from run to run."""
    limit = f"={float(gate['limit'] or 0):g}"
    if gate["kind"] == "bd_rate":
        return f"{gate['score']}:{gate['rate']}{limit}"
    subject = ":".join(filter(None, (gate["score"], gate["rate"], gate["stage"])))
    return "lossless" if gate["kind"] == "lossless" else f"{gate['kind']} {subject}{limit}"


def gate_wording(gate: Verdict) -> str:
    """What the gate demands."""
    limit, rate = float(gate["limit"] or 0), str(gate["rate"])
    if gate["kind"] == "bd_rate":
        return f"BD-rate in {gate['score']} on {bits(rate)} is at most {limit:+g}%"
    if gate["kind"] == "score":
        bound = "least" if SCORES[str(gate["score"])].better == "higher" else "most"
        return f"{gate['score']} is at {bound} {limit:g} for every decode" + (f" at {rate}" if gate["rate"] else "")
    if gate["kind"] == "time_ratio":
        return f"{gate['stage']} time is at most {limit:g}% of the anchor's"
    if gate["kind"] == "bits_ratio":
        return f"lossless {bits(rate)} are at most {limit:g}% of the anchor's"
    return "every decode is exact"


def _measured(gate: Verdict) -> str:
    if gate["kind"] == "score":
        return number(gate["value"], SCORES[str(gate["score"])].format)
    if gate["percent"] is None and (gate["passed"] or gate["kind"] == "lossless"):
        return ""
    return percent(gate["percent"], signed=gate["kind"] == "bd_rate")


def miss(gate: Verdict) -> str:
    """Why a gate failed."""
    return f"the gate is that {gate_wording(gate)}, but {gate['reason'] or f'the result is {_measured(gate)}'}"


def gate_table(results: SweepResults) -> Table:
    """The gates that failed come first."""
    gates = sorted(results["gates"], key=lambda gate: gate["passed"])
    overlaps = {_subject(delta): delta["overlap"] for delta in results["bd_rate"]}
    lows = [_low_overlap(overlaps.get(_subject(gate))) if gate["kind"] == "bd_rate" else "" for gate in gates]
    return {
        "verdict": ["pass" if gate["passed"] else "FAIL" for gate in gates],
        **_labels(gates, ("content", "codec")),
        "gate": [gate_wording(gate) for gate in gates],
        "result": [_measured(gate) for gate in gates],
        "note": [gate["reason"] or _join(gate["note"], low) for gate, low in zip(gates, lows, strict=True)],
    }


def _subject(row: Mapping[str, Any]) -> tuple[str, ...]:
    return row["content"], row["codec"], row["score"], row["rate"]


def _low_overlap(share: float | None) -> str:
    return "low overlap in quality" if share is not None and share < LOW_OVERLAP else ""


def bd_table(results: SweepResults, headline: bool = True) -> Table:
    """The headline BD-rates in full, or all the others. With several contents, their average comes first."""
    rows = [{"content": "(average)", **row} for row in shown_bd_rates(results, headline) if row.get("contents") != 1]
    return {
        **_labels(rows, ("content", "codec", "anchor", "score", "rate")),
        "BD-rate": [percent(row["percent"]) for row in rows],
        "quality overlap": [_overlap(row["overlap"]) for row in rows],
        "BD-quality": [number(row["quality"], "+.4g") for row in rows],
        "rate overlap": [_overlap(row["quality_overlap"]) for row in rows],
        "note": [row["reason"] or _join(row.get("note"), row["quality_reason"]) for row in rows],
    }


def _overlap(share: float | None) -> str:
    return ("low, " if _low_overlap(share) else "") + number(share, ".0%")


def point_table(results: SweepResults) -> Table:
    points, wanted = results["points"], headline_measures(results)
    table = _labels(points, ("content", "codec", "rate"))
    table["bits/point"] = [number(point["bits_per_point"].get("total")) for point in points]
    if any(point["mbit_per_second"] for point in points):
        table["Mbit/s"] = [number(point["mbit_per_second"].get("total")) for point in points]
    for score in SCORES:
        if (score, "total") in wanted and any(score in point["scores"] for point in points):
            table[score] = [number(point["scores"].get(score), SCORES[score].format) for point in points]
    for stage in STAGES:
        if any(stage in point["seconds"] for point in points):
            table[f"{stage} s"] = [number(point["seconds"].get(stage), ".2f") for point in points]
    if any(point["error"] or point["exact"] for point in points):
        table["note"] = [point["error"]["detail"] if point["error"] else "exact" * point["exact"] for point in points]
    return table


def percent(value: float | None, signed: bool = True) -> str:
    return "n/a" if value is None else f"{value:{'+' * signed}z.2f}%"


def number(value: ScoreValue | None, form: str = "#.4g") -> str:
    return "n/a" if value is None else format(float(value), form)


def _labels(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Table:
    return {name: [row[name] for row in rows] for name in names}


def without_controls(text: str) -> str:
    """One line, without the characters that steer a terminal, turn the direction of text or are barred from XML."""
    return " ".join(_CONTROLS.sub("", " ".join(text.split())).split())
