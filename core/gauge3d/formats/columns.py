"""Which of a file's named columns are coordinates, colours, normals and reflectance."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.threads import in_chunks, thread_count
from gauge3d.errors import InputError
from gauge3d.formats.limits import malformed, unsupported
from gauge3d.formats.names import NAMES, PACKED, find
from gauge3d.geometry.colors import BULK

Columns = Mapping[str, NDArray[Any]]
Attributes = dict[str, Any]  # the arguments of `PointCloud`

SPLAT_COLUMNS = ["opacity scale_0 rot_0", "f_dc_0 scale_0 rot_0", "packed_position packed_scale"]
_SAMPLE = 4096
_ROWS_IN_CACHE = 1 << 15


def fields(records: NDArray[Any]) -> Columns:
    return {name.lower(): records[name] for name in records.dtype.names or ()}


def side_by_side(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Columns as one array: a view, if they are evenly spaced in one buffer."""
    first = columns[0]
    steps = set(np.diff([column.ctypes.data for column in columns]).tolist())
    alike = all(
        column.base is first.base and (column.dtype, column.strides) == (first.dtype, first.strides)
        for column in columns
    )
    if alike and first.base is not None and len(steps) == 1:
        return np.lib.stride_tricks.as_strided(first, (len(first), len(columns)), (first.strides[0], steps.pop()))
    return np.stack(columns, axis=1)


def by_name(columns: Columns, declared: Mapping[str, np.dtype[Any]] | None = None) -> Attributes:
    """The attributes among named columns. Those parsed from text take the types that their header `declared`."""
    if find(columns, SPLAT_COLUMNS):
        raise splats_refusal()
    attributes: Attributes = {}
    for attribute, spellings in (NAMES | {"packed": PACKED}).items():
        if names := find(columns, spellings):
            chosen = [columns[name] for name in names]
            if any(column.ndim != 1 or column.dtype.kind not in "iuf" for column in chosen):
                raise malformed(f"{', '.join(names)} must hold one number for each point")
            if declared and not (attribute == "points" and _exceeds_float32(chosen)):
                chosen = _as_declared(dict(zip(names, chosen, strict=True)), declared, attribute)
            if attribute == "colors":  # Some programs declare bytes as signed.
                chosen = [column.view(np.uint8) if column.dtype == np.int8 else column for column in chosen]
            attributes[attribute] = side_by_side(chosen) if len(chosen) > 1 else chosen[0]
    if "points" not in attributes:
        raise malformed(f"there are no columns x, y and z among {', '.join(columns)[:200]!r}")
    if (packed := attributes.pop("packed", None)) is not None and "colors" not in attributes:
        # Bright opaque colours are NaN as floats, and in text nothing else is left of them.
        if declared and (np.isnan(packed) & np.isfinite(attributes["points"]).all(axis=1)).any():
            attributes["color_note"] = "a packed colour was written as nan and is lost: save the file as binary"
        else:
            attributes["colors"] = _unpack(packed)
    return attributes


def splats_refusal() -> InputError:
    return unsupported(
        "this is a scene of Gaussian splats, which are read only from PLY, compressed PLY, SPZ, SOG and .splat"
    )


def _as_declared(columns: Columns, declared: Mapping[str, np.dtype[Any]], attribute: str) -> list[NDArray[Any]]:
    """Columns of float64 in their declared types, or in one that holds them all. Integers must fit exactly."""
    types = {name: _storage(column, declared[name], attribute) for name, column in columns.items()}
    count = len(next(iter(columns.values())))
    table, misfits = np.empty((count, len(columns)), np.result_type(*types.values())), []

    def narrow(start: int, stop: int) -> None:
        for first in range(start, stop, _ROWS_IN_CACHE):
            rows = slice(first, min(first + _ROWS_IN_CACHE, stop))
            for place, (name, column) in enumerate(columns.items()):
                table[rows, place] = cast = column[rows].astype(types[name])
                if cast.dtype.kind != "f" and (wrong := cast != column[rows]).any():
                    misfits.append((first + int(wrong.argmax()), name))

    in_chunks(narrow, count, _ROWS_IN_CACHE, thread_count())
    if misfits:
        row, name = min(misfits)
        raise malformed(f"{name!r} is declared as {types[name].name} but holds {columns[name][row]:.10g}")
    return list(table.T)


def _storage(column: NDArray[Any], dtype: np.dtype[Any], attribute: str) -> np.dtype[Any]:
    if dtype.kind == "f":
        # Some programs print the field's 32 bits as a whole number, which shows in opaque colours.
        as_integers = attribute == "packed" and ((column >= 0xFF000000) & (column <= 0xFFFFFFFF)).mean() >= BULK
        return np.dtype(np.uint32) if as_integers else dtype
    if attribute in ("points", "normals"):
        return column.dtype
    return np.dtype(np.uint8) if attribute == "colors" and dtype == np.int8 and column.min() >= 0 else dtype


def _exceeds_float32(axes: list[NDArray[Any]]) -> bool:
    """Whether coordinates lie far from the origin, as in UTM, and have digits that no printed float32 would."""
    sample = finite_sample(axes)
    if len(sample) == 0:
        return False
    bulk = np.quantile(sample, [(1 - BULK) / 2, (1 + BULK) / 2], axis=0, method="nearest")
    if np.abs(bulk).max() <= max(64 * np.ptp(bulk, axis=0).max(), 4096):
        return False
    narrowed = sample.astype(np.float32).astype(np.float64)
    printed = [np.isclose(narrowed.round(places), sample, rtol=1e-15, atol=0) for places in range(-3, 18)]
    return not np.any(printed, axis=0).all()


def _unpack(packed: NDArray[Any]) -> NDArray[np.uint8]:
    """PCL's colours: the bytes of one 32-bit field, whatever its type."""
    if packed.itemsize != 4:
        raise malformed("a packed rgb column must be declared with a type of 4 bytes")
    return packed.astype(packed.dtype.newbyteorder("<")).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def finite_sample(columns: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """Rows from all through the columns, of which the first three are finite."""
    count = len(columns[0])
    for step in (count // _SAMPLE + 1, 1):
        sample = np.stack([column[::step] for column in columns], axis=1, dtype=np.float64)
        sample = sample[np.isfinite(sample[:, :3]).all(axis=1)]
        if len(sample):
            break
    return sample
