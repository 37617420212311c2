"""The vertices and triangles of one glTF primitive, in their place in the scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.gltf.container import Container, extension
from gauge3d.formats.gltf.materials import BaseColor, base_color
from gauge3d.formats.gltf.scene import FAN, STRIP, TRIANGLES, Matrices, Placed
from gauge3d.formats.limits import check_points, malformed

DRACO = "KHR_draco_mesh_compression"


@dataclass
class Part:
    points: NDArray[Any]
    faces: NDArray[Any]
    colors: NDArray[Any] | None  # as stored, but integers are scaled to 0..1
    normals: NDArray[Any] | None
    uvs: NDArray[Any] | None  # only if its material has an image
    material: int
    base: BaseColor


class _Attributes:
    """A primitive's attributes, with its morph targets at their default weights."""

    def __init__(self, gltf: Container, placed: Placed) -> None:
        self._gltf, self._placed, self._packed = gltf, placed, extension(placed.primitive, DRACO)
        self._count: int | None = None
        self.decoded: Any = None
        if self._packed:
            from gauge3d.formats.draco import decode

            self.decoded = decode(gltf.view(self._packed["bufferView"]))

    def get(self, name: str) -> Any:
        primitive, stored = self._placed.primitive, None
        if (number := primitive["attributes"].get(name)) is None:
            return None
        if name in self._packed.get("attributes", ()):
            from gauge3d.formats.draco import values_of

            stored = values_of(self.decoded.get_attribute_by_unique_id(self._packed["attributes"][name]))
        self._check_count(name, self._gltf.count(number) if stored is None else len(stored))
        values = self._gltf.numbers(number, stored, normalized=name.startswith(("COLOR", "WEIGHTS")))
        values = values[:, :3] if name == "COLOR_0" else values
        for weight, target in zip(self._placed.weights, primitive.get("targets", ()), strict=False):
            if weight and name in target:
                self._check_count(name, self._gltf.count(target[name]))
                values = values + np.float64(weight) * self._gltf.numbers(target[name])[:, : values.shape[1]]
        return values

    def _check_count(self, name: str, count: int) -> None:
        if self._count not in (None, count):
            raise malformed(f"a glTF primitive has {self._count:,} vertices, but {count:,} values of {name}")
        self._count = count


def read_part(gltf: Container, placed: Placed) -> Part:
    attributes, primitive = _Attributes(gltf, placed), placed.primitive
    points, normals, colors = map(attributes.get, ("POSITION", "NORMAL", "COLOR_0"))
    check_points(len(points) * placed.copies(gltf))
    base = base_color(gltf, primitive.get("material"))
    uvs = attributes.get(base.coordinates) if base.mapping else None
    uvs = None if uvs is None else base.transformed(uvs)
    if placed.joints is not None:
        one_by_one = (None if each is None else each[:, None] for each in (points, normals))
        points, normals = _moved(_blended(attributes, placed.joints), *one_by_one)
    if attributes.decoded is not None and placed.mode >= TRIANGLES:
        order, mode = np.ravel(getattr(attributes.decoded, "faces", np.empty(0, int))), TRIANGLES
    else:
        order = gltf.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
        mode = placed.mode
    if order.dtype.kind == "f" or not 0 <= order.min(initial=0) <= order.max(initial=0) < len(points):
        raise malformed(f"a face names a vertex that is not among its part's {len(points):,}")
    if mode < TRIANGLES and "indices" in primitive:  # Only the points that it names are drawn.
        points = points[order]
        normals, colors, uvs = (None if each is None else each[order] for each in (normals, colors, uvs))
        check_points(len(points) * placed.copies(gltf))
    part = Part(points, _triangles(order, mode), colors, normals, uvs, primitive.get("material", -1), base)
    return _copied(part, placed.matrices(gltf))


def _blended(attributes: _Attributes, joints: Matrices) -> Matrices:
    """Each vertex's matrix: the mean of its joints' matrices, by their weights."""
    total, group = np.zeros((1, 4, 4)), 0
    while (numbers := attributes.get(f"JOINTS_{group}")) is not None:
        weights = attributes.get(f"WEIGHTS_{group}")
        for joint, weight in zip(numbers.T.astype(np.int64), weights.T, strict=True):
            total = total + weight[:, None, None] * joints[np.where(weight != 0, joint, 0)]
        group += 1
    sums = total[:, 3:, 3:]
    return np.where(sums != 0, total / sums, np.eye(4))


def _moved(matrices: Matrices, points: Any, normals: Any) -> tuple[Any, Any]:
    """Points and normals under each of k matrices, end to end. They are (n, 3), or (k, n, 3) for one set each."""
    linear = matrices[:, :3, :3]
    points = (points @ linear.transpose(0, 2, 1) + matrices[:, None, :3, 3]).reshape(-1, 3)
    if normals is not None:
        normals = (normals @ np.linalg.pinv(linear)).reshape(-1, 3)
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    return points, normals


def _copied(part: Part, matrices: Matrices) -> Part:
    """One copy of a part under each matrix."""
    if len(matrices) == 1 and (matrices == np.eye(4)).all():
        return part
    points, normals = _moved(matrices, part.points, part.normals)
    mirrored = np.linalg.det(matrices[:, :3, :3])[:, None, None] < 0
    starts = len(part.points) * np.arange(len(matrices))[:, None, None]
    faces = np.where(mirrored, part.faces[:, ::-1], part.faces) + starts
    colors, uvs = (None if each is None else np.tile(each, (len(matrices), 1)) for each in (part.colors, part.uvs))
    return Part(points, faces.reshape(-1, 3), colors, normals, uvs, part.material, part.base)


def _triangles(order: NDArray[Any], mode: int) -> NDArray[Any]:
    if mode == TRIANGLES:
        return order.reshape(-1, 3)
    i = np.arange(len(order) - 2 if mode in (STRIP, FAN) else 0)
    return order[np.stack([i, i + 1 + i % 2, i + 2 - i % 2] if mode == STRIP else [i + 1, i + 2, 0 * i], axis=1)]
