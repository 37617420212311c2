"""From a codec's points and its anchor's to two curves that can be compared, or to the reason that there are none."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, TypeVar

from gauge3d.metrics import SCORES
from gauge3d.sweep.bd import LEAST_POINTS, Curve
from gauge3d.sweep.conditions import SCORE_AGAIN, difference
from gauge3d.sweep.limits import RATES
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import CurvePoint, Point

# A turn that is deeper than the anchor's by this share of the anchor's range is not the same turn.
_DEEPER = 0.1

_Point = TypeVar("_Point", bound=CurvePoint)


class UnusableError(Exception):
    """Why a comparison gives no number."""


class Pairing(NamedTuple):
    """The points of one content from a codec under test, and from its anchor, which may be in a baseline."""

    content: str
    codec: str
    anchor: str | None
    points: Sequence[Point]
    anchor_points: Sequence[CurvePoint]
    from_baseline: bool
    rules: int

    @property
    def anchor_name(self) -> str:
        return f"the baseline's {self.anchor}" if self.from_baseline else str(self.anchor)

    @property
    def sides(self) -> tuple[tuple[str, Sequence[CurvePoint]], ...]:
        return (self.anchor_name, self.anchor_points), (self.codec, self.points)

    def check_scored(self) -> None:
        if self.anchor is None:
            raise UnusableError("there is nothing to compare with; add a second codec or a baseline")
        for name, points in self.sides:
            if not points:
                raise UnusableError(f"too few points: {name} has none of {self.content}")
            for point in points:
                if point["error"]:
                    raise UnusableError(f"{name} {point['rate']} could not be scored")


class Mark(NamedTuple):
    """A point on the axes of one score and one rate. Higher quality is better, whichever way the score runs."""

    rate: float
    quality: float
    label: str


class Curves(NamedTuple):
    """Two curves that rise strictly, and what was left out to make them so."""

    anchor: Curve
    test: Curve
    notes: list[str]


class _Turn(NamedTuple):
    """A point that is no better than a cheaper one, `best`. `place` counts the points before it."""

    mark: Mark
    best: Mark
    place: int

    @property
    def depth(self) -> float:
        return self.best.quality - self.mark.quality


def sign(score: str) -> int:
    return 1 if SCORES[score].better == "higher" else -1


def by_curve(points: Sequence[_Point]) -> dict[tuple[str, str], list[_Point]]:
    """The points of each content and codec."""
    return grouped(points, lambda point: (point["content"], point["codec"]))


def scores_in(points: Sequence[CurvePoint]) -> list[str]:
    return [score for score in SCORES if any(score in point["scores"] for point in points)]


def measures(points: Sequence[CurvePoint]) -> list[tuple[str, str]]:
    """Every score that any of the points has, with every rate."""
    rates = [rate for rate in RATES if any(rate in point["bits_per_point"] for point in points)]
    return list(product(scores_in(points), rates))


def marks_of(pairing: Pairing, score: str, rate: str) -> tuple[list[Mark], list[Mark], list[str]]:
    """The anchor's marks and the test's, by rising rate, and notes. A point may lack only what the anchor's does."""
    pairing.check_scored()
    lacks = [{point["rate"]: lack_of(point, score, rate) for point in points} for _, points in pairing.sides]
    if all(lacks[0].values()):
        step = f"; {SCORE_AGAIN}" if pairing.from_baseline and not any(lacks[1].values()) else ""
        raise UnusableError(f"{pairing.anchor_name} has no {next(iter(lacks[0].values()))}{step}")
    for label, lack in lacks[1].items():
        if lack and lacks[0].get(label) != lack:
            raise UnusableError(f"{pairing.codec} {label} has no {lack}")
    marks = []
    for (name, points), lacking in zip(pairing.sides, lacks, strict=True):
        own = {}  # Points that coincide count once.
        for point in (point for point in points if not lacking[point["rate"]]):
            if found := difference(pairing.points[0]["conditions"], point["conditions"], score):
                raise UnusableError(f"{name} {point['rate']} was scored with {found}")
            own[point["bits_per_point"][rate], sign(score) * float(point["scores"][score])] = point["rate"]
        marks.append([Mark(*place, own[place]) for place in sorted(own, key=lambda place: (place[0], -place[1]))])
    if not marks[1]:
        raise UnusableError(f"too few points: {pairing.codec} has none with {score}")
    notes = [
        f"{pairing.anchor_name} {label} has no {lack}, and is left out" for label, lack in lacks[0].items() if lack
    ]
    return marks[0], marks[1], notes


def lack_of(point: CurvePoint, score: str, rate: str) -> str | None:
    """What a point would need to be a mark, if anything."""
    if score not in point["scores"]:
        return score
    return None if point["bits_per_point"].get(rate, 0) > 0 else RATES[rate]


def lossy(marks: Sequence[Mark]) -> list[Mark]:
    return [mark for mark in marks if mark.quality != math.inf]


def rising(marks: Sequence[Mark]) -> list[Mark]:
    """The marks that are better than every cheaper one."""
    turned = {turn.mark for turn in _turns(marks)}
    return [mark for mark in marks if mark not in turned]


def _turns(marks: Sequence[Mark]) -> list[_Turn]:
    turns, best = [], None
    for place, mark in enumerate(marks):
        if best is not None and mark.quality <= best.quality:
            turns.append(_Turn(mark, best, place))
        else:
            best = mark
    return turns


def curves_of(pairing: Pairing, score: str, rate: str, method: str) -> Curves:
    """Lossless points are left out, and so are the turns that the anchor has."""
    anchor, test, notes = marks_of(pairing, score, rate)
    anchor, test = lossy(anchor), lossy(test)
    if not anchor and not test:
        raise UnusableError(f"both are lossless in {score}")
    for name, marks in ((pairing.anchor_name, anchor), (pairing.codec, test)) if pairing.rules == 1 else ():
        for turn in _turns(marks):
            raise UnusableError(_worded(name, turn))
    _check_count(pairing.anchor_name, rising(anchor), method)
    known = {turn.mark.label: turn for turn in _turns(anchor)}
    labels, span = {mark.label for mark in anchor}, rising(anchor)[-1].quality - anchor[0].quality
    shared: dict[str, None] = {}
    for turn in _turns(test):
        # Two codecs may label their rates differently, and then a point is known by its place.
        label = turn.mark.label if turn.mark.label in labels or turn.place >= len(anchor) else anchor[turn.place].label
        if label not in known or turn.depth > known[label].depth + _DEEPER * span:
            raise UnusableError(_worded(pairing.codec, turn))
        shared[label] = None
    if shared:
        notes.append(f"both curves turn back at {', '.join(shared)}, which is left out")
    if alone := [label for label in known if label not in shared]:
        notes.append(f"{pairing.anchor_name} turns back at {', '.join(alone)}, which is left out of its curve")
    _check_count(pairing.codec, rising(test), method)
    first, second = ([(mark.rate, mark.quality) for mark in rising(marks)] for marks in (anchor, test))
    return Curves(first, second, notes)


def _worded(name: str, turn: _Turn) -> str:
    if turn.mark.rate == turn.best.rate:
        return f"{name} has the same rate at {turn.mark.label} and {turn.best.label}"
    return f"{name} turns back: {turn.mark.label} costs more than {turn.best.label} and is no better"


def _check_count(name: str, marks: Sequence[Mark], method: str) -> None:
    if len(marks) < LEAST_POINTS[method]:
        needed = f"{method} needs {LEAST_POINTS[method]} that are lossy and rise"
        raise UnusableError(f"too few points: {needed}, and {name} has {len(marks)}")
