"""What `train` and `evaluate` share: rated tables as arguments, and the files that they write."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import gauge3d
from gauge3d import InputError, Options, Result
from gauge3d.metrics import METRICS
from gauge3d_cli.progress import progress_bar
from gauge3d_cli.scoring_flags import add_device_flag, device_from
from gauge3d_cli.table import printable
from gauge3d_models.catalog import ModelError
from gauge3d_models.features import Floats
from gauge3d_models.ratings import Ratings, concatenate, groups
from gauge3d_models.sheet import Sheet, read_sheet
from gauge3d_models.tables import has_features, mat_pair, read_mat, sheet_features, sheet_ratings

SCORE_KEYS = {key: metric for metric, info in METRICS.items() for key in info.scores}


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables",
        nargs="+",
        type=Path,
        metavar="TABLE",
        help="a CSV file with content, mos and either the 45 features or reference and distorted; or a .mat file",
    )
    parser.add_argument(
        "--scale",
        nargs=2,
        type=float,
        metavar=("MIN", "MAX"),
        help="the rating scale of tables without mos_min and mos_max (default: the narrowest usual one that fits)",
    )
    parser.add_argument(
        "--contents", metavar="NAME,...", help="the contents of a .mat file, one for each equal run of its rows"
    )
    add_device_flag(parser)
    parser.add_argument("--seed", type=whole_number(0), default=0, help="seed of all random numbers (default: 0)")
    parser.add_argument("--force", action="store_true", help="replace output files that exist")
    parser.add_argument("--json", action="store_true", help="print the outcome as JSON")


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) < 2**32):
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {2**32 - 1}, not {text!r}")
        return int(text)

    return parse


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from error


def check_output(path: Path, force: bool) -> None:
    """Refuse before the work starts, not after it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: {folder} is not a folder that may be written to")


def write_output(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a server never loads half a model."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def load_ratings(
    paths: Sequence[Path], args: argparse.Namespace, key: str | None = None, column: str | None = None
) -> Ratings:
    """The tables' rows with their features; or with the library's score `key`; or with the numbers in `column`."""
    if args.scale and not -math.inf < args.scale[0] < args.scale[1] < math.inf:
        raise InputError("--scale takes the lowest rating, then the highest")
    parts: dict[str, Ratings] = {}
    for path in dict.fromkeys(mat_pair(path)[0] if _is_mat(path) else path for path in paths):
        part = _load_table(path, args, key, column)
        name = str(part.dataset[0])
        if name in parts:
            raise InputError(f"two tables are named {name}; rename one, since each is reported under its name")
        parts[name] = part
        scale = f"{part.mos_min[0]:g} to {part.mos_max[0]:g}"
        counts = f"{len(part)} stimuli, {len(groups(part.content))} contents"
        print(f"{printable(name)}: {counts}, scale {scale}", file=sys.stderr)
    return concatenate(list(parts.values()))


def _is_mat(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def _load_table(path: Path, args: argparse.Namespace, key: str | None, column: str | None) -> Ratings:
    if _is_mat(path):
        if key or column:
            raise InputError(f"{path} holds only MS-ISSM features, not {key or column}")
        return read_mat(path, args.scale, args.contents and args.contents.split(","))
    sheet = read_sheet(path)
    if column:
        return sheet_ratings(sheet, sheet.numbers(column, allow_infinite=True), args.scale)
    if not key and has_features(sheet):
        return sheet_ratings(sheet, sheet_features(sheet), args.scale)
    if "reference" not in sheet or "distorted" not in sheet:
        other = f"to compute {key}" if key else "or the 45 features, luma_high_a to curvature_low_omega"
        raise InputError(f"{path} needs the columns reference and distorted, {other}")
    ratings = sheet_ratings(sheet, np.zeros(len(sheet.rows)), args.scale)  # Checked before the slow part.
    return replace(ratings, values=_score_pairs(sheet, ratings.content.tolist(), key, device_from(args)))


def _score_pairs(sheet: Sheet, contents: list[str], key: str | None, device: str) -> Floats:
    """Score each row through the library, preparing each reference once."""
    references, distorted = sheet.files("reference"), sheet.files("distorted")
    rows_of: dict[Path, list[int]] = {}
    for row, reference in enumerate(references):
        rows = rows_of.setdefault(reference.resolve(), [])
        rows.append(row)
        if contents[row] != contents[rows[0]]:
            raise sheet.error(row, f"{reference.name} is also the reference of {contents[rows[0]]}; use one content")
    options = Options(metrics=[SCORE_KEYS[key or "msissm"]])
    values: dict[int, Any] = {}
    with progress_bar(len(references), "pair", "scoring") as advance:
        for reference, rows in rows_of.items():
            results = gauge3d.Scorer(reference, options, device=device).score_all([distorted[row] for row in rows])
            for row, result in zip(rows, results, strict=True):
                values[row] = _value(sheet, row, result, key)
                advance(len(values))
    return np.array([values[row] for row in sorted(values)], dtype=np.float64)


def _value(sheet: Sheet, row: int, result: Result, key: str | None) -> Any:
    if result.error is not None:
        if result.error["status"] >= 500:
            raise gauge3d.Gauge3dError(result.error["detail"], result.error["code"])
        raise sheet.error(row, result.error["detail"])
    return result.scores[key] if key else result.details["msissm"]["features"]
