"""Put a mesh's faces in an order that depends on their corners alone, as mmetric's `reindex --sort oriented` does.

Float32 rounding hangs on which corner comes first, and a tie in depth on which face does.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import get_device
from gauge3d.geometry.mesh import Mesh


def ordered(mesh: Mesh) -> Mesh:
    """Each face begins at its least corner and keeps its winding. Faces are sorted, and exact repeats are dropped."""
    texture, corners = mesh.texture, _corner_numbers(mesh)
    turned = least_first(corners)
    a, b, c = corners.reshape(-1)[turned].T
    count, images = int(corners.max()) + 1, len(texture.images) + 1 if texture else 1
    numbers = ranks(a * count + b, c * images + (texture.image_of + 1 if texture else 0))
    kept = np.empty(numbers.max() + 1, np.int64)
    kept[numbers] = np.arange(len(numbers))
    turned = turned.take(kept, axis=0)
    if texture:
        uvs = texture.uvs.reshape(-1, 2).take(turned, axis=0)
        tints = None if texture.tints is None else texture.tints.reshape(-1, 3).take(turned, axis=0)
        texture = replace(texture, uvs=uvs, image_of=texture.image_of[kept], tints=tints)
    return mesh.changed(faces=mesh.faces.reshape(-1)[turned], texture=texture)


def _corner_numbers(mesh: Mesh) -> NDArray[np.int64]:
    """(faces, 3): the rank of each corner by position, texture coordinates and colour. Equal corners share one."""
    vertices, uvs = (
        mesh.faces.reshape(-1),
        mesh.texture.uvs.astype(np.float32, order="C").reshape(-1, 2) if mesh.texture else None,
    )
    owners, item_of = np.arange(len(mesh)), vertices.astype(np.int64)
    if uvs is not None:  # Each vertex stands for all its corners, but for the few on seams that differ from the last.
        pairs, of_vertices = uvs.view(np.int64).reshape(-1), np.zeros(len(mesh), np.int64)
        of_vertices[item_of] = pairs
        odd = np.flatnonzero(pairs != of_vertices[item_of])
        owners, item_of[odd] = np.concatenate([owners, vertices[odd]]), len(mesh) + np.arange(len(odd))
        uvs = np.concatenate([of_vertices, pairs[odd]]).view(np.float32).reshape(-1, 2)
    columns = [sortable(axis)[owners] for axis in mesh.points.T]
    columns += [] if uvs is None else [sortable(axis) for axis in uvs.T]
    columns += [] if mesh.colors is None else [(mesh.colors @ np.array([1 << 16, 1 << 8, 1]))[owners]]
    return ranks(*columns)[item_of].reshape(-1, 3)


def least_first(corners: NDArray[np.int64]) -> NDArray[np.int64]:
    """(faces, 3): the places, in the flattened array, of each face's corners from its least one on."""
    a, b, c = corners.T
    # If two corners are equal, the face begins where both come in a row.
    first = np.where((a <= b) & (a < c), 0, np.where(b <= c, 1, 2))
    turns = np.array([(0, 1, 2), (1, 2, 0), (2, 0, 1)]).take(first, axis=0)
    return np.asarray(turns + np.arange(0, corners.size, 3)[:, None])


def ranks(*columns: NDArray[Any]) -> NDArray[np.int64]:
    """Numbers from 0 that sort as the rows of these whole numbers do, which are not negative. Equal rows share one."""
    cpu = get_device("cpu")
    firsts, order = cpu.sort(columns[0].astype(np.int64))
    differs = np.append(False, firsts[1:] != firsts[:-1])
    for column in columns[1:]:  # Only the rows that are equal so far need the next column.
        tied = np.flatnonzero(~(differs & np.append(differs[1:], True)))
        runs, values = np.cumsum(differs[tied]), column[order[tied]]
        moved = cpu.sort(values.astype(np.int64))[1]
        moved = moved[cpu.sort(runs[moved])[1]]
        order[tied], values = order[tied[moved]], values[moved]
        differs[tied[1:]] |= values[1:] != values[:-1]
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(differs)
    return numbers


def sortable(values: NDArray[Any]) -> NDArray[np.int64]:
    """Whole numbers, not negative, that sort as these floats do."""
    if values.dtype != np.float32:
        return np.unique(values, return_inverse=True)[1]
    bits = (values + np.float32(0)).view(np.int32).astype(np.int64)  # -0 becomes 0.
    return np.asarray((bits ^ (bits >> 31 & 0x7FFFFFFF)) + (1 << 31))
