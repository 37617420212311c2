"""Where a glTF's default scene puts each primitive: nodes, instances, morph weights and skins."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.gltf.container import Container, Item, extension
from gauge3d.formats.limits import malformed

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6  # The modes between the first two are lines.
INSTANCING, VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"

Matrices = NDArray[np.float64]  # (..., 4, 4)


@dataclass
class Placed:
    """A primitive in one node."""

    primitive: Item
    weights: list[float]  # of its morph targets
    matrix: Matrices = field(default_factory=lambda: np.eye(4))
    instances: dict[str, int] = field(default_factory=dict)  # accessors, by attribute
    joints: Matrices | None = None  # from its bind pose to the scene, for each joint of its skin

    @property
    def mode(self) -> int:
        return int(self.primitive.get("mode", TRIANGLES))

    def copies(self, gltf: Container) -> int:
        return max(map(gltf.count, self.instances.values()), default=1)

    def vertices(self, gltf: Container) -> int:
        return self.copies(gltf) * gltf.count(self.primitive["attributes"]["POSITION"])

    def triangles(self, gltf: Container) -> int:
        corners = gltf.count(self.primitive.get("indices", self.primitive["attributes"]["POSITION"]))
        return self.copies(gltf) * {TRIANGLES: corners // 3, STRIP: corners - 2, FAN: corners - 2}.get(self.mode, 0)

    def matrices(self, gltf: Container) -> Matrices:
        """(copies, 4, 4). A skinned primitive is placed by its joints, and not by its node."""
        given = {name.lower(): gltf.numbers(number) for name, number in self.instances.items()}
        own = np.broadcast_to(_composed(given, self.copies(gltf)), (self.copies(gltf), 4, 4))
        return own if self.joints is not None else self.matrix @ own


def placed_primitives(gltf: Container) -> Iterator[Placed]:
    """Those that have positions. A file without scenes is a library of meshes, and each is taken once."""
    nodes: list[tuple[Item, Matrices]] = [({"mesh": n}, np.eye(4)) for n in range(len(gltf.document.get("meshes", ())))]
    world: dict[int, Matrices] = {}
    if gltf.document.get("scenes"):
        roots = gltf.item("scenes", gltf.document.get("scene", 0)).get("nodes", [])
        nodes = [(gltf.item("nodes", number), matrix) for number, matrix in _walk(gltf, roots, visible_only=True)]
    for node, matrix in nodes:
        if "mesh" not in node:
            continue
        mesh, joints = gltf.item("meshes", node["mesh"]), None
        if "skin" in node:
            world = world or dict(_walk(gltf, _all_roots(gltf), visible_only=False))
            joints = _joints(gltf, gltf.item("skins", node["skin"]), world)
        weights, instances = list(node.get("weights") or mesh.get("weights", ())), extension(node, INSTANCING)
        for primitive in mesh["primitives"]:
            if "POSITION" in primitive["attributes"]:
                skin = joints if "JOINTS_0" in primitive["attributes"] else None
                yield Placed(primitive, weights, matrix, instances.get("attributes", {}), skin)


def _walk(gltf: Container, roots: list[int], visible_only: bool) -> Iterator[tuple[int, Matrices]]:
    pending, seen = [(number, np.eye(4)) for number in reversed(roots)], set()
    while pending:
        number, parent = pending.pop()
        if number in seen:
            raise malformed(f"the glTF node {number} has two parents")
        seen.add(number)
        node = gltf.item("nodes", number)
        if extension(node, VISIBILITY).get("visible", True) or not visible_only:
            own = np.array(node["matrix"], np.float64).reshape(4, 4).T if "matrix" in node else _composed(node, 1)[0]
            yield number, (matrix := parent @ own)
            pending += [(child, matrix) for child in reversed(node.get("children", []))]


def _all_roots(gltf: Container) -> list[int]:
    nodes = gltf.document["nodes"]
    return sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])})


def _composed(parts: dict[str, Any], count: int) -> Matrices:
    """(count, 4, 4) from a translation, a rotation and a scale, or from an array of each."""
    matrices = np.tile(np.eye(4), (count, 1, 1))
    if "rotation" in parts:
        from scipy.spatial.transform import Rotation

        matrices[:, :3, :3] = Rotation.from_quat(np.array(parts["rotation"], np.float64)).as_matrix()
    matrices[:, :3, :3] *= np.reshape(parts.get("scale", [1, 1, 1]), (-1, 1, 3))
    matrices[:, :3, 3] = parts.get("translation", 0)
    return matrices


def _joints(gltf: Container, skin: Item, world: dict[int, Matrices]) -> Matrices:
    posed = np.array([world[number] for number in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return posed
    binds = gltf.array(skin["inverseBindMatrices"])[: len(posed)].reshape(len(posed), 4, 4)
    return np.asarray(posed @ binds.transpose(0, 2, 1))
