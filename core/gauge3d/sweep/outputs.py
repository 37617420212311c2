"""A sweep's results as files: JSON, CSV, Markdown, JUnit XML and HTML. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gauge3d.sweep import summary
from gauge3d.sweep.plan import RATES
from gauge3d.sweep.report import to_html
from gauge3d.sweep.results import (
    FrameResult,
    Point,
    SweepResults,
)

_BD_COLUMNS = ("content", "codec", "anchor", "score", "rate", "percent")  # A header even where nothing is compared.
_NOTES_IN_A_CELL = 20  # A spreadsheet's cell holds only so much. `frames.csv` has those of every frame.
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_PLAIN = re.compile(r"(?:[^\W_]|[ ,:;%()/'+=?-]|(?<=[^\W_])_(?=[^\W_])|(?<!www)\.)*")

Cells = Mapping[str, object]


def write_outputs(results: SweepResults, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (_, write) in FILES.items():
        (folder / name).write_bytes(write(results).encode(errors="replace"))


def to_json(results: SweepResults) -> str:
    return json.dumps(results, indent=1, allow_nan=False) + "\n"


def _points_csv(results: SweepResults) -> str:
    return _to_csv(
        [_flatten(point, {"frames": len(point["frames"])}, point, point["frames"]) for point in results["points"]]
    )


def _frames_csv(results: SweepResults) -> str:
    return _to_csv(
        [_flatten(point, _about(frame), frame, [frame]) for point in results["points"] for frame in point["frames"]]
    )


def _bd_csv(results: SweepResults) -> str:
    return _to_csv([*results["bd_rate"], *results["bd_rate_average"]], _BD_COLUMNS)


def _about(frame: FrameResult) -> Cells:
    return {
        "frame": frame["frame"],
        "reference": frame["reference"]["name"],
        "distorted": frame["distorted"]["name"],
        **{name: frame.get(name) for name in RATES.values()},
    }


def _flatten(point: Point, about: Cells, scored: Point | FrameResult, frames: Sequence[FrameResult]) -> Cells:
    """The row of a point, or of one of its frames."""
    notes = dict.fromkeys(note["detail"] for frame in frames for note in frame["notes"])
    return {
        "content": point["content"],
        "codec": point["codec"],
        "rate": point["rate"],
        **about,
        **{f"{rate}_bits_per_point": scored["bits_per_point"].get(rate) for rate in RATES},
        **scored["scores"],
        "error": scored["error"] and scored["error"]["detail"],
        "notes": "; ".join(islice(notes, _NOTES_IN_A_CELL)),
    }


def _to_csv(rows: Sequence[Cells], first: Sequence[str] = ()) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    output = io.StringIO()
    writer = csv.DictWriter(output, list(dict.fromkeys(chain(first, *rows))))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {
                name: f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value
                for name, value in row.items()
            }
        )
    return output.getvalue()


def to_markdown(results: SweepResults) -> str:
    blocks = [f"### gauge3d sweep. {summary.verdict(results)}"]
    blocks.append("\n".join(f"- Error in {_literal(failure)}" for failure in summary.failures(results)[:20]))
    for table in (summary.gate_table(results), summary.bd_table(results)):
        if rows := [[_cell(text) for text in row] for row in zip(*table.values(), strict=True)]:
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (list(table), ["---"] * len(table), *rows)))
    blocks.append(" ".join(map(_literal, summary.notes(results))))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _literal(text: str) -> str:
    """Text with any markup, link or mention in it goes in a code span, where none has an effect."""
    text = " ".join(text.split())
    if _PLAIN.fullmatch(text) and not re.search(r"://|:[\w+-]+:", text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def _cell(text: str) -> str:
    return _literal(text).replace("|", r"\|")


def to_junit(results: SweepResults) -> str:
    """A test case for each point that was scored, and for each gate on each content."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="gauge3d sweep")
    for point in results["points"]:
        case = SubElement(suite, "testcase", classname=point["content"], name=f"{point['codec']} {point['rate']}")
        if point["error"]:
            SubElement(case, "error", message=point["error"]["detail"]).text = point["error"]["detail"]
    for gate in results["gates"]:
        name = f"{gate['codec']} {summary.gate_name(gate)}"
        case = SubElement(suite, "testcase", classname=gate["content"], name=name)
        if not gate["passed"]:
            message = gate["reason"] or f"BD-rate {summary.percent(gate['percent'])} is over {gate['limit']:g}%"
            SubElement(case, "failure", message=message).text = message
    for count, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(count, str(len(suite.findall(path))))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_XML.sub("\ufffd", tostring(root, "unicode")) + "\n"


# Each file's media type and writer.
FILES: dict[str, tuple[str, Callable[[SweepResults], str]]] = {
    "results.json": ("application/json", to_json),
    "points.csv": ("text/csv", _points_csv),
    "frames.csv": ("text/csv", _frames_csv),
    "bd_rate.csv": ("text/csv", _bd_csv),
    "summary.md": ("text/markdown", to_markdown),
    "junit.xml": ("application/xml", to_junit),
    "report.html": ("text/html", to_html),
}
