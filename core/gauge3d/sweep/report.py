"""A sweep's results as one HTML page, with its curves as SVG and no script."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from gauge3d.metrics import SCORES
from gauge3d.sweep import summary
from gauge3d.sweep.charts import charts
from gauge3d.sweep.contribution import contributions
from gauge3d.sweep.drawing import to_svg
from gauge3d.sweep.headline import headlines
from gauge3d.sweep.plan import grouped
from gauge3d.sweep.results import SweepResults

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"

_TEXT_COLUMNS = ("class", "content", "codec", "anchor", "score", "rate", "gate", "verdict", "note")


def to_html(results: SweepResults) -> str:
    return _template().render(
        results=results,
        summary=summary,
        headlines=headlines(results),
        contributions=contributions(results),
        charts=grouped(charts(results), lambda chart: chart.content),
        svg=lambda drawing: Markup(to_svg(drawing)),
        table=_table,
        scores=SCORES,
        policy=POLICY,
    )


def _table(columns: summary.Table, marks: list[str] | None = None) -> Markup:
    """`marks` gives each row a class. This is not in the template, which is slow with a hundred thousand cells."""
    kinds = [f'class="{title}"' if title in _TEXT_COLUMNS else f'class="number" data-of="{title}"' for title in columns]
    rows = [("", "th", tuple(columns))]
    rows += [
        (marks[n].lower() if marks else "", "td", row) for n, row in enumerate(zip(*columns.values(), strict=True))
    ]
    lines = []
    for mark, tag, row in rows:
        cells = (f"<{tag} {kind}>{escape(text)}</{tag}>" for kind, text in zip(kinds, row, strict=True))
        lines.append(f'<tr class="{mark}">{"".join(cells)}</tr>\n')
    return Markup(f'<div class="scroll" tabindex="0"><table>{"".join(lines)}</table></div>')


@cache
def _template() -> Template:
    loader = PackageLoader("gauge3d.sweep", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("report.html")
