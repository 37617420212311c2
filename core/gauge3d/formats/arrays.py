"""NumPy's .npy and .npz. Nothing is unpickled."""

import io
import math
import tokenize
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.columns import Attributes, by_name, fields
from gauge3d.formats.file import File
from gauge3d.formats.limits import check_held, check_points, malformed, unsupported
from gauge3d.formats.names import KNOWN_NAMES, find
from gauge3d.formats.reading import Reading
from gauge3d.formats.unnamed import by_position, check_width
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

_KEYS = {
    "points": ["points", "xyz", "vertices", "positions", "pos", "coords", "coord"],
    "colors": ["colors", "colours", "color", "colour", "rgb", "vertex_colors"],
    "normals": ["normals", "normal", "vertex_normals"],
    "reflectance": ["reflectance", "intensity"],
    "faces": ["faces", "triangles"],
}


def parse(file: File) -> PointCloud:
    return PointCloud(**_attributes(_view(file.content), file.reading.column_names))


def parse_several(members: Mapping[str, Callable[[], NDArray[np.uint8]]], reading: Reading) -> Geometry:
    """From the arrays of an .npz, by their names in lower case. Only those that are needed are loaded."""
    if len(members) == 1:
        return PointCloud(**_attributes(_view(next(iter(members.values()))()), reading.column_names))
    arrays = {key: _view(members[found[0]]()) for key, names in _KEYS.items() if (found := find(members, names))}
    if "points" in arrays:
        arrays = _attributes(arrays.pop("points"), []) | arrays
    elif find(members, ["x y z"]):
        columns = {name: _view(members[name]()) for name in members.keys() & KNOWN_NAMES - set(_KEYS["colors"])}
        if len({column.shape for column in columns.values()}) > 1:
            raise malformed(f"the arrays {', '.join(sorted(columns))} differ in length")
        arrays = by_name(columns) | arrays
    else:
        names = ", ".join(members)[:200]
        raise InputError(f"it is not clear which of {names} holds the points: name it 'points'", "ambiguous_columns")
    if "colors" in arrays and arrays["colors"].shape[1:] == (4,):
        arrays["colors"] = arrays["colors"][:, :3]
    if "reflectance" in arrays:
        arrays["reflectance"] = arrays["reflectance"].ravel()
    if (faces := arrays.pop("faces", np.empty(0))).size:
        return Mesh(arrays["points"], faces, arrays.get("colors"), None, arrays.get("normals"))
    return PointCloud(arrays["points"], arrays.get("colors"), arrays.get("normals"), arrays.get("reflectance"))


def _view(content: NDArray[np.uint8]) -> NDArray[Any]:
    """`np.load` would allocate what the header promises before it finds the file too short."""
    stream, npy = io.BytesIO(content[: 1 << 16].data), np.lib.format
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise malformed(f"the NumPy header cannot be read: {str(error)[:200]}") from None
    if dtype.hasobject or not (dtype.names or dtype.kind in "iuf") or min((*shape, dtype.itemsize - 1)) < 0:
        raise unsupported(f"it holds an array of {dtype}, not of numbers")
    if math.prod(shape) == 0:
        return np.empty((0, 3), dtype)
    check_held(math.prod(shape) * dtype.itemsize, len(content) - stream.tell(), "bytes of numbers")
    return np.ndarray(shape, dtype, content, stream.tell(), order="F" if fortran_order else "C")


def _attributes(array: NDArray[Any], names: list[str]) -> Attributes:
    """`names` are those that the user gave for the columns, if any."""
    if array.dtype.names:
        check_points(array.size)
        return by_name(fields(array.reshape(-1)))
    if array.ndim == 3:  # An organised scan, or a batch of one.
        array = array[0] if len(array) == 1 else array.reshape(-1, array.shape[2])
    if array.ndim != 2:
        raise malformed(f"its array has the shape {array.shape}, not a row for each point")
    if len(names) == len(array) != array.shape[1] if names else 3 <= len(array) <= 11 < array.shape[1]:
        array = array.T
    check_points(len(array))
    if names:
        check_width(names, array.shape[1])
        return by_name(dict(zip(names, array.T, strict=True)))
    return by_position(array)
