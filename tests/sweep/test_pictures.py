import io

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image

import gauge3d
from gauge3d import Mesh, Options, PointCloud, Scorer
from gauge3d.geometry.mesh import Texture
from gauge3d.geometry.sample import sample_cloud
from gauge3d.pictures import options_for
from gauge3d.pictures.error_map import ErrorMapper
from gauge3d.pictures.render import camera_for, render

SQUARE, HALVES = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float), np.array([[0, 1, 2], [0, 2, 3]])
RED, GREEN, BLUE = 255 * np.eye(3, dtype=np.uint8)


def hue_at(image, down, across):
    pixel = image[int(down * image.shape[0]), int(across * image.shape[1])]
    assert np.count_nonzero(pixel) == 1
    return "rgb"[pixel.argmax()]


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_surface_hides_the_farther_without_holes(order):
    grid = np.mgrid[0:1:40j, 0:1:40j, 0:1:1j].reshape(3, -1).T
    layers = [(0, RED), (0.05, BLUE)][::order]
    points, corners = (np.concatenate([flat + np.array([0, 0, z]) for z, _ in layers]) for flat in (grid, SQUARE))
    colors = np.array([color for _, color in layers])
    cloud = PointCloud(points, colors.repeat(len(grid), axis=0))
    for shape in cloud, Mesh(corners, np.concatenate([HALVES, HALVES + 4]), colors.repeat(4, axis=0)):
        middle = render(shape, camera_for(shape.points))[200:400, 200:400]
        assert not middle[..., :2].any()
        assert middle[..., 2].all()


def test_a_texture_is_upright():
    picture = np.array([[RED, GREEN], [BLUE, BLUE]])
    texture = Texture(SQUARE[HALVES][..., :2].astype(np.float32), [picture], np.zeros(2, np.int32))
    image = render(Mesh(SQUARE, HALVES, texture=texture), camera_for(SQUARE))
    assert [hue_at(image, *place) for place in [(0.25, 0.25), (0.25, 0.75), (0.75, 0.25)]] == ["r", "g", "b"]


def test_odd_shapes_are_drawn():
    point, camera = PointCloud([[1.0, 2, 3]]), camera_for(SQUARE)
    assert render(point, camera_for(point.points)).min() < 255
    for far in PointCloud(SQUARE + 1e6), Mesh(SQUARE + 1e6, HALVES), Mesh(SQUARE, [[0, 0, 1]]):
        assert render(far, camera).min() == 255


@pytest.mark.parametrize("kind", ["d1", "color"])
def test_the_map_lights_up_where_the_damage_is(tmp_path, kind):
    cloud = sample_cloud(20_000)
    hurt = cloud.points[:, 1] > np.percentile(cloud.points[:, 1], 80)
    decode = PointCloud(cloud.points[~hurt], cloud.colors[~hurt])
    files = ErrorMapper(Scorer(cloud, options_for(kind, Options()), "cpu"), cloud, kind).draw(decode)
    (tmp_path / "map.ply").write_bytes(files["ply"])
    heat = gauge3d.read(tmp_path / "map.ply")
    cold = (heat.colors == colormaps["viridis"](0, bytes=True)[:3]).all(axis=1)
    low = heat.points[:, 1] <= np.percentile(cloud.points[:, 1], 75)
    assert cold[low].all()
    assert cold[~low].mean() < 0.5
    width, height = Image.open(io.BytesIO(files["png"])).size
    assert width > 2 * height
