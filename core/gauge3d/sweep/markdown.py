"""A sweep's summary for a pull request. Users' text stays text."""

import re
from collections.abc import Sequence

from gauge3d.sweep import summary
from gauge3d.sweep.contribution import contributions
from gauge3d.sweep.headline import headlines
from gauge3d.sweep.results import SweepResults

_PLAIN = re.compile(r"(?:[^\W_]|[ ,:;%()/'+=?-]|(?<=[^\W_])_(?=[^\W_])|(?<!www)\.)*")
_STARTS_A_BLOCK = re.compile(r"[+-]( |$)|\d+[.)]( |$)|[-= ]+$")
_MOST_ITEMS, _MOST_GATES = 50, 200  # A comment or a job's summary holds only so much.


def to_markdown(results: SweepResults) -> str:
    blocks = [f"### gauge3d sweep. {summary.verdict(results)}", *map(_literal, headlines(results))]
    blocks.append(_list([f"Error in {failure}" for failure in summary.failures(results)]))
    for contribution in contributions(results):
        blocks.append(f"#### {_literal(contribution.title)}")
        for part in contribution.parts:
            blocks += [f"{part.caption}:", _table(contribution.table(part), range(len(contribution.labels), 99))]
    blocks.append(_list(summary.remarks(results)))
    if gates := results["gates"]:
        shown = {title: cells[:_MOST_GATES] for title, cells in summary.gate_table(results).items()}
        blocks += ["#### Gates", _table(shown, [list(shown).index("result")]), _more(len(gates) - _MOST_GATES)]
    blocks += ["#### Notes", _list(summary.notes(results))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _list(items: Sequence[str]) -> str:
    shown = [*map(_literal, items[:_MOST_ITEMS]), _more(len(items) - _MOST_ITEMS)]
    return "\n".join(f"- {item}" for item in shown if item)


def _more(count: int) -> str:
    return f"{count:,} more are in report.html." if count > 0 else ""


def _table(table: summary.Table, numbers: Sequence[int]) -> str:
    rule = ["---:" if column in numbers else "---" for column in range(len(table))]
    rows = [[_literal(text).replace("|", r"\|") for text in row] for row in zip(*table.values(), strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (list(table), rule, *rows))


def _literal(text: str) -> str:
    """Text with any markup, link or mention in it goes in a code span, where none has an effect."""
    text = summary.without_controls(text)
    if _PLAIN.fullmatch(text) and not _STARTS_A_BLOCK.match(text) and not re.search(r"://|:[\w+-]+:", text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
