"""Drawings of lines, marks and text, written as SVG and as PDF. Lengths are in points, from the top left.

Matplotlib would take several times as long for a sweep's figures as the sweep does for its scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from html import escape
from importlib.metadata import distribution
from io import BytesIO
from typing import Any, Literal, NamedTuple

from gauge3d.sweep.summary import without_controls

FONT_SIZE = 8
INK = "#1c2330"

Place = tuple[float, float]


class Stroke(NamedTuple):
    places: Sequence[Place]
    color: str
    width: float
    dashes: tuple[float, ...] = ()
    role: str = ""  # Its class in SVG.


class Mark(NamedTuple):
    """A regular polygon. `title` shows when a pointer rests on it, and `point` tells the web page what it marks."""

    place: Place
    corners: int
    color: str
    hollow: bool = False
    title: str = ""
    point: str = ""

    @property
    def outline(self) -> list[Place]:
        radius, angles = (3 if self.corners < 5 else 2.3), (2 * math.pi * n / self.corners for n in range(self.corners))
        return [(self.place[0] + radius * math.sin(a), self.place[1] - radius * math.cos(a)) for a in angles]


class Text(NamedTuple):
    place: Place
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    upright: bool = True
    color: str = INK


@dataclass
class Drawing:
    """`label` describes it in words."""

    width: float
    height: float
    label: str
    strokes: list[Stroke] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def to_svg(drawing: Drawing) -> str:
    """An element that can stand in a page, or alone in a file."""
    width, height = f"{drawing.width:g}", f"{drawing.height:g}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}" '
        f'role="img" aria-label="{_xml(drawing.label)}" font-family="DejaVu Sans, Verdana, sans-serif" '
        f'font-size="{FONT_SIZE}" stroke-linejoin="round"><rect width="{width}" height="{height}" fill="#fff"/>'
    ]
    for stroke in drawing.strokes:
        more = f' stroke-dasharray="{" ".join(map(str, stroke.dashes))}"' * bool(stroke.dashes)
        more += f' class="{stroke.role}"' * bool(stroke.role)
        look = f'fill="none" stroke="{stroke.color}" stroke-width="{stroke.width}"{more}'
        parts.append(f'<polyline points="{_listed(stroke.places)}" {look}/>')
    for mark in drawing.marks:
        look = f'fill="{"#fff" if mark.hollow else mark.color}" stroke="{mark.color}" stroke-width="0.8"'
        look += f' data-point="{escape(mark.point)}"' * bool(mark.point)
        title = f"<title>{_xml(mark.title)}</title>" * bool(mark.title)
        parts.append(f'<polygon points="{_listed(mark.outline)}" {look}>{title}</polygon>')
    for text in drawing.texts:
        turn = f"translate({_listed([text.place])})" + " rotate(-90)" * (not text.upright)
        parts.append(
            f'<text transform="{turn}" text-anchor="{text.anchor}" fill="{text.color}">{_xml(text.text)}</text>'
        )
    return "".join([*parts, "</svg>\n"])


def _xml(text: str) -> str:
    return escape(without_controls(text))


def _listed(places: Sequence[Place]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in places)


def to_pdf(drawing: Drawing) -> bytes:
    """One page of the drawing's size, with its font embedded, as publishers demand."""
    from reportlab.pdfgen.canvas import Canvas

    size, output = (drawing.width, drawing.height), BytesIO()
    page = Canvas(output, size, invariant=True, initialFontName=_font(), initialFontSize=FONT_SIZE)
    page.setTitle(without_controls(drawing.label))
    page.setLineJoin(1)

    def path(places: Sequence[Place]) -> Any:
        found = page.beginPath()
        for number, (x, y) in enumerate(places):
            (found.lineTo if number else found.moveTo)(x, drawing.height - y)
        return found

    for stroke in drawing.strokes:
        page.setStrokeColor(stroke.color)
        page.setLineWidth(stroke.width)
        page.setDash(list(stroke.dashes))
        page.drawPath(path(stroke.places))
    page.setDash([])
    page.setLineWidth(0.8)
    for mark in drawing.marks:
        page.setStrokeColor(mark.color)
        page.setFillColor("#ffffff" if mark.hollow else mark.color)
        (outline := path(mark.outline)).close()
        page.drawPath(outline, fill=1)
    writers = {"start": page.drawString, "middle": page.drawCentredString, "end": page.drawRightString}
    for text in drawing.texts:
        x, y = text.place[0], drawing.height - text.place[1]
        page.setFillColor(text.color)
        if text.upright:
            writers[text.anchor](x, y, without_controls(text.text))
        else:
            page.saveState()
            page.rotate(90)
            writers[text.anchor](y, -x, without_controls(text.text))
            page.restoreState()
    page.save()
    return output.getvalue()


@cache
def _font() -> str:
    """The name of DejaVu Sans, registered from Matplotlib's copy. It has Greek and Cyrillic as well as Latin."""
    from reportlab.pdfbase.pdfmetrics import registerFont
    from reportlab.pdfbase.ttfonts import TTFont

    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    registerFont(TTFont(name := "gauge3d-DejaVuSans", str(file), asciiReadable=False))
    return name
