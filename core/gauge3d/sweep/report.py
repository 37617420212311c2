"""A sweep's results as one HTML page, with its curves as SVG and no script."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from gauge3d.metrics import SCORES
from gauge3d.sweep import summary
from gauge3d.sweep.analysis import measures
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import (
    CurvePoint,
    SweepResults,
)

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 346, 10, 200


def to_html(results: SweepResults) -> str:
    earlier: list[CurvePoint] = [
        {**point, "codec": f"{point['codec']} (baseline)"} for point in results["baseline_points"] or []
    ]
    codecs = dict.fromkeys(point["codec"] for point in [*earlier, *results["points"]])
    styles = {
        codec: {"color": _COLORS[number % len(_COLORS)], "dashes": f"6 {3 * (number // len(_COLORS))}"}
        for number, codec in enumerate(codecs)
    }
    charts = {
        content: [
            chart
            for score, rate in measures(points)
            if summary.is_headline(results, score, rate) and (chart := _chart(points, score, rate))
        ]
        for content, points in grouped([*results["points"], *earlier], lambda point: point["content"]).items()
    }
    box = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    return _template().render(results=results, summary=summary, charts=charts, styles=styles, box=box, policy=POLICY)


@cache
def _template() -> Template:
    loader = PackageLoader("gauge3d.sweep", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("report.html")


def _chart(points: Sequence[CurvePoint], score: str, rate: str) -> dict[str, Any] | None:
    """What the template needs to draw one score against one rate."""
    marks = sorted(
        (point["bits_per_point"][rate], float(point["scores"][score]), point["codec"], point["rate"])
        for point in points
        if point["bits_per_point"].get(rate, 0) > 0 and point["scores"].get(score, "Infinity") != "Infinity"
    )
    if not marks:
        return None
    logs, values = [math.log10(mark[0]) for mark in marks], [mark[1] for mark in marks]
    (left, right), (low, high) = _padded(logs), _padded(values)
    to_x, to_y = _scale(left, right, _LEFT, _RIGHT), _scale(low, high, _BOTTOM, _TOP)
    placed = [
        {"x": to_x(math.log10(bits)), "y": to_y(value), "codec": codec}
        | {"title": f"{codec} {label}: {value:{SCORES[score].format}} at {summary.number(bits)} bits per point"}
        for bits, value, codec, label in marks
    ]
    return {
        "score": SCORES[score],
        "rate": rate,
        "curves": grouped(placed, lambda mark: mark["codec"]),
        "x_ticks": [(to_x(math.log10(tick)), f"{tick:g}") for tick in _log_ticks(left, right)],
        "y_ticks": [(to_y(tick), f"{tick:g}") for tick in _ticks(low, high)],
    }


def _padded(values: Sequence[float]) -> tuple[float, float]:
    margin = max(0.06 * (max(values) - min(values)), 1e-4 * abs(max(values))) or 0.1
    return min(values) - margin, max(values) + margin


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * (value - low) / (high - low), 1)


def _ticks(low: float, high: float) -> list[float]:
    unit = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (unit * factor) <= 6)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    if high - low < 1:
        return _ticks(10**low, 10**high)
    factors = (1, 2, 5) if high - low < 2.5 else (1,)
    ticks = [factor * 10.0**power for power in range(math.floor(low), math.ceil(high)) for factor in factors]
    return [tick for tick in ticks if low <= math.log10(tick) <= high]
