"""The container of a GLB file: its JSON document, and the arrays and images that this points to."""

import base64
import json
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.limits import MAX_FACES, check_held, check_limit, malformed, unsupported

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class Container:
    """Its methods raise Python's own errors where the document does not follow the specification."""

    def __init__(self, content: NDArray[np.uint8]) -> None:
        check_held(20, len(content), "bytes")
        version, length, json_length = struct.unpack_from("<4xIII", content.data)
        if version != 2:
            raise unsupported(f"this is glTF {version}; only version 2 is read")
        check_held(max(length, 20 + json_length), len(content), "bytes")
        self.document: dict[str, Any] = json.loads(content[20 : 20 + json_length].tobytes().rstrip(b"\0"))
        self._binary = content[28 + json_length : length]
        self._images: dict[int, bytes] = {}

    def item(self, kind: str, number: int) -> dict[str, Any]:
        if not 0 <= number < len(self.document.get(kind, ())):
            raise malformed(f"the glTF document names {kind}[{number}], which it does not have")
        return dict(self.document[kind][number])

    def view(self, number: int) -> NDArray[np.uint8]:
        view = self.item("bufferViews", number)
        buffer = self.item("buffers", view["buffer"])
        content = np.frombuffer(_embedded(buffer["uri"]), np.uint8) if "uri" in buffer else self._binary
        start = view.get("byteOffset", 0)
        if not 0 <= start <= start + view["byteLength"] <= len(content):
            raise malformed(f"the glTF buffer view {number} lies outside its buffer")
        return content[start : start + view["byteLength"]]

    def array(self, number: int) -> NDArray[Any]:
        """An accessor's (count, width) values as they are stored."""
        accessor = self.item("accessors", number)
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        check_limit(shape[0], 3 * MAX_FACES, "values in an accessor")
        values = self._strided(accessor, shape, dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._strided(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = values.copy()
            values[rows] = self._strided(sparse["values"], (sparse["count"], shape[1]), dtype)
        return values

    def _strided(self, source: dict[str, Any], shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
        row = shape[1] * dtype.itemsize
        stride = max(self.item("bufferViews", source["bufferView"]).get("byteStride", 0), row)
        view, start = self.view(source["bufferView"]), source.get("byteOffset", 0)
        if not 0 <= start <= len(view) - stride * (shape[0] - 1) - row:
            raise malformed("a glTF accessor lies outside its buffer view")
        return np.ndarray(shape, dtype, view, start, (stride, dtype.itemsize))

    def image(self, number: int) -> bytes:
        """Copied once, however many materials share it."""
        if number not in self._images:
            image = self.item("images", number)
            uri = image.get("uri")
            self._images[number] = self.view(image["bufferView"]).tobytes() if uri is None else _embedded(uri)
        return self._images[number]


def _embedded(uri: str) -> bytes:
    if not uri.startswith("data:"):
        raise InputError(f"{uri[:200]!r} is outside the GLB, which must hold all its parts", "unsupported_format")
    return base64.b64decode(uri.partition(",")[2])
