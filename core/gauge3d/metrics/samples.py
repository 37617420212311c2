"""Small pairs on which any metric can run, built from its `needs`. Between them they reach every kernel."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh, Texture
from gauge3d.geometry.sample import sample_cloud, sample_mesh, sample_splats
from gauge3d.geometry.splats import Splats
from gauge3d.metrics import METRICS, by_module


def sample_runs(module: str, dtype: type = np.float32) -> Iterator[tuple[list[str], Geometry, Geometry]]:
    """A module's metrics, in a group for each kind of geometry, each with a reference and a decode for it."""
    for kind, make in (set(), sample_clouds), ({"faces"}, sample_meshes), ({"splats"}, sample_scenes):
        metrics = [name for name in by_module(METRICS)[module] if {"faces", "splats"} & {*METRICS[name].needs} == kind]
        if metrics:
            reference, distorted = make(
                {need for name in metrics for need in METRICS[name].needs + METRICS[name].uses}, dtype
            )
            yield metrics, reference, distorted


def sample_clouds(needs: Collection[str], dtype: type) -> tuple[PointCloud, PointCloud]:
    """An object with flat and curved parts, and a coarser copy."""
    sample = sample_cloud(1500)
    assert sample.colors is not None
    points: NDArray[Any] = sample.points.astype(dtype)
    # Far points, too many to be strays, shrink the object in its box until its points are as dense as a real scan's.
    points[-40:] += 190
    points[1:20] = points[20] + 1e-6 * np.arange(19)[:, None]  # These share a cell of the index.

    def cloud(points: NDArray[Any], colors: NDArray[Any]) -> PointCloud:
        outwards = points - points.mean(axis=0)
        normals = outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
        attributes: dict[str, Any] = {"colors": colors, "normals": normals, "reflectance": colors[:, 0]}
        return PointCloud(points, **{need: attributes[need] for need in needs})

    return cloud(points, sample.colors), cloud(points[::2] + 0.25, sample.colors[::2] & 0xF0)


def sample_meshes(needs: Collection[str], dtype: type) -> tuple[Mesh, Mesh]:
    """An object and a coarser copy, in a box so large that they give few samples."""
    far = np.concatenate([np.eye(3) + 40 - step for step in range(8)])  # Too many triangles to be strays.

    def mesh(vertices: int) -> Mesh:
        sample = sample_mesh(vertices)
        assert sample.colors is not None
        points: NDArray[Any] = np.vstack([sample.points, far]).astype(dtype)
        colors = np.vstack([sample.colors, sample.colors[: len(far)]]) if "colors" in needs else None
        faces = np.vstack([sample.faces, len(sample) + np.arange(len(far)).reshape(-1, 3)])
        image = sample.colors[:64].reshape(8, 8, 3)  # It is on every other face.
        texture = Texture(
            points[faces][..., :2].astype(np.float32), [image], np.arange(len(faces), dtype=np.int32) % 2 - 1
        )
        return Mesh(points, faces, colors, None if colors is None else texture)

    return mesh(4000), mesh(900)


def sample_scenes(needs: Collection[str], dtype: type, count: int = 600, height: int = 48) -> tuple[Splats, Splats]:
    """A scene with two cameras of its own, whose views are so many pixels high, and a thinner and coarser copy."""
    scene, lens = sample_splats(count), f"{height} {height} {height * 3 // 2} {height} {height * 0.75} {height / 2}"
    lines = [f"0 1 0 0 -3 1 0 0 0 {lens} front", f"1 1 1.5 0 0 1 0 1 0 {lens} side"]
    arrays: list[Any] = [scene.points.astype(dtype), scene.scales, scene.rotations, scene.opacities, scene.harmonics]
    return Splats(*arrays, camera_lines=lines), Splats(*(array[::2].round(2) for array in arrays))
