"""A glTF's JSON document, and the arrays and images that it points to."""

import base64
import json
import struct
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import MAX_FACES, check_held, check_limit, malformed, unsupported

Item = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def extension(item: Item, name: str) -> Item:
    return dict(item.get("extensions", {}).get(name, {}))


class Container:
    """A GLB or a `.gltf`. Its methods raise Python's own errors where the document breaks the specification."""

    def __init__(self, file: File) -> None:
        content, self._is_glb = file.content, file.head(4) == b"glTF"
        text, self._binary = content, content[:0]
        if self._is_glb:
            check_held(20, len(content), "bytes")
            version, length, json_length = struct.unpack_from("<4xIII", content.data)
            _check_version(version)
            check_held(max(length, 20 + json_length), len(content), "bytes")
            text, self._binary = content[20 : 20 + json_length], content[28 + json_length : length]
        self.document: Item = json.loads(text.tobytes().rstrip(b"\0"))
        _check_version(self.document.get("asset", {}).get("version", 2))
        self._side_files = file.side_files
        self._buffers: dict[int, NDArray[np.uint8]] = {}
        self._images: dict[int, bytes] = {}

    def item(self, kind: str, number: int) -> Item:
        if not 0 <= number < len(self.document.get(kind, ())):
            raise malformed(f"the glTF document names {kind}[{number}], which it does not have")
        return dict(self.document[kind][number])

    def count(self, accessor: int) -> int:
        return int(self.item("accessors", accessor)["count"])

    def view(self, number: int) -> NDArray[np.uint8]:
        view = self.item("bufferViews", number)
        content, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        if not 0 <= start <= start + view["byteLength"] <= len(content):
            raise malformed(f"the glTF buffer view {number} lies outside its buffer")
        return content[start : start + view["byteLength"]]

    def array(self, number: int) -> NDArray[Any]:
        """An accessor's (count, width) values as they are stored."""
        accessor = self.item("accessors", number)
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        check_limit(shape[0], 3 * MAX_FACES, "values in an accessor")
        zeros = np.broadcast_to(np.zeros(1, dtype), shape)
        values = self._strided(accessor, shape, dtype) if "bufferView" in accessor else zeros
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._strided(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = values.copy()
            values[rows] = self._strided(sparse["values"], (sparse["count"], shape[1]), dtype)
        return values

    def numbers(self, number: int, stored: NDArray[Any] | None = None, normalized: bool = False) -> NDArray[Any]:
        """What an accessor's values stand for. `stored` are the values, if they come from Draco."""
        accessor, values = self.item("accessors", number), self.array(number) if stored is None else stored
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        if "f" not in (values.dtype.kind, dtype.kind) and (normalized or accessor.get("normalized")):
            values = np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def image(self, number: int) -> bytes:
        """Copied once, however many materials share it."""
        if number not in self._images:
            image = self.item("images", number)
            uri = image.get("uri")
            self._images[number] = self.view(image["bufferView"]).tobytes() if uri is None else self._fetch(uri)
        return self._images[number]

    def _buffer(self, number: int) -> NDArray[np.uint8]:
        if number not in self._buffers:
            buffer = self.item("buffers", number)
            self._buffers[number] = self._binary
            if "uri" in buffer:
                self._buffers[number] = np.frombuffer(self._fetch(buffer["uri"]), np.uint8)
                check_held(buffer["byteLength"], len(self._buffers[number]), f"bytes in {buffer['uri'][:40]!r}")
        return self._buffers[number]

    def _strided(self, source: Item, shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
        row = shape[1] * dtype.itemsize
        stride = max(self.item("bufferViews", source["bufferView"]).get("byteStride", 0), row)
        view, start = self.view(source["bufferView"]), source.get("byteOffset", 0)
        if not 0 <= start <= len(view) - stride * (shape[0] - 1) - row:
            raise malformed("a glTF accessor lies outside its buffer view")
        return np.ndarray(shape, dtype, view, start, (stride, dtype.itemsize))

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if self._is_glb:
            raise unsupported(f"{uri[:200]!r} is outside the GLB, which must hold all its parts")
        return self._side_files.read(unquote(uri))[1]


def _check_version(version: object) -> None:
    if str(version).partition(".")[0] != "2":
        raise unsupported(f"this is glTF {str(version)[:20]}; only version 2 is read")
