"""Results as a table for the terminal."""

from collections.abc import Mapping, Sequence

from gauge3d import Result

# The other scores are in the JSON.
_FORMATS = {"msissm": ".4f", "tpdm": ".4f", "tpdmvs": ".4f", "pcqm": ".6f"} | dict.fromkeys(
    ("d1_psnr", "d2_psnr", "y_psnr", "cb_psnr", "cr_psnr", "yuv_psnr", "reflectance_psnr"), ".2f"
)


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
    for key, form in _FORMATS.items():
        if any(key in result.scores for result in results):
            columns[key] = [format(result.scores[key], form) if key in result.scores else "-" for result in results]
    print_table(columns)
    if notes := dict.fromkeys(note for result in results if not result.error for note in _notes(result)):
        print("", *map(printable, notes), sep="\n")


def _notes(result: Result) -> list[str]:
    notes = [f"reference: {result.reference['name']}, {result.reference['points']:,} points; device: {result.device}"]
    for details in result.details.values():
        if "model" in details:
            notes.append(f"model: {details['model']}")
        if "peak" in details:
            notes.append(f"peak: {details['peak']:.9g} ({details['peak_source']})")
        if "normals" in details:
            notes.append(f"normals: {details['normals']}")
    notes += [f"skipped {metric}: {reason}" for metric, reason in result.skipped.items()]
    for file in (result.reference, result.distorted):
        if "dropped" in file:
            notes.append(f"dropped {file['dropped']:,} points of {file['name']}: their coordinates are not finite")
        if "color_note" in file:
            notes.append(f"{file['name']}: {file['color_note']}")
    return notes
