"""The table of a contribution or a paper, as in MPEG's workbook: contents and averages down, scores across."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gauge3d.metrics import SCORES
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import SweepResults
from gauge3d.sweep.summary import Table, anchor_name, bits, percent, shown_bd_rates

OVERALL = "Overall average"

_BD_RATES, _RATIOS = {rate: f"BD-rate on {bits(rate)}" for rate in RATES}, "Ratio to the anchor"


class Line(NamedTuple):
    """A content, the average of a class, or with neither the overall average."""

    content: str | None
    class_: str | None

    @property
    def kind(self) -> Literal["content", "class", "overall"]:
        return "content" if self.content else "class" if self.class_ else "overall"

    @property
    def title(self) -> str:
        return self.content or (f"{self.class_} average" if self.class_ else OVERALL)


@dataclass
class Part:
    """Columns that share a caption. A cell is a percentage, None if it is unknown, or absent if it does not apply."""

    caption: str
    columns: dict[str, dict[Line, float | None]] = field(default_factory=dict)

    @property
    def signed(self) -> bool:
        return self.caption != _RATIOS

    def text(self, column: str, line: Line) -> str:
        cells = self.columns[column]
        return percent(cells[line], self.signed) if line in cells else ""


@dataclass
class Contribution:
    """One codec against its anchor."""

    codec: str
    anchor: str
    lines: list[Line]
    parts: list[Part]

    @property
    def title(self) -> str:
        return f"{self.codec} against {self.anchor}"

    @property
    def labels(self) -> Table:
        classes = {"class": [line.class_ or "" if line.content else "" for line in self.lines]}
        return (classes if any(classes["class"]) else {}) | {"content": [line.title for line in self.lines]}

    def table(self, part: Part) -> Table:
        return self.labels | {column: [part.text(column, line) for line in self.lines] for column in part.columns}


class _Cell(NamedTuple):
    codec: str
    anchor: str
    caption: str
    column: str
    line: Line
    value: float | None


def contributions(results: SweepResults) -> list[Contribution]:
    found, every_line = [], _lines(results)
    for (codec, anchor), cells in grouped(_cells(results), lambda cell: (cell.codec, cell.anchor)).items():
        parts = {caption: Part(caption) for caption in (*_BD_RATES.values(), _RATIOS)}
        for cell in cells:
            parts[cell.caption].columns.setdefault(cell.column, {})[cell.line] = cell.value
        present = {cell.line for cell in cells}
        lines = [line for line in every_line if line in present]
        found.append(
            Contribution(codec, anchor_name(results, anchor), lines, [part for part in parts.values() if part.columns])
        )
    return found


def _lines(results: SweepResults) -> list[Line]:
    """The contents class by class, then the averages."""
    contents = dict.fromkeys(Line(point["content"], point["class"]) for point in results["points"])
    classes = grouped(contents, lambda line: line.class_)
    averages = [Line(None, name) for name in classes if name]
    return [*(line for own in classes.values() for line in own), *averages, Line(None, None)]


def _cells(results: SweepResults) -> Iterator[_Cell]:
    classes, order = {point["content"]: point["class"] for point in results["points"]}, list(SCORES)
    for row in sorted(shown_bd_rates(results, with_classes=True), key=lambda row: order.index(row["score"])):
        line = Line(row.get("content"), classes[row["content"]] if "content" in row else row.get("class"))
        yield _Cell(row["codec"], row["anchor"], _BD_RATES[row["rate"]], row["score"], line, row["percent"])
    names = {rate: bits(rate) for rate in RATES} | {stage: f"{stage} time" for stage in STAGES}
    for ratio in results["ratios"]:
        line = Line(ratio["content"], ratio["class"])
        yield _Cell(ratio["codec"], ratio["anchor"], _RATIOS, names[ratio["of"]], line, ratio["percent"])
