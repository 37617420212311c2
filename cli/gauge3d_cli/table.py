"""Results as a table for the terminal."""

from collections.abc import Mapping, Sequence

from gauge3d import Result
from gauge3d.metrics import SCORES


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_table(columns: Mapping[str, Sequence[str]], text_columns: int = 1) -> None:
    """The first columns are set to the left, and the numbers after them to the right."""
    cells = [[printable(cell) for cell in (title, *values)] for title, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    for row in zip(*cells, strict=True):
        aligned = (
            cell.ljust(width) if number < text_columns else cell.rjust(width)
            for number, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(aligned).rstrip())


def print_results(results: Sequence[Result]) -> None:
    """One row for each result, then what is needed to read the numbers."""
    columns = {
        "distorted": [result.distorted["name"] for result in results],
        "points": ["error" if result.error else f"{result.distorted['points']:,}" for result in results],
    }
    for key, score in SCORES.items():
        if score.main and any(key in result.scores for result in results):
            columns[key] = [format(own.scores[key], score.format) if key in own.scores else "-" for own in results]
    print_table(columns)
    if lines := dict.fromkeys(line for result in results if not result.error for line in _about(result)):
        print("", *map(printable, lines), sep="\n")


def _about(result: Result) -> list[str]:
    lines = [f"reference: {result.reference['name']}, {result.reference['points']:,} points; device: {result.device}"]
    for metric, details in result.details.items():
        if "model" in details:
            lines.append(f"model: {details['model']}")
        if "peak_source" in details:
            title = "reflectance peak" if metric == "reflectance" else "peak"
            lines.append(f"{title}: {details['peak']:.9g} ({details['peak_source']})")
        if "camera_source" in details:
            lines.append(f"cameras: {len(details['by_view'])} ({details['camera_source']}), {details['image_size']}")
        if "normals" in details:
            lines.append(f"normals: {details['normals']}")
    lines += [f"skipped {metric}: {reason}" for metric, reason in result.skipped.items()]
    return lines + [f"note: {note['detail']}" for note in result.notes]
