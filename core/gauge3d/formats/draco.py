"""Draco clouds and meshes, through DracoPy."""

from typing import Any

import DracoPy
import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import MAX_FACES, check_limit, check_points, malformed, truncated, unsupported
from gauge3d.formats.named_textures import blank_texture
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh

_HEADER, _HAS_METADATA, _EDGEBREAKER = 11, 0x8000, 1
_FLOAT32, _FLOAT64 = 9, 10  # Draco's numbers for these types. Lower ones are integers.
_EXACT_IN_FLOAT32 = 1 << 24


class _Cursor:
    def __init__(self, content: memoryview, position: int) -> None:
        self._content, self._position = content, position

    def take(self, size: int) -> memoryview:
        self._position += size
        if self._position > len(self._content):
            raise malformed("the Draco data is damaged or incomplete (it ends before its counts)")
        return self._content[self._position - size : self._position]

    def whole(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def varying(self) -> int:
        """A number in groups of seven bits, lowest first."""
        value = 0
        for shift in range(0, 35, 7):
            byte = self.whole(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value

    def skip_metadata(self) -> None:
        """One tree of named entries."""
        pending = 1
        while True:
            for _ in range(self.varying()):
                self.take(self.whole(1))
                self.take(self.varying())
            pending += self.varying() - 1
            if pending == 0:
                return
            self.take(self.whole(1))


def _check_counts(content: memoryview) -> None:
    """The decoder takes memory for the declared points and faces before it finds whether they are there."""
    if len(content) < _HEADER + 4:
        raise truncated("the Draco header is incomplete")
    cursor = _Cursor(content, 5)
    version, is_mesh, method, flags = tuple(cursor.take(2)), cursor.whole(1), cursor.whole(1), cursor.whole(2)
    if version >= (1, 3) and flags & _HAS_METADATA:
        for _ in range(cursor.varying()):
            cursor.varying()
            cursor.skip_metadata()
        cursor.skip_metadata()
    if not is_mesh:
        points, faces = cursor.whole(), 0
    elif method == _EDGEBREAKER:
        count = cursor.varying if version >= (2, 0) else cursor.whole
        cursor.take(1)
        if version < (2, 2):
            count()
        points, faces = count(), count()
    else:
        count = cursor.varying if version >= (2, 2) else cursor.whole
        faces, points = count(), count()
    check_points(points)
    check_limit(faces, MAX_FACES, "triangles")


def decode(content: NDArray[np.uint8]) -> Any:
    _check_counts(content.data)
    try:
        return DracoPy.decode(content.tobytes())
    except (DracoPy.FileTypeException, TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise malformed(f"the Draco data is damaged or incomplete ({error})") from None


def values_of(attribute: dict[str, Any]) -> NDArray[Any]:
    """An attribute's values, as integers if it holds integers. DracoPy gives most types as float32."""
    values: NDArray[Any] = attribute["data"]
    if values.dtype != np.float32 or attribute["data_type"] == _FLOAT32:
        return values
    if attribute["data_type"] == _FLOAT64 or np.abs(values).max(initial=0) >= _EXACT_IN_FLOAT32:
        raise unsupported(
            "its values have more digits than the Draco library gives, which is those of float32: "
            "convert it to PLY with draco_decoder"
        )
    return values.astype(np.int32)


def parse(file: File) -> Geometry:
    decoded = decode(file.content)
    found = {attribute["attribute_type"]: attribute for attribute in reversed(decoded.attributes)}
    chosen = (found.get(DracoPy.AttributeType[name]) for name in ("POSITION", "COLOR", "NORMAL"))
    points, colors, normals = (attribute and values_of(attribute) for attribute in chosen)
    if points is None:
        raise malformed("the Draco data has no positions")
    check_points(len(points))
    colors = None if colors is None else colors[:, :3]
    faces = getattr(decoded, "faces", ())
    if len(faces) == 0:
        return PointCloud(points, colors, normals)
    uvs = found.get(DracoPy.AttributeType.TEX_COORD, {}).get("data") if file.bare else None
    texture = None if uvs is None or uvs.shape != (len(points), 2) else blank_texture(uvs[np.asarray(faces)])
    return Mesh(points, faces, colors, texture, normals)
