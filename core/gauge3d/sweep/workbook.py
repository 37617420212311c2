"""The contribution tables as a spreadsheet, with the points and the gates behind them. Labels are stored as text."""

from collections.abc import Mapping, Sequence
from functools import cache
from io import BytesIO
from typing import Any

from xlsxwriter import Workbook

from gauge3d.metrics import SCORES
from gauge3d.sweep import summary
from gauge3d.sweep.contribution import Contribution, contributions
from gauge3d.sweep.headline import headlines
from gauge3d.sweep.results import SweepResults

_SIGNED, _UNSIGNED = "+0.00%;-0.00%;0.00%", "0.00%"


class _Book:
    def __init__(self, output: BytesIO) -> None:
        self.file = Workbook(output, {"in_memory": True})
        self.style = cache(lambda **properties: self.file.add_format(properties))

    def put(self, sheet: Any, row: int, column: int, value: object, **style: Any) -> None:
        """Only numbers are written as such, so that no label becomes a formula or a link."""
        if isinstance(value, int | float) and not isinstance(value, bool):
            sheet.write_number(row, column, value, self.style(**style))
        elif value is None or value == "":
            sheet.write_blank(row, column, None, self.style(**style))
        else:
            sheet.write_string(row, column, summary.without_controls(str(value)), self.style(**style))

    def add_listing(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        sheet = self.file.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for column, title in enumerate(dict.fromkeys(title for row in rows for title in row)):
            self.put(sheet, 0, column, title, bold=True, bottom=1)
            form = {"num_format": "0.00"} if title in SCORES and SCORES[title].unit == "dB" else {}
            for number, row in enumerate(rows, 1):
                self.put(sheet, number, column, row.get(title), **form)
            texts = [title, *(value for row in rows if isinstance(value := row.get(title), str))]
            sheet.set_column(column, column, _width(texts))


def to_workbook(results: SweepResults, points: Sequence[Mapping[str, object]]) -> bytes:
    book = _Book(output := BytesIO())
    sheet, tables = book.file.add_worksheet("Summary"), contributions(results)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_column(0, 99, 16)
    opening = [summary.verdict(results), *headlines(results)]
    for row, text in enumerate(opening):
        book.put(sheet, row, 0, text, bold=row == 0)
    row = len(opening) + 1
    for contribution in tables:
        row = _add_table(book, sheet, row, contribution) + 1
    for number, text in enumerate(summary.remarks(results) + summary.notes(results), row):
        book.put(sheet, number, 0, text, font_color="#5b6575")
    book.add_listing("Points", points)
    if results["gates"]:
        gates = summary.gate_table(results)
        book.add_listing("Gates", [dict(zip(gates, row, strict=True)) for row in zip(*gates.values(), strict=True)])
    book.file.close()
    return output.getvalue()


def _add_table(book: _Book, sheet: Any, top: int, contribution: Contribution) -> int:
    """Write a table with its parts side by side, and return the first row after it."""
    book.put(sheet, top, 0, contribution.title, bold=True)
    styles = [{} if line.content else {"bold": True, "bg_color": "#eef1f5"} for line in contribution.lines]
    for column, (title, cells) in enumerate(contribution.labels.items()):
        sheet.set_column(column, column, _width([title, *cells]))
        book.put(sheet, top + 2, column, title, bold=True, bottom=1)
        for row, (text, style) in enumerate(zip(cells, styles, strict=True), top + 3):
            book.put(sheet, row, column, text, **style)
    column = len(contribution.labels)
    for part in contribution.parts:
        book.put(sheet, top + 1, column, part.caption, bold=True, left=1)
        for number, (title, values) in enumerate(part.columns.items()):
            look = {"align": "right", "left": int(number == 0), "num_format": _SIGNED if part.signed else _UNSIGNED}
            sheet.set_column(column, column, max(_width([title]), _width([part.caption]) / len(part.columns)))
            book.put(sheet, top + 2, column, title, bold=True, bottom=1, **look)
            for row, (line, style) in enumerate(zip(contribution.lines, styles, strict=True), top + 3):
                value = values.get(line)
                book.put(sheet, row, column, part.text(title, line) if value is None else value / 100, **look, **style)
            column += 1
    return top + 3 + len(contribution.lines)


def _width(texts: Sequence[str]) -> float:
    return min(1.2 * max(8, *map(len, texts)) + 2, 60)
