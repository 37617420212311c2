"""The sentence that opens a report: which codec wins, and by how much."""

from collections.abc import Mapping, Sequence
from typing import Any

from gauge3d.metrics import SCORES
from gauge3d.sweep.conditions import difference
from gauge3d.sweep.curves import scores_in
from gauge3d.sweep.gates import SLIVER
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import Ratio, SweepResults
from gauge3d.sweep.summary import anchor_name, percent, shown_bd_rates

_LEVEL = 0.05  # Percent. A smaller change would be printed as none.


def headlines(results: SweepResults) -> list[str]:
    """A sentence for each codec under test, from its overall averages on total bits."""
    order = list(SCORES)
    averages = [row for row in shown_bd_rates(results) if "contents" in row and row["rate"] == "total"]
    comparable = _comparable_scores(results)
    averages = [row for row in averages if (row["anchor"], row["score"]) in comparable]
    by_codec = grouped(sorted(averages, key=lambda row: order.index(row["score"])), lambda row: row["codec"])
    overall = (ratio for ratio in results["ratios"] if not ratio["content"] and not ratio["class"])
    lossless = {ratio["codec"]: ratio for ratio in overall if ratio["of"] == "total"}
    sentences = []
    for codec, anchor in {row["codec"]: anchor_name(results, row["anchor"]) for row in results["bd_rate"]}.items():
        if codec in lossless and codec not in by_codec:
            sentences.append(_of_lossless(codec, anchor, lossless[codec]))
        else:
            sentences.append(_of_curves(codec, anchor, by_codec.get(codec, [])))
    return sentences or ["There are no two codecs to compare."]


def _comparable_scores(results: SweepResults) -> set[tuple[str, str]]:
    """Each anchor with the scores that it has under this run's conditions. No other can count against a codec."""
    ours = {point["content"]: point["conditions"] for point in results["points"] if not point["error"]}
    return {
        (point["codec"], score)
        for point in results["baseline_points"] or results["points"]
        for score in scores_in([point])
        if not difference(ours.get(point["content"], {}), point["conditions"], score)
    }


def _of_lossless(codec: str, anchor: str, ratio: Ratio) -> str:
    if ratio["percent"] is None:
        return f"{codec} cannot be ranked against {anchor}: {ratio['reason']}."
    change = ratio["percent"] - 100
    return f"{_winner(codec, anchor, [change])} {_saving(codec, change)} for an exact copy."


def _of_curves(codec: str, anchor: str, averages: Sequence[Mapping[str, Any]]) -> str:
    changes = {row["score"]: row["percent"] for row in averages if row["percent"] is not None}
    if not changes:
        return f"{codec} cannot be ranked against {anchor}: no score has a BD-rate on every content."
    (score, change), *_ = changes.items()
    doubts = []
    if lacking := [row["score"] for row in averages if row["percent"] is None]:
        doubts.append(f"there is no BD-rate in {', '.join(lacking)}")
    if slivers := [row["score"] for row in averages if row["percent"] is not None and row["overlap"] < SLIVER]:
        doubts.append(f"the curves hardly overlap in {', '.join(slivers)}")
    opening = f"{codec} and {anchor} cannot be ranked:" if doubts else _winner(codec, anchor, list(changes.values()))
    count = next(row["contents"] for row in averages if row["score"] == score)
    over = f", on average over {count} contents" if count > 1 else ""
    sentence = f"{opening} {_saving(codec, change)} for the same {score}{over}"
    if doubts:
        return f"{sentence}, but {' and '.join(doubts)}."
    low, high = min(changes, key=changes.__getitem__), max(changes, key=changes.__getitem__)
    if changes[high] - changes[low] < _LEVEL:
        return f"{sentence}."
    return f"{sentence}. Its BD-rates run from {percent(changes[low])} in {low} to {percent(changes[high])} in {high}."


def _winner(codec: str, anchor: str, changes: Sequence[float]) -> str:
    ahead, behind = min(changes) <= -_LEVEL, max(changes) >= _LEVEL
    if ahead == behind:
        return f"Neither {codec} nor {anchor} wins on every score:" if ahead else f"{codec} and {anchor} are level:"
    return f"{codec} beats {anchor}:" if ahead else f"{anchor} beats {codec}:"


def _saving(codec: str, change: float) -> str:
    amount = "as many" if abs(change) < _LEVEL else f"{abs(change):.1f}% {'more' if change > 0 else 'fewer'}"
    return f"{codec} needs {amount} bits"
