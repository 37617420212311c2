"""The contribution tables for LaTeX. The file compiles alone or through \\input, and needs no package."""

import unicodedata
from collections.abc import Iterator
from itertools import product

from gauge3d.sweep.contribution import Contribution, Part, contributions
from gauge3d.sweep.headline import headlines
from gauge3d.sweep.results import SweepResults
from gauge3d.sweep.summary import printed_name, without_controls

_ROWS_OF_A_TABLE, _LETTERS_OF_A_LINE = 36, 112  # What a page of a two-column paper holds.
_FLOATS = 12  # LaTeX can hold back only so many tables.
_OPENING = r"""% Compile this file alone, or \input it into a paper.
\ifdefined\section\def\gaugeend{}\else
\documentclass{article}\oddsidemargin=-0.4in\textwidth=7.3in\def\gaugeend{\end{document}}\begin{document}\fi
% XeTeX and LuaTeX set any letter that the font has. pdfTeX shows the code of one that it lacks.
\ifdefined\Umathchar\providecommand\gaugeletter[2]{#2}\else\providecommand\gaugeletter[2]{[U+#1]}\fi
"""
_SPECIAL = {letter: "\\" + letter for letter in "#$%&_{}"} | {letter: f"{{{letter}}}" for letter in "[]*`-'"}
_SPECIAL |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "$": r"{\char36}"}
_SPECIAL |= {
    letter: rf"{{\{name}}}" for letter, name in zip("ßøØæÆłŁ", ["ss", "o", "O", "ae", "AE", "l", "L"], strict=True)
}
# The combining marks that every font encoding has a command for.
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def to_latex(results: SweepResults) -> str:
    tables = [table for own in contributions(results) for part in own.parts for table in _tables(own, part)]
    tables = [table + "\\clearpage\n" * (number % _FLOATS == 0) for number, table in enumerate(tables, 1)]
    return "\n".join([_OPENING, *(tables or map(_escaped, headlines(results))), "\\gaugeend\n"])


def _tables(contribution: Contribution, part: Part) -> Iterator[str]:
    """A part as one table, or as several if it is too wide or too long for a page."""
    labels, table = contribution.labels, contribution.table(part)
    titles = {column: printed_name(column) if part.signed else column for column in part.columns}
    room = _LETTERS_OF_A_LINE - sum(max(map(len, [title, *cells])) + 2 for title, cells in labels.items())
    groups: list[list[str]] = [[]]
    for column in part.columns:
        if groups[-1] and sum(max(1.3 * len(titles[each]), 7) + 2 for each in [*groups[-1], column]) > room:
            groups.append([])
        groups[-1].append(column)
    kinds, count = ["content", *(line.kind for line in contribution.lines)], len(contribution.lines)
    for number, (columns, start) in enumerate(product(groups, range(0, count, _ROWS_OF_A_TABLE))):
        caption = f"{contribution.title}: {part.caption} (%)" + ", continued" * bool(number)
        lines = [
            r"\begin{table*}[tp]\centering\small\setlength\tabcolsep{4pt}\renewcommand\arraystretch{1.15}",
            rf"\caption{{{_escaped(caption)}}}\smallskip",
            rf"\begin{{tabular}}{{{'l' * len(labels)}{'r' * len(columns)}}}\hline",
            " & ".join(map(_escaped, [*labels, *map(titles.__getitem__, columns)])) + r" \\ \hline",
        ]
        for row in range(start, min(start + _ROWS_OF_A_TABLE, count)):
            cells = [_escaped(table[title][row]) for title in labels] + [_number(table[each][row]) for each in columns]
            lines.append("\\hline\n" * (kinds[row] != kinds[row + 1]) + " & ".join(cells) + r" \\")
        lines.append(r"\hline\end{tabular}\end{table*}")
        yield "\n".join(lines) + "\n"


def _number(text: str) -> str:
    return f"${text.removesuffix('%')}$" if text.endswith("%") else text


def _escaped(text: str) -> str:
    return "".join(map(_letter, without_controls(text)))


def _letter(letter: str) -> str:
    if letter in _SPECIAL or letter.isascii():
        return _SPECIAL.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    if (base := parts[0]).isascii() and base.isalpha() and parts[1:] in _ACCENTS:
        dotless = "\\" * (base in "ij")
        return rf"\{_ACCENTS[parts[1:]]}{{{dotless}{base}}}"
    return rf"\protect\gaugeletter{{{ord(letter):04X}}}{{{letter}}}"
