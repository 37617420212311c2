"""What the web page's viewer is given."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from gauge3d import Mesh, PointCloud
from gauge3d.geometry.mesh import Texture
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.metrics.base import LocalErrors
from gauge3d.pictures import shapes


def unpacked(content):
    start = 4 + int.from_bytes(content[:4], "little")
    header = json.loads(content[4:start])
    parts = {name: content[start + at : start + at + size] for name, (at, size) in header["parts"].items()}
    positions = np.frombuffer(parts["positions"], "<f4").reshape(-1, 3).astype(np.float64)
    return header, parts, positions * header["radius"] + header["centre"]


def test_a_cloud_far_from_the_origin_keeps_its_points_and_their_colours():
    cloud = sample_cloud(3000)
    header, parts, points = unpacked(shapes.shape_of(PointCloud(cloud.points + np.array([4e9, 0, 0]), cloud.colors)))
    rows = np.column_stack([np.rint(points - (4e9, 0, 0)), np.frombuffer(parts["colors"], np.uint8).reshape(-1, 3)])
    assert sorted(rows.tolist()) == sorted(np.column_stack([cloud.points, cloud.colors]).tolist())
    assert header["thinned"] is None
    assert 0.7 < header["spacing"] * header["radius"] < 1.3


@pytest.mark.parametrize("points", [[(1, 2, 3)], [(0, 0, 0)] * 9, [(0, 0, 0), (1e300, -1e300, 0)]])
def test_a_cloud_with_no_usual_size_has_a_shape(points):
    header, _, placed = unpacked(shapes.shape_of(PointCloud(np.array(points, float))))
    assert header["spacing"] > 0
    assert np.allclose(np.sort(placed, axis=0), np.sort(points, axis=0))


def test_a_thinned_map_says_so_and_keeps_its_worst_points(monkeypatch):
    monkeypatch.setattr(shapes, "MOST_POINTS", 1000)
    cloud = sample_cloud(20_000)
    values = np.zeros(len(cloud))
    values[[5, 700, 9000]] = 2, 7, 3
    header, parts, points = unpacked(shapes.shape_of_errors(LocalErrors(cloud, values, "distance")))
    assert header["thinned"] == f"1,000 points of {len(cloud):,}"
    assert len(np.unique(points, axis=0)) == 1000
    assert np.frombuffer(parts["values"], "<f4").sum() == 12
    assert (header["worst"]["value"], header["worst"]["place"]) == (7, cloud.points[700].tolist())


def test_a_mesh_is_drawn_image_by_image_or_as_samples_if_it_is_large(monkeypatch):
    ring = sample_mesh(300)
    images = [np.full((4, 8, 3), level, np.uint8) for level in (10, 200)]
    image_of = np.arange(len(ring.faces), dtype=np.int32) % 3 - 1
    mesh = Mesh(ring.points, ring.faces, ring.colors, Texture(np.zeros((len(image_of), 3, 2), "f4"), images, image_of))
    header, parts, points = unpacked(shapes.shape_of(mesh))
    assert [run.get("image") for run in header["runs"]] == [None, "image 0", "image 1"]
    assert np.array_equal(Image.open(io.BytesIO(parts["image 1"])), images[1])
    assert np.allclose(points[header["runs"][2]["start"] :], ring.points[ring.faces[2::3].ravel()], atol=1e-6)
    assert parts["colors"] == ring.colors[ring.faces[::3]].tobytes() + b"\xff" * 18 * len(ring.faces[::3])
    monkeypatch.setattr(shapes, "MOST_TRIANGLES", 100)
    monkeypatch.setattr(shapes, "MOST_POINTS", 500)
    header, parts, _ = unpacked(shapes.shape_of(mesh))
    assert (header["thinned"], len(parts["colors"])) == (f"500 points of {len(ring.faces):,} triangles", 1500)
