"""What the columns of a table without names must be, as their values tell. Where they do not, it is refused."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.columns import Attributes, finite_sample
from gauge3d.formats.limits import malformed
from gauge3d.geometry.colors import BULK, color_scale

_LONG_RUN = 16  # The fewest rows that show a pattern.
_FEW_LABELS = 16


def by_position(table: NDArray[Any], intensity_first: bool = False, hint: str = "") -> Attributes:
    """The attributes of unnamed columns: x, y, z, and then what the values can only be.

    `hint` is "colors" or "normals" if the file's name says which follows the coordinates.
    """
    width = table.shape[1]
    if width < 3:
        raise malformed(f"its rows have {width} values, but a point needs x, y and z")
    attributes: Attributes = {"points": table[:, :3]}
    if width == 3:
        return attributes
    if width == 6 and hint:
        return attributes | {hint: table[:, 3:]}
    if width > 11:
        raise _ambiguous(width, "there are too many to tell apart")
    rest, sample = list(range(3, width)), finite_sample(list(table.T))
    if width % 3 and _has_row_numbers(table):
        raise _ambiguous(width, "the first could be a row number")
    if _starts_with_a_label_or_time(sample):
        raise _ambiguous(width, "the first could be a row number, a label or a time")
    directions = [start for start in rest[:-2] if _are_normals(sample[:, start : start + 3])]
    if directions:
        start = directions[0] if directions[0] == 3 else directions[-1]
        attributes["normals"] = table[:, start : start + 3]
        if width == 6 and np.isin(sample[:, 3:], (0, 1)).all():
            raise _ambiguous(width, "the last three could be colours or normals")
        rest = [column for column in rest if not start <= column < start + 3]
    if len(rest) in (3, 4):
        starts = [start for start in rest[:-2] if start + 2 in rest and _are_colors(sample[:, start : start + 3])]
        if len(starts) == 2:
            last = table[:, rest[-1]]
            opaque = last[0] in (1, 255) and (last == last[0]).all()
            starts = starts[1:] if intensity_first else starts[:1] if opaque else starts
            if opaque and not intensity_first:
                rest.pop()
        if len(starts) != 1:
            cause = "they could be intensity and RGB, or RGB and another value"
            raise _ambiguous(width, cause if starts else "those after x, y and z are neither colours nor normals")
        if doubt := _doubt_of_colors(sample[:, starts[0] : starts[0] + 3], sample[:, :3]):
            raise _ambiguous(width, doubt)
        attributes["colors"] = table[:, starts[0] : starts[0] + 3]
        rest = [column for column in rest if not starts[0] <= column < starts[0] + 3]
    if len(rest) > 1:
        raise _ambiguous(width, "no usual layout fits them")
    return attributes | ({"reflectance": table[:, rest[0]]} if rest else {})


def _has_row_numbers(table: NDArray[Any]) -> bool:
    """Whether the first column counts the rows, or rises in whole numbers beside fractions, as a surveyor's does."""
    column, top = table[:, 0], table[:_LONG_RUN]
    is_long = len(top) == _LONG_RUN and bool((np.diff(top[:, 0]) > 0).all()) and not (column % 1).any()
    if is_long and (top[:, 1:4] % 1).any(axis=0).all():
        return bool((np.diff(column) > 0).all())
    return (is_long or column[:3].tolist() in ([0, 1, 2], [1, 2, 3])) and bool((np.diff(column) == 1).mean() >= BULK)


def _starts_with_a_label_or_time(sample: NDArray[np.float64]) -> bool:
    """Whether the next three columns look more like x, y and z than the first three do."""
    if len(sample) < _LONG_RUN:
        return False
    is_whole = (sample[:, :4] % 1 == 0).all(axis=0)
    if is_whole[0] and not is_whole[1:3].any() and np.ptp(sample[:, 0]) > 0:
        return True
    if sample.shape[1] % 3 == 0 or is_whole[1:].any():
        return False
    # Rows may be sorted by x too, but then a fourth column from 0 to 1 is a reflectance.
    could_be_z = np.nanmin(sample[:, 3]) < 0 or np.nanmax(sample[:, 3]) > 1
    return bool(could_be_z and (np.diff(sample[:, 0]) >= 0).all())


def _doubt_of_colors(triple: NDArray[np.float64], first: NDArray[np.float64]) -> str | None:
    """What else three columns in the range of colours could be. `first` are those taken for x, y and z."""
    if len(triple) < _LONG_RUN:
        return None
    tops = triple.max(axis=0)
    if (triple % 1 == 0).all():
        is_label = (tops < _FEW_LABELS) & (8 * tops <= tops.max()) & (np.ptp(triple, axis=0) > 0)
        return "what would be colours could be an intensity and labels" if is_label.any() else None
    are_bytes = (first % 1 == 0).all() and 0 <= first.min() <= first.max() <= 255
    if color_scale(triple) > 1 and (are_bytes or _are_normals(first)):
        return "x, y and z could come after colours or normals"
    return None


def _are_normals(triple: NDArray[np.float64]) -> bool:
    squared = np.square(triple).sum(axis=1)
    squared = squared[squared > 0]  # Normals that could not be estimated are zero or NaN.
    return len(squared) > 0 and bool((np.abs(squared - 1) < 0.03).mean() >= BULK)


def _are_colors(triple: NDArray[np.float64]) -> bool:
    try:
        scale = color_scale(triple)
    except InputError:
        return False
    tops, whole = np.quantile(triple, 0.99, axis=0), (triple % 1 == 0).all(axis=0)
    if scale == 65535:
        return bool((tops > 255).sum() > 1)  # One channel of 16 bits is an intensity.
    # Colours are all fractions or all bytes. A column of fractions beside columns of bytes is an intensity.
    return bool(scale == 1 or (whole | (tops > 1)).all())


def check_width(names: list[str], width: int) -> None:
    """For the names that the user gave."""
    if len(names) != width:
        raise InputError(f"it has {width} columns, but --columns names {len(names)}", "ambiguous_columns")


def _ambiguous(width: int, cause: str) -> InputError:
    fix = "name them with --columns or a header line, such as x,y,z,intensity,red,green,blue,nx,ny,nz"
    return InputError(f"its {width} columns are ambiguous: {cause}; {fix}", "ambiguous_columns")
