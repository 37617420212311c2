"""Rated tables as `Ratings`. Where a table lists pairs of files, they are scored."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gauge3d.datasets.tables import features_of, ladder_steps, mat_pair, read_mat, sheet_features, sheet_ratings
from gauge3d.errors import Gauge3dError, InputError
from gauge3d.formats.sheet import Sheet, read_sheet
from gauge3d.metrics import METRIC_OF, METRICS
from gauge3d.options import Options
from gauge3d.result import Result
from gauge3d_models.catalog import ModelError
from gauge3d_models.features import FeatureSet, Floats
from gauge3d_models.ratings import Ladders, Ratings, Scale, concatenate, content_labels, groups
from gauge3d_models.training import RECIPES

File = str | os.PathLike[str]
Tables = File | Sequence[File]


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from error


@dataclass(frozen=True)
class TableReader:
    """Each table is one data set.

    Args:
        scale: the lowest and highest rating, for tables that do not state theirs.
        contents: for a .mat file, a name for each equal run of its rows.
        device: where pairs are scored.
        progress: whether to show progress bars.
        log: takes each line for people: a table's size and scale, notes on its pairs, and warnings.
    """

    scale: Scale | None = None
    contents: Sequence[str] | None = None
    device: str = "auto"
    progress: bool = False
    log: Callable[[str], None] = logging.getLogger("gauge3d").warning

    def __post_init__(self) -> None:
        if self.scale and not -math.inf < self.scale[0] < self.scale[1] < math.inf:
            raise InputError("--scale takes the lowest rating, then the highest")

    def features(self, tables: Tables, features: FeatureSet) -> Ratings:
        """With these features: from the tables' own columns, or else computed from their pairs."""
        return self._read(tables, lambda path: self._with_features(path, features))

    def scores(self, tables: Tables, key: str) -> Ratings:
        """With one of the library's scores, computed from their pairs."""

        def read(path: Path) -> Ratings:
            sheet = _sheet(path, key)
            ratings = sheet_ratings(sheet, np.zeros(len(sheet.rows)), self.scale)  # Checked before the slow part.
            results = self._score_pairs(sheet, METRIC_OF[key], f"to compute {key}")
            return replace(ratings, values=np.array([result.scores[key] for result in results]))

        return self._read(tables, read)

    def column(self, tables: Tables, name: str) -> Ratings:
        """With the scores that are in a column."""

        def read(path: Path) -> Ratings:
            sheet = _sheet(path, name)
            return sheet_ratings(sheet, sheet.numbers(name, allow_infinite=True), self.scale)

        return self._read(tables, read)

    def ladders(self, table: File | None, recipe: str) -> Ladders | None:
        """The steps in a table with `content`, `ladder` and `step`, and the recipe's features or pairs of files."""
        if table is None:
            return None
        if not RECIPES[recipe].takes_ladders:
            raise InputError(f"the recipe {recipe} takes no ladders", "invalid_option")
        sheet = read_sheet(Path(table), ("content", "ladder", "step"))
        contents, steps = ladder_steps(sheet)
        values = self._feature_table(sheet, features_of(RECIPES[recipe].metric))[0]
        self.log(f"{sheet.path.stem}: {len(steps)} steps of ladders, {len(groups(contents))} contents")
        return Ladders(contents, values[steps[:, 0]], values[steps[:, 1]])

    def _read(self, tables: Tables, read: Callable[[Path], Ratings]) -> Ratings:
        parts: dict[str, Ratings] = {}
        for path in dict.fromkeys(mat_pair(path)[0] if _is_mat(path) else path for path in as_paths(tables)):
            with as_input_errors():
                part = read(path)
            if (name := str(part.dataset[0])) in parts:
                raise InputError(f"two tables are named {name}; rename one, since each is reported under its name")
            parts[name] = part
            scale = f"{part.mos_min[0]:g} to {part.mos_max[0]:g}"
            self.log(f"{name}: {len(part)} stimuli, {len(groups(part.content))} contents, scale {scale}")
        if not parts:
            raise InputError("name at least one table")
        return concatenate(list(parts.values()))

    def _with_features(self, path: Path, features: FeatureSet) -> Ratings:
        if _is_mat(path) and features.metric == "msissm":
            ratings = read_mat(path, self.scale, self.contents)
            assert ratings.features is not None
            return replace(ratings, values=features.table(ratings.features.columns(ratings.values)), features=features)
        sheet = _sheet(path, f"those of {features.metric}")
        ratings = sheet_ratings(sheet, np.zeros(len(sheet.rows)), self.scale)  # Checked before the slow part.
        values, ceilings = self._feature_table(sheet, features)
        return replace(ratings, values=values, ceiling=ceilings, features=features)

    def _feature_table(self, sheet: Sheet, features: FeatureSet) -> tuple[Floats, Floats]:
        """Each row's features, and its ceiling, which only the clouds can tell."""
        if any(name in sheet for name in features.names):
            return sheet_features(sheet, features), np.ones(len(sheet.rows))
        names, metric = features.names, features.metric
        other = f"or the {len(names)} features of {metric}, {names[0]} to {names[-1]}"
        details = [result.details[metric] for result in self._score_pairs(sheet, metric, other)]
        values = np.concatenate([features.table(METRICS[metric].features_in(own)) for own in details])
        return values, np.array([own["ceiling"]["value"] for own in details])

    def _score_pairs(self, sheet: Sheet, metric: str, purpose: str) -> list[Result]:
        """Each row's result. Each reference is prepared once."""
        from gauge3d.scoring import Scorer

        if "reference" not in sheet or "distorted" not in sheet:
            raise InputError(f"{sheet.path} needs the columns reference and distorted, {purpose}")
        rows_of, distorted = _rows_by_reference(sheet), sheet.files("distorted")
        results: dict[int, Result] = {}
        with tqdm(total=len(distorted), unit="pair", desc="scoring", leave=False, disable=not self.progress) as bar:
            for reference, rows in rows_of.items():
                scored = Scorer(reference, Options([metric]), self.device).score_all(distorted[row] for row in rows)
                for row, result in zip(rows, scored, strict=True):
                    if (error := result.error) and error["status"] >= 500:
                        raise Gauge3dError(error["detail"], error["code"])
                    if error:
                        raise sheet.error(row, error["detail"])
                    results[row] = result
                    bar.update()
        for detail in dict.fromkeys(note["detail"] for result in results.values() for note in result.notes):
            self.log(f"note: {detail}")
        return [results[row] for row in range(len(distorted))]


def as_paths(tables: Tables) -> list[Path]:
    return [Path(tables)] if isinstance(tables, str | os.PathLike) else list(map(Path, tables))


def _is_mat(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def _sheet(path: Path, wanted: str) -> Sheet:
    if _is_mat(path):
        raise InputError(f"{path} holds only MS-ISSM features, not {wanted}")
    return read_sheet(path, ("mos", "content"))


def _rows_by_reference(sheet: Sheet) -> dict[Path, list[int]]:
    contents = content_labels(sheet.text("content"))
    rows_of: dict[Path, list[int]] = {}
    for row, reference in enumerate(sheet.files("reference")):
        rows = rows_of.setdefault(reference.resolve(), [])
        rows.append(row)
        if contents[row] != contents[rows[0]]:
            raise sheet.error(row, f"{reference.name} is also the reference of {contents[rows[0]]}; use one content")
    return rows_of
