"""Ratings from a CSV table or from the .mat files that the authors of MS-ISSM published."""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io.matlab import MatReadError, loadmat

from gauge3d.errors import InputError
from gauge3d.formats.sheet import Sheet
from gauge3d.metrics import METRICS
from gauge3d_models.features import FeatureSet, Floats, Grid
from gauge3d_models.ratings import Labels, Ratings, Scale, content_labels, make_ratings

# The .mat files name no contents, but list each one's stimuli together: (data set, rows) to the contents in order.
PUBLISHED_CONTENTS = {
    ("sjtu", 378): "romanoillamp ulb_unicorn hhi longdress loot redandblack shiva soldier statue",
    ("mpccd", 232): "amphoriskos biplane head longdress loot romanoillamp soldier the20smaria",
}


def features_of(metric: str) -> FeatureSet:
    return FeatureSet(metric, METRICS[metric].features)


def sheet_features(sheet: Sheet, features: FeatureSet) -> Floats:
    values = features.table({name: sheet.numbers(name) for name in features.names})
    if (negative := (values < 0).any(axis=1)).any():
        raise sheet.error(int(negative.argmax()), "a feature is negative")
    return values


def ladder_steps(sheet: Sheet) -> tuple[Labels, NDArray[np.int64]]:
    """The content of each step of the table's ladders, and (steps, 2) the rows before and after it."""
    contents, numbers = content_labels(sheet.text("content")), sheet.numbers("step")
    ladders: dict[tuple[str, str], dict[float, int]] = {}
    for row, key in enumerate(zip(contents, sheet.text("ladder"), strict=True)):
        if ladders.setdefault(key, {}).setdefault(numbers[row], row) != row:
            raise sheet.error(row, f"step {numbers[row]:g} is in the ladder {key[1]} of {key[0]} twice")
    for (content, name), rows in ladders.items():
        if len(rows) == 1:
            raise sheet.error(min(rows.values()), f"the ladder {name} of {content} has no other step; check its labels")
    steps = np.array([pair for rows in ladders.values() for pair in pairwise(rows[step] for step in sorted(rows))])
    return contents[steps[:, 0]], steps


def sheet_ratings(sheet: Sheet, values: Floats, scale: Scale | None = None) -> Ratings:
    """The ratings in a table, with `values` for its rows. The table's own scale wins over `scale`."""
    if "mos_min" in sheet or "mos_max" in sheet:
        lows, highs = sheet.numbers("mos_min"), sheet.numbers("mos_max")
        scale = lows[0], highs[0]
        if (differs := (lows != lows[0]) | (highs != highs[0])).any():
            raise sheet.error(int(differs.argmax()), "the scale changes; give each data set a file of its own")
    distortion = sheet.text("distortion", default="unspecified")
    content, mos = sheet.text("content"), sheet.numbers("mos")
    return make_ratings(sheet.path.stem, content, mos, values, scale, distortion)


def mat_pair(path: Path) -> tuple[Path, Path]:
    """The files of features and of ratings, from either one: NAME_features_tensor.mat and NAME_mos_tensor.mat."""
    for part in ("_features", "_mos"):
        before, found, after = path.name.rpartition(part)
        if found:
            return path.with_name(f"{before}_features{after}"), path.with_name(f"{before}_mos{after}")
    raise InputError(f"{path}: expected a pair of files named NAME_features_tensor.mat and NAME_mos_tensor.mat")


def read_mat(path: Path, scale: Scale | None = None, contents: Sequence[str] | None = None) -> Ratings:
    """Ratings with features. `contents` names equal runs of rows, and is known for SJTU and M-PCCD."""
    features_path, mos_path = mat_pair(path)
    name = features_path.name.rpartition("_features")[0]
    features, mos = _variable(features_path, "components"), _variable(mos_path, "mos").ravel()
    columns = features_of("msissm")
    expected = (len(mos), *reversed(Grid.of(columns.names).shape))
    if features.shape != expected or not len(mos):
        raise InputError(f"{features_path}: components has shape {features.shape}, but the ratings need {expected}")
    contents = PUBLISHED_CONTENTS.get((name.casefold(), len(mos)), "").split() or contents
    if not contents or len(mos) % len(contents):
        raise InputError(f"{features_path}: pass --contents with a name for each equal run of its {len(mos)} rows")
    labels = np.repeat(contents, len(mos) // len(contents)).tolist()
    return make_ratings(
        name, labels, mos, features.transpose(0, 3, 2, 1).reshape(len(mos), -1), scale, features=columns
    )


def _variable(path: Path, name: str) -> Floats:
    try:
        with path.open("rb") as file:
            return np.asarray(loadmat(file, variable_names=[name])[name], dtype=np.float64)
    except KeyError as error:
        raise InputError(f"{path} has no variable named {name!r}") from error
    except (OSError, MatReadError, ValueError, TypeError, IndexError, NotImplementedError, zlib.error) as error:
        raise InputError(f"cannot read {path} as a MATLAB file of version 7 or older: {error}") from error
