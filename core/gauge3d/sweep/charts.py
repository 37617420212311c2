"""A sweep's figures, one column of a paper wide: rate-distortion curves, and scores over a sequence's frames."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gauge3d.metrics import SCORES
from gauge3d.sweep import summary
from gauge3d.sweep.curves import measures, scores_in
from gauge3d.sweep.drawing import FONT_SIZE, INK, Drawing, Mark, Place, Stroke, Text
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import CurvePoint, Point, SweepResults

# Okabe and Ito's colours, which colour-blind readers can tell apart. Marks differ too, for a print in grey.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_CORNERS = (12, 3, 4, 5)
_WIDTH, _TOP, _BOTTOM, _LINE = 252, 17, 147, 11
_LETTER = 0.62 * FONT_SIZE  # The usual width of one.
_LONGEST_LABEL = 44


class Chart(NamedTuple):
    """`against` is one of the rates, or `frames`."""

    content: str
    score: str
    against: str
    drawing: Drawing


class _Style(NamedTuple):
    """A baseline's curve has the colour of its namesake's, with dashes and hollow marks."""

    name: str
    color: str
    corners: int
    earlier: bool

    def stroke(self, places: Sequence[Place], role: str = "") -> Stroke:
        return Stroke(places, self.color, 1.2, (3.5, 2) if self.earlier else (), role)

    def mark(self, place: Place, title: str = "", point: str = "") -> Mark:
        return Mark(place, self.corners, self.color, self.earlier, title, point)


class _Series(NamedTuple):
    """`titles` gives each value a mark, and `tag` stands at the end of the line."""

    style: _Style
    values: list[Place]
    titles: Sequence[str] = ()
    points: Sequence[str] = ()  # For each mark: its content, codec and rate and whether it is the baseline's, as JSON.
    tag: str = ""


def charts(results: SweepResults) -> Iterator[Chart]:
    earlier, wanted = results["baseline_points"] or [], summary.headline_measures(results)
    numbers = {codec: n for n, codec in enumerate(dict.fromkeys(p["codec"] for p in [*results["points"], *earlier]))}

    def style(codec: str, old: bool) -> _Style:
        name, number = _shortened(codec) + " (baseline)" * old, numbers[codec]
        return _Style(name, _COLORS[number % len(_COLORS)], _CORNERS[number % len(_CORNERS)], old)

    anchors = grouped(earlier, lambda point: point["content"])
    for content, points in grouped(results["points"], lambda point: point["content"]).items():
        new = grouped(points, lambda point: style(point["codec"], False))
        old = grouped(anchors.get(content, []), lambda point: style(point["codec"], True))
        curves: dict[_Style, Sequence[CurvePoint]] = {**new, **old}
        for score, rate in measures(points):
            if (score, rate) in wanted and (drawing := _rate_distortion(content, curves, score, rate)):
                yield Chart(content, score, rate, drawing)
        for score in scores_in(points) if len(points[0]["frames"]) > 1 else ():
            if (score, "total") in wanted and (drawing := _over_frames(content, new, score)):
                yield Chart(content, score, "frames", drawing)


def _rate_distortion(content: str, curves: dict[_Style, Sequence[CurvePoint]], score: str, rate: str) -> Drawing | None:
    usable = {
        style: [p for p in points if p["bits_per_point"].get(rate) and p["scores"].get(score, "Infinity") != "Infinity"]
        for style, points in curves.items()
    }
    timed = all(point["mbit_per_second"].get(rate) for points in usable.values() for point in points)
    unit, series = "Mbit/s" if timed else "bits per input point", []
    for style, points in usable.items():
        marks = sorted(
            ((p["mbit_per_second"] if timed else p["bits_per_point"])[rate], float(p["scores"][score]), p["rate"])
            for p in points
        )
        titles = [f"{style.name} {tag}: {y:{SCORES[score].format}} at {x:.4g} {unit}" for x, y, tag in marks]
        about = [json.dumps([content, points[0]["codec"], tag, style.earlier]) for _, _, tag in marks]
        series.append(_Series(style, [(math.log10(x), y) for x, y, _ in marks], titles, about))
    label = f"{score} against {summary.bits(rate)}"
    return _plot(content, label, score, f"{rate.removesuffix('s')} rate ({unit})", series, _log_ticks)


def _over_frames(content: str, curves: dict[_Style, list[Point]], score: str) -> Drawing | None:
    series = []
    for style, point in ((style, point) for style, points in curves.items() for point in points):
        values = [(frame["frame"] or 0, frame["scores"].get(score, "Infinity")) for frame in point["frames"]]
        series.append(_Series(style, [(x, y) for x, y in values if y != "Infinity"], tag=_shortened(point["rate"], 8)))
    return _plot(content, f"{score} over the frames", score, "frame", series, _whole_ticks)


Ticks = Callable[[float, float], list[tuple[float, str]]]


def _plot(content: str, label: str, score: str, x_title: str, series: list[_Series], x_ticks: Ticks) -> Drawing | None:
    if not (series := [line for line in series if line.values]):
        return None
    x_range, y_range = (_padded([value[axis] for line in series for value in line.values]) for axis in (0, 1))
    y_ticks = _ticks(*y_range)
    left = 18 + _LETTER * max(len(text) for _, text in y_ticks)
    right = _WIDTH - 8 - _LETTER * max(len(line.tag) for line in series)
    to_x, to_y = _scale(*x_range, left, right), _scale(*y_range, _BOTTOM, _TOP)
    drawing = Drawing(_WIDTH, _BOTTOM + 26, label)
    for value, text in x_ticks(*x_range):
        drawing.strokes.append(Stroke([(to_x(value), _TOP), (to_x(value), _BOTTOM)], "#e2e6ec", 0.5))
        drawing.texts.append(Text((to_x(value), _BOTTOM + 10), text))
    for value, text in y_ticks:
        drawing.strokes.append(Stroke([(left, to_y(value)), (right, to_y(value))], "#e2e6ec", 0.5))
        drawing.texts.append(Text((left - 3, to_y(value) + 3), text, "end"))
    drawing.strokes.append(Stroke([(left, _TOP), (left, _BOTTOM), (right, _BOTTOM)], INK, 0.6))
    unit = f" ({SCORES[score].unit})" * bool(SCORES[score].unit)
    drawing.texts += [
        Text((_WIDTH / 2, 10), _shortened(content)),
        Text(((left + right) / 2, _BOTTOM + 22), x_title),
        Text((9, (_TOP + _BOTTOM) / 2), summary.printed_name(score) + unit, upright=False),
    ]
    tagged: list[float] = []
    for line in series:
        places = [(to_x(x), to_y(y)) for x, y in line.values]
        drawing.strokes.append(line.style.stroke(places, "curve"))
        drawing.marks += map(line.style.mark, places, line.titles, line.points)
        if line.tag:
            drawing.marks.append(line.style.mark(places[-1]))
        if line.tag and all(abs(places[-1][1] - y) >= FONT_SIZE - 1 for y in tagged):
            tagged.append(places[-1][1])
            drawing.texts.append(Text((right + 2, places[-1][1] + 3), line.tag, "start", color=line.style.color))
    _add_legend(drawing, list(dict.fromkeys(line.style for line in series)))
    return drawing


def _add_legend(drawing: Drawing, styles: list[_Style]) -> None:
    """Under the plot, where it hides no curve."""
    x = math.inf
    for style in styles:
        if x + (width := 28 + _LETTER * len(style.name)) > _WIDTH + 8:
            x, drawing.height = 6, drawing.height + _LINE
        y = drawing.height - 6
        drawing.strokes.append(style.stroke([(x, y), (x + 18, y)]))
        drawing.marks.append(style.mark((x + 9, y)))
        drawing.texts.append(Text((x + 21, y + 3), style.name, "start"))
        x += width


def _shortened(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Labels that differ often do so at their ends, so the middle goes."""
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}\u2026{text[-(longest // 2) :]}"


def _padded(values: Sequence[float]) -> tuple[float, float]:
    margin = max(0.05 * (max(values) - min(values)), 1e-4 * abs(max(values))) or 0.1
    return min(values) - margin, max(values) + margin


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * (value - low) / (high - low)


def _ticks(low: float, high: float, most: int = 6) -> list[tuple[float, str]]:
    unit = 10 ** math.floor(math.log10((high - low) / most))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (unit * factor) <= most)
    return [(step * n, f"{step * n:.10g}") for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _whole_ticks(low: float, high: float) -> list[tuple[float, str]]:
    return [(value, text) for value, text in _ticks(low, high) if text.isdigit()]


def _log_ticks(low: float, high: float) -> list[tuple[float, str]]:
    if high - low < 1:
        return [(math.log10(value), text) for value, text in _ticks(10**low, 10**high, 5)]
    factors = (1, 2, 5) if high - low < 2.2 else (1, 3) if high - low < 3.2 else (1,)
    ticks = [factor * 10.0**power for power in range(math.floor(low), math.ceil(high)) for factor in factors]
    return [(math.log10(tick), f"{tick:g}") for tick in ticks if low <= math.log10(tick) <= high]
