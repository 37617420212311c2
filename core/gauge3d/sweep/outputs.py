"""A sweep's results as files. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

from gauge3d.sweep import summary
from gauge3d.sweep.charts import charts
from gauge3d.sweep.drawing import to_pdf, to_svg
from gauge3d.sweep.latex import to_latex
from gauge3d.sweep.limits import RATES, STAGES
from gauge3d.sweep.markdown import to_markdown
from gauge3d.sweep.names import file_name
from gauge3d.sweep.report import to_html
from gauge3d.sweep.results import FrameResult, Point, SweepResults

FIGURES = "figures"  # The folder that holds them.

_BD_COLUMNS = ("content", "codec", "anchor", "score", "rate", "percent")  # A header even where nothing is compared.
_NOTES_IN_A_CELL = 20  # A spreadsheet's cell holds only so much. `frames.csv` has those of every frame.
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

Cells = Mapping[str, object]


def write_outputs(results: SweepResults, folder: Path, with_figures: bool = True) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (_, write) in FILES.items():
        content = write(results)
        (folder / name).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    for name, content in figures(results) if with_figures else ():
        (folder / FIGURES).mkdir(exist_ok=True)
        (folder / FIGURES / name).write_bytes(content)


def figures(results: SweepResults) -> Iterator[tuple[str, bytes]]:
    """The name and the contents of each figure's two files."""
    for chart in charts(results):
        stem = f"{file_name(chart.content)}-{chart.score}-{chart.against}"
        yield f"{stem}.svg", to_svg(chart.drawing).encode()
        yield f"{stem}.pdf", to_pdf(chart.drawing)


def zipped_figures(results: SweepResults) -> bytes:
    with ZipFile(output := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in figures(results):
            archive.writestr(f"{FIGURES}/{name}", content)
    return output.getvalue()


def to_json(results: SweepResults) -> str:
    return json.dumps(results, indent=1, allow_nan=False) + "\n"


def _point_rows(results: SweepResults) -> list[Cells]:
    """The columns that came later are last, so that those before keep their places."""
    return [
        {
            **_flatten(point, {"frames": len(point["frames"])}, point, point["frames"]),
            "class": point["class"],
            **{f"{rate}_mbit_per_second": point["mbit_per_second"].get(rate) for rate in RATES},
            **{name: point["seconds"].get(stage) for stage, name in STAGES.items()},
            "exact": point["exact"],
        }
        for point in results["points"]
    ]


def _points_csv(results: SweepResults) -> str:
    return _to_csv(_point_rows(results))


def _workbook(results: SweepResults) -> bytes:
    from gauge3d.sweep.workbook import to_workbook  # Its library is slow to import.

    return to_workbook(results, _point_rows(results))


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
    skipped = dict.fromkeys(f"{metric}: {why}" for frame in frames for metric, why in frame["skipped"].items())
    return {
        "content": point["content"],
        "codec": point["codec"],
        "rate": point["rate"],
        **about,
        **{f"{rate}_bits_per_point": scored["bits_per_point"].get(rate) for rate in RATES},
        **scored["scores"],
        "error": scored["error"] and scored["error"]["detail"],
        "notes": "; ".join(islice(notes, _NOTES_IN_A_CELL)),
        "skipped": "; ".join(islice(skipped, _NOTES_IN_A_CELL)),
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
            SubElement(case, "failure", message=summary.miss(gate)).text = summary.miss(gate)
    for count, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(count, str(len(suite.findall(path))))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_XML.sub("\ufffd", tostring(root, "unicode")) + "\n"


# Each file's media type and writer.
FILES: dict[str, tuple[str, Callable[[SweepResults], str | bytes]]] = {
    "results.json": ("application/json", to_json),
    "points.csv": ("text/csv", _points_csv),
    "frames.csv": ("text/csv", _frames_csv),
    "bd_rate.csv": ("text/csv", _bd_csv),
    "summary.md": ("text/markdown", to_markdown),
    "junit.xml": ("application/xml", to_junit),
    "report.html": ("text/html", to_html),
    "contribution.xlsx": ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", _workbook),
    "contribution.tex": ("text/x-tex", to_latex),
}
# What a server gives, which cannot be a folder.
SERVED = FILES | {f"{FIGURES}.zip": ("application/zip", zipped_figures)}
