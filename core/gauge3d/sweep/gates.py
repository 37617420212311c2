"""The verdicts of a sweep's gates. A gate that cannot be computed fails."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

from gauge3d.errors import InputError
from gauge3d.metrics import SCORES
from gauge3d.sweep.bd import LEAST_POINTS
from gauge3d.sweep.conditions import difference
from gauge3d.sweep.curves import Mark, Pairing, UnusableError, lack_of, lossy, marks_of, rising, scores_in, sign
from gauge3d.sweep.limits import ALL, Gate
from gauge3d.sweep.points import flaw, stored
from gauge3d.sweep.ratios import ratio
from gauge3d.sweep.results import BdRate, FrameResult, Point, Verdict

# How far a codec's best quality may fall short of its anchor's, as a share of the anchor's range of quality:
_FALL_OF_A_SHORTER_LADDER = 0.5  # if it lacks the rate point at which the anchor is best;
_FALL = 0.25  # if it has that point;
_FALL_WITHOUT_A_SAVING = 0.1  # and if its best point also costs more than the anchor does at that quality,
_NO_SAVING = 10.0  # by this many percent, or by the gate's limit if that is more.
_SAME_RATE = 0.1  # Two codecs have one ladder if half of the rates that they label alike are within this share.
SLIVER = 0.25  # Of the anchor's range.
_SAME_SCORE = 1e-4  # Relative. Where there is no curve, a score this close to the anchor's is as good.
_ROUNDING = 1e-9  # Percent.

Deltas = Mapping[tuple[str, str], BdRate]  # Of one pairing, by score and rate.


class _Outcome(NamedTuple):
    """`reason` says why the gate fails whatever its number is."""

    percent: float | None = None
    value: float | None = None
    reason: str | None = None
    note: str | None = None


def spelled_out(gate: Gate, gates: Sequence[Gate], pairing: Pairing) -> list[Gate]:
    """The gate, or for `all` one for each of the anchor's main scores that has no gate of its own among `gates`."""
    if gate.score != ALL:
        return [gate]
    named = {other.score for other in gates if (other.kind, other.rate) == (gate.kind, gate.rate)}
    present = scores_in(pairing.anchor_points) or scores_in(pairing.points)
    scores = [key for key in present if SCORES[key].main and gate.rate in ("total", SCORES[key].rate)]
    scores = scores or ["y_psnr" if gate.rate == "attributes" else "d1_psnr"]  # It then fails, with the reason.
    return [replace(gate, score=score) for score in scores if score not in named]


def check_baseline(gate: Gate, pairing: Pairing) -> None:
    """Refuse a baseline whose values of a gated score are not comparable with this run's."""
    if gate.kind == "bd_rate" and pairing.from_baseline:
        ours, theirs = (
            {tuple(point["conditions"].items()) for point in points if gate.score in point["scores"]}
            for points in (pairing.points, pairing.anchor_points)
        )
        for new, old in product(sorted(ours), sorted(theirs)):
            if found := difference(dict(new), dict(old), str(gate.score)):
                detail = f"{gate.score} is gated, but the baseline scored {pairing.content} with {found}"
                raise InputError(f"{detail}; {found.remedy}", "baseline_mismatch")


def judge(gate: Gate, pairing: Pairing, deltas: Deltas, method: str) -> Verdict:
    try:
        if gate.kind == "bd_rate":
            outcome = _bd_rate(gate, pairing, deltas, method)
        elif gate.kind == "score":
            outcome = _worst_score(gate, pairing)
        elif gate.kind == "lossless":
            outcome = _exactness(pairing)
        else:
            outcome = _Outcome(ratio([pairing], str(gate.stage or gate.rate)))
    except UnusableError as error:
        outcome = _Outcome(reason=str(error))
    over = outcome.percent is not None and gate.limit is not None and outcome.percent > gate.limit + _ROUNDING
    return Verdict(
        kind=gate.kind,
        content=pairing.content,
        codec=pairing.codec,
        anchor=pairing.anchor,
        score=gate.score,
        rate=gate.rate,
        stage=gate.stage,
        limit=None if gate.limit is None else stored(gate.limit),
        percent=outcome.percent,
        value=None if outcome.value is None else stored(outcome.value),
        reason=outcome.reason,
        note=outcome.note,
        passed=outcome.reason is None and not over,
    )


def _bd_rate(gate: Gate, pairing: Pairing, deltas: Deltas, method: str) -> _Outcome:
    score, rate = str(gate.score), str(gate.rate)
    anchor, test, _ = marks_of(pairing, score, rate)
    delta = deltas[score, rate]
    if pairing.rules == 1:
        return _Outcome(delta["percent"], reason=delta["reason"])
    if len(rising(lossy(anchor))) < LEAST_POINTS[method]:
        return _point_by_point(pairing, score, rate, anchor, test)
    fallen = _fall(gate, pairing, anchor, test) or _collapse(score, anchor, test, pairing.from_baseline)
    if delta["percent"] is None:
        return _Outcome(reason=fallen if fallen and delta["overlap"] == 0 else delta["reason"])
    return _Outcome(delta["percent"], reason=fallen or _sliver(delta, anchor, test), note=delta["note"])


def _fallen(score: str, old: Mark, new: Mark) -> str:
    before, after = (f"{sign(score) * mark.quality:{SCORES[score].format}} at {mark.label}" for mark in (old, new))
    return f"{score} has fallen from {before} to {after}"


def _fall(gate: Gate, pairing: Pairing, anchor: list[Mark], test: list[Mark]) -> str | None:
    """A BD-rate sees only the quality that both curves reach, so the loss of the best is looked for apart."""
    score, curve, best, goal = str(gate.score), rising(lossy(anchor)), rising(test)[-1], rising(anchor)[-1]
    fall = (curve[-1].quality - best.quality) / (curve[-1].quality - curve[0].quality)
    same_ladder = any(point["rate"] == curve[-1].label for point in pairing.points)
    dearer = 100 * (best.rate / _rate_at(curve, best.quality) - 1) > max(_NO_SAVING, gate.limit or 0)
    change = f"the best {_fallen(score, goal, best)}"
    if fall > (_FALL if same_ladder else _FALL_OF_A_SHORTER_LADDER):
        return f"{change}, so that the curves overlap in only {max(1 - fall, 0):.0%} of the anchor's range"
    if fall > _FALL_WITHOUT_A_SAVING and dearer:
        return f"{change}, which the anchor reaches with fewer bits"
    if goal.quality == math.inf != best.quality and test[-1].rate * (1 + _NO_SAVING / 100) >= goal.rate:
        return f"{change}, for about as many bits"
    return None


def _collapse(score: str, anchor: list[Mark], test: list[Mark], same_codec: bool) -> str | None:
    """A decode that is ruined in very few bits looks like a lower rate of a sound curve. Only its label shows it."""
    curve, namesakes = rising(lossy(anchor)), {mark.label: mark for mark in anchor}
    steps = list(pairwise(mark for mark in test if mark.label in namesakes))
    if not any(namesakes[mark.label].rate < namesakes[dearer.label].rate for mark, dearer in steps):
        return None  # The two codecs number their rates in opposite directions.
    kept = sum(abs(mark.rate / namesakes[mark.label].rate - 1) < _SAME_RATE for _, mark in steps)
    for mark, dearer in steps:
        before = namesakes[mark.label]
        if (before.quality - mark.quality) / (curve[-1].quality - curve[0].quality) > _FALL:
            if before.rate > namesakes[dearer.label].rate:
                return f"{_fallen(score, before, mark)}, which now has fewer bits than {dearer.label}"
            if mark.rate < curve[0].rate and (same_codec or 2 * kept >= len(steps)):
                return f"{_fallen(score, before, mark)}, which now lies below the anchor's whole ladder"
    return None


def _rate_at(curve: list[Mark], quality: float) -> float:
    """What the curve costs at a quality, with straight lines between its points on a logarithmic axis."""
    for low, high in pairwise(curve):
        if quality <= high.quality:
            return low.rate * math.pow(
                high.rate / low.rate, max(quality - low.quality, 0) / (high.quality - low.quality)
            )
    return curve[-1].rate


def _sliver(delta: BdRate, anchor: list[Mark], test: list[Mark]) -> str | None:
    """A curve may start near the anchor's top because it is far better, which its quality at equal rate then shows."""
    curve = rising(lossy(anchor))
    covered = (curve[-1].quality - lossy(test)[0].quality) / (curve[-1].quality - curve[0].quality)
    better = (delta["quality_overlap"] or 0) >= SLIVER and sign(delta["score"]) * (delta["quality"] or 0) >= 0
    cheaper = test[0].rate <= curve[0].rate
    if covered >= SLIVER or better or cheaper:
        return None
    return f"the curves overlap in only {covered:.0%} of the anchor's range; add lower rates"


def _point_by_point(pairing: Pairing, score: str, rate: str, anchor: list[Mark], test: list[Mark]) -> _Outcome:
    """For an anchor without a curve, such as a lossless one: what it costs to be as good as each of its points."""

    def as_good(mark: Mark, goal: Mark) -> bool:
        return mark.quality >= goal.quality or math.isclose(mark.quality, goal.quality, rel_tol=_SAME_SCORE)

    worst, floor = (min(marks, key=lambda mark: mark.quality) for marks in (test, anchor))
    changes = []
    for goal in rising(anchor):
        if not (rates := [mark.rate for mark in test if as_good(mark, goal)]):
            raise UnusableError(f"the best {_fallen(score, goal, rising(test)[-1])}")
        changes.append(100 * (min(rates) / goal.rate - 1))
    # Not the marks, since points that coincide make only one: lossless geometry has the same bits at every rate.
    points = sum(not lack_of(point, score, rate) for point in pairing.anchor_points)
    if points > 1 and not as_good(worst, floor):
        raise UnusableError(f"the worst {_fallen(score, floor, worst)}")
    flat = len(anchor) > 1 and as_good(floor, rising(anchor)[-1])
    if flat and not all(point["exact"] for point in pairing.anchor_points):
        return _Outcome(note=f"the anchor's {score} is the same at every rate, and it is no worse here")
    return _Outcome(max(changes), note="the anchor has no curve, so the bits are compared point by point")


def _frames(pairing: Pairing, label: str | None = None) -> Iterator[tuple[str, FrameResult]]:
    """Each decode of the codec, or of one of its rate points, and what to call it."""
    points: list[Point] = [point for point in pairing.points if label in (None, point["rate"])]
    if not points:
        raise UnusableError(f"{pairing.codec} has no point" + (f" {label}" if label else ""))
    for point in points:
        for frame in point["frames"]:
            name = point["rate"] + ("" if frame["frame"] is None else f", frame {frame['frame']}")
            if frame["error"]:
                raise UnusableError(f"{pairing.codec} {name} could not be scored")
            yield name, frame


def _worst_score(gate: Gate, pairing: Pairing) -> _Outcome:
    score, values = str(gate.score), {}
    for name, frame in _frames(pairing, gate.rate):
        if score not in frame["scores"]:
            raise UnusableError(f"{pairing.codec} {name} has no {score}")
        values[name] = float(frame["scores"][score])
    name, value = min(values.items(), key=lambda item: sign(score) * item[1])
    if sign(score) * value < sign(score) * (gate.limit or 0):
        return _Outcome(value=value, reason=f"{score} is {value:.6g} at {name}")
    return _Outcome(value=value, note=f"the worst is at {name}")


def _exactness(pairing: Pairing) -> _Outcome:
    frames = list(_frames(pairing))
    for name, frame in frames:
        if found := flaw(frame):
            return _Outcome(reason=f"{name} is not exact: {found}")
    return _Outcome(note=f"checked by {', '.join(frames[0][1]['details'])}")
