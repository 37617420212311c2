"""`compare --mode equ`, for lossless runs. As in mmetric, the verdict is in the lines, and not in the exit status."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gauge3d.geometry.base import Geometry
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.ordering import least_first, ranks, sortable
from gauge3d_cli.mm.base import Work, as_settings
from gauge3d_cli.mm.frame import Frame, Image
from gauge3d_cli.mm.writing import append_row

_COLUMNS = {"model": "Model", "texture": "Map"}


class Equ(Work):
    def run(self, frame: Frame) -> Iterator[str]:
        step = self.step
        a, b = frame.model(step.inputModelA), frame.model(step.inputModelB)
        yield "Compare models for equality"
        yield from as_settings({"Epsilon": step.epsilon})
        textures = list(_compare_images(frame.images(a, step.inputMapA), frame.images(b, step.inputMapB)))
        shapes = list(self._compare_shapes(a.geometry, b.geometry))
        yield from textures + shapes
        inputs = self.inputs()
        row: dict[str, object] = {
            f"{new}{side}": inputs[f"p_input{old}{side}"] for side in "AB" for new, old in _COLUMNS.items()
        }
        row |= {"frame": frame.number} | self.values("epsilon", "earlyReturn", "unoriented")
        differences = sum("not" in line for line in textures)
        append_row(step.outputCsv, row | {"meshEquality": "not" not in shapes[0], "textureDiffs": differences})

    def _compare_shapes(self, a: Geometry, b: Geometry) -> Iterator[str]:
        counts = [len(each.faces) if isinstance(each, Mesh) else 0 for each in (a, b)]
        if counts[0] != counts[1]:
            yield f"meshes are not equal, number of triangles are different {counts[0]} vs {counts[1]}"
        elif not (isinstance(a, Mesh) and isinstance(b, Mesh)):
            yield _compare_points(a, b, self.step.epsilon)
        elif len(lacking := _faces_lacking(a, b, self.step.unoriented)) == 0:
            yield "meshes are equal"
        elif self.step.earlyReturn:
            yield "meshes are not equal, early return."
            yield f"triangle number {lacking.min()} from A has no equivalent in B"
        else:
            yield f"meshes are not equal, {len(lacking)} different triangles"


def _compare_images(ours: Sequence[Image], theirs: Sequence[Image]) -> Iterator[str]:
    if len(ours) + len(theirs) == 1:
        yield f"texture maps are not equal: map{'B' if ours else 'A'} is null"
    elif len(ours) != len(theirs):
        yield f"texture maps are not equal: A has {len(ours)} and B has {len(theirs)}"
    else:
        for a, b in zip(ours, theirs, strict=True):
            if a.shape != b.shape:
                yield "texture maps are not equal: dimensions are not equal"
            elif np.array_equal(a, b):
                yield "texture maps are equal"
            else:
                yield f"texture maps are not equal: {(a != b).any(axis=2).sum()}pixel differences"


def _compare_points(a: Geometry, b: Geometry, epsilon: float) -> str:
    if len(a) != len(b):
        return "model vertices are not equals"
    ours, theirs = (each.points[np.lexsort(each.points.T[::-1])] for each in (a, b))
    count = (np.linalg.norm(ours - theirs, axis=1) >= epsilon if epsilon else ours != theirs).sum()
    if count == 0:
        return "model vertices are equals"
    return "model vertices are not equals" + (f", found {count} differences" if epsilon else "")


def _faces_lacking(a: Mesh, b: Mesh, unoriented: bool) -> NDArray[np.int64]:
    """The faces of A that have no twin of their own in B, by every attribute that both meshes have."""
    pairs = [(a.texture.uvs, b.texture.uvs)] if a.texture and b.texture else []
    for name in "points", "colors", "normals":
        if getattr(a, name) is not None and getattr(b, name) is not None:
            pairs.append((getattr(a, name)[a.faces], getattr(b, name)[b.faces]))
    columns = [column for pair in pairs for column in np.concatenate(pair, dtype=np.float32).transpose(2, 0, 1)]
    corners = ranks(*(sortable(column.reshape(-1)) for column in columns)).reshape(-1, 3)
    corners = np.sort(corners, axis=1) if unoriented else corners.reshape(-1)[least_first(corners)]
    ours, theirs = np.split(ranks(*corners.T), 2)
    order = np.argsort(ours, kind="stable")
    earlier_twins = np.arange(len(order)) - np.searchsorted(ours[order], ours[order])
    return np.asarray(order[earlier_twins >= np.bincount(theirs, minlength=ours.max() + 1)[ours[order]]])
