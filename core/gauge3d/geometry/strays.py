"""A reference's far strays: a few points that would otherwise set its size, and with it every scale and peak."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.geometry.base import Box, Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.geometry.overlap import bulk_of_sample
from gauge3d.geometry.splats import Splats
from gauge3d.notes import Note

_GAP = 0.5  # Empty space of this share of the others' size parts strays from them.


def few_of(count: int) -> int:
    """How many of so many values may be odd ones: one in a thousand, or up to 16 of a small set."""
    return max(count // 1000, min(count // 30, 16))


@dataclass(frozen=True)
class Strays:
    """`points` lie far outside the `box` of all the others."""

    points: NDArray[Any]
    box: Box

    def note(self, name: str, kind: str) -> Note:
        subject = "1 point lies" if len(self.points) == 1 else f"{len(self.points):,} points lie"
        counted = "any score" if kind == "mesh" else "the perceptual scores; the point-to-point errors still count them"
        detail = f"{name}: {subject} far from the rest. Strays have no part in its size, nor in {counted}"
        return Note(code="stray_points", detail=detail)

    def removed_from(self, geometry: Geometry) -> Geometry:
        """The reference or a decode, without these points or its copies of them. Any other strays are damage."""
        from scipy.spatial import KDTree

        distances = _outside(geometry.points, self.box)
        far = np.flatnonzero(distances > _GAP / 2 * self.box.longest_side)
        copies = far[KDTree(self.points).query(geometry.points[far], p=np.inf)[0] < distances[far] / 4]
        if not 0 < len(copies) <= min(8 * len(self.points), len(geometry) // 2):
            return geometry
        points = geometry.points.copy()
        points[copies] = np.nan  # The constructors drop such points, with all that belongs to them.
        if isinstance(geometry, Mesh):
            return Mesh(points, geometry.faces, geometry.colors, geometry.texture, geometry.normals)
        assert isinstance(geometry, PointCloud | Splats)  # Only point metrics leave out strays, and see centres.
        return PointCloud(points, geometry.colors, geometry.normals, geometry.reflectance)


def find_strays(reference: Geometry) -> Strays | None:
    """The box of all but a few points at each side takes in whatever is near it. What is then left are strays."""
    points = reference.points
    sampled = bulk_of_sample(points)
    if _outside(np.array([reference.low, reference.high]), Box(sampled.low, sampled.high)).max() < _GAP * sampled.size:
        return None
    if isinstance(reference, Mesh):
        points = points[np.bincount(reference.faces.ravel(), minlength=len(points)) > 0]
    few = few_of(len(points))
    ranks = [few, len(points) - 1 - few]
    box = Box(*np.array([np.partition(axis, ranks)[ranks] for axis in points.T], np.float64).T)
    rest = points[((points < box.low) | (points > box.high)).any(axis=1)]
    while (near := _outside(rest, box) <= _GAP * box.longest_side).any():
        box = Box(np.minimum(box.low, rest[near].min(axis=0)), np.maximum(box.high, rest[near].max(axis=0)))
        rest = rest[~near]
    if not len(rest) or box.longest_side == 0 or (isinstance(reference, Mesh) and _has_ground(reference, box)):
        return None
    return Strays(rest, box)


def _has_ground(mesh: Mesh, box: Box) -> bool:
    """Whether a broad face reaches from the box to a far vertex, as a floor's does. A spike's is narrow."""
    corners = mesh.points[mesh.faces[(_outside(mesh.points, box) > 0)[mesh.faces].any(axis=1)]].astype(np.float64)
    margin, sides = _GAP * box.longest_side, corners - np.roll(corners, 1, axis=1)
    beside = ((corners.min(axis=1) < box.high + margin) & (corners.max(axis=1) > box.low - margin)).all(axis=1)
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    return bool((beside & (areas > 2 * box.longest_side * np.linalg.norm(sides, axis=2).max(axis=1))).any())


def _outside(points: NDArray[Any], box: Box) -> NDArray[np.float64]:
    """How far each point is beyond the box, along the axis where that is most; negative inside."""
    return np.asarray(
        np.max([np.maximum(low - own, own - high) for own, low, high in zip(points.T, *box, strict=True)], 0)
    )
