"""What every report says about a sweep, as plain text. Each format does its own escaping."""

from collections.abc import Sequence

from gauge3d.sweep.plan import Document

LOW_OVERLAP = 0.75
# The rates on which MPEG reads each score, besides the total.
_OWN_RATE = {"d1_psnr": "geometry", "d2_psnr": "geometry", "y_psnr": "attributes", "yuv_psnr": "attributes"}
_MINOR = ("_mse", "_hausdorff_psnr", "cb_psnr", "cr_psnr")

Table = dict[str, list[str]]


def verdict(results: Document) -> str:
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


def _only_in_baseline(results: Document) -> list[str]:
    scored = {point["content"] for point in results["points"]}
    earlier = dict.fromkeys(point["content"] for point in results["baseline_points"] or [])
    return [content for content in earlier if content not in scored]


def failures(results: Document) -> list[str]:
    return [
        f"{point['content']}/{point['codec']}/{point['rate']}: {frame['error']['detail']}"
        for point in results["points"]
        for frame in point["frames"]
        if frame["error"]
    ]


def notes(results: Document) -> list[str]:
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
        found += [
            f"Peak of {point['content']}: {own['peak']:.9g}." for own in first["details"].values() if "peak" in own
        ]
        found += [f"Skipped {metric} for {point['content']}: {why}." for metric, why in first["skipped"].items()]
    return list(dict.fromkeys(found))


def is_headline(results: Document, score: str, rate: str) -> bool:
    """Whether a short report shows this score on this rate."""
    gated = any((gate["score"], gate["rate"]) == (score, rate) for gate in results["gates"])
    return gated or (not score.endswith(_MINOR) and rate in ("total", _OWN_RATE.get(score)))


def gate_name(gate: Document) -> str:
    return f"{gate['score']}:{gate['rate']}={gate['limit']:g}"


def gate_table(results: Document) -> Table:
    gates, deltas = results["gates"], {_subject(delta): delta for delta in results["bd_rate"]}
    return {
        "gate": [gate_name(gate) for gate in gates],
        **_labels(gates, ("content", "codec")),
        "BD-rate": [percent(gate["percent"]) for gate in gates],
        "verdict": ["pass" if gate["passed"] else "FAIL" for gate in gates],
        "note": [gate["reason"] or _low_overlap(deltas[_subject(gate)]["overlap"]) for gate in gates],
    }


def _subject(row: Document) -> tuple[str, ...]:
    return tuple(row[name] for name in ("content", "codec", "score", "rate"))


def _low_overlap(share: float, axis: str = "") -> str:
    return f"low overlap{axis}" if share < LOW_OVERLAP else ""


def bd_table(results: Document, headline: bool = True) -> Table:
    """The headline BD-rates, or all the others. With several contents, their average comes first."""
    averages = [average | {"content": "(average)"} for average in results["bd_rate_average"] if average["contents"] > 1]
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


def point_table(results: Document) -> Table:
    points = results["points"]
    table = _labels(points, ("content", "codec", "rate"))
    table["bits/point"] = [number(point["bits_per_point"].get("total")) for point in points]
    for score in dict.fromkeys(score for point in points for score in point["scores"]):
        if is_headline(results, score, "total"):
            table[score] = [number(point["scores"].get(score)) for point in points]
    if any(point["error"] for point in points):
        table["note"] = [point["error"]["detail"] if point["error"] else "" for point in points]
    return table


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:+.2f}%"


def number(value: float | str | None) -> str:
    return "n/a" if value is None else f"{float(value):#.4g}"


def _labels(rows: Sequence[Document], names: Sequence[str]) -> Table:
    return {name: [row[name] for row in rows] for name in names}
