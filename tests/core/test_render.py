"""The rasteriser against a plain one, and the colours that it shares with the sampler."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from gauge3d import InputError, Mesh
from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.geometry.colors import linear_from_srgb, srgb_from_linear
from gauge3d.geometry.mesh import CLAMP, MIRROR, REPEAT, Texture
from gauge3d.geometry.sample import sample_mesh
from gauge3d.render import tiles
from gauge3d.render.cameras import Camera, Pose, cameras_around
from gauge3d.render.raster import compare, draw
from gauge3d.render.scores import color_errors
from gauge3d.render.tiles import model_of
from gauge3d.surface.painted import Surface

CPU = get_device("cpu")
CAMERA = Camera(Pose(np.zeros(3), np.eye(3)), 211, 150, 100, (0, 0))
MODES = {REPEAT: "grid-wrap", CLAMP: "nearest", MIRROR: "reflect"}


def soup(seed, wraps, tinted):
    """Triangles of all sizes that cross each other and the frame: some with one of two images, some with colours."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 2, (90, 1, 3)) + rng.normal(size=(90, 3, 3)) * rng.choice([0.01, 0.1, 0.7], (90, 1, 1))
    images = [rng.integers(0, 256, (*size, 3), np.uint8) for size in ((5, 7), (9, 4))]
    uvs, tints = rng.uniform(-1.5, 2.5, (90, 3, 2)), rng.uniform(0, 1, (90, 3, 3)) if tinted else None
    texture = Texture(uvs, images, np.arange(90) % 3 - 1, np.array([wraps, wraps[::-1]]), tints)
    return Mesh(corners.reshape(-1, 3), np.arange(270).reshape(-1, 3), rng.integers(0, 256, (270, 3)), texture)


def plainly_drawn(mesh, camera, culling):
    centres = np.stack(
        [*np.indices((camera.height, camera.width))[::-1] + 0.5, np.ones((camera.height, camera.width))], 2
    )
    colors, depths, texture = np.zeros(centres.shape), np.full(centres.shape[:2], np.inf), mesh.texture
    for face, corners in enumerate(camera.project(mesh.points)[mesh.faces]):
        flat = np.column_stack([corners[:, :2], np.ones(3)])
        weights = centres @ np.linalg.inv(flat)
        shows = (weights >= 0).all(axis=2) & (weights @ corners[:, 2] < depths)
        shows &= not culling or np.linalg.det(flat) < 0
        weights, image = weights[shows], texture.image_of[face]
        depths[shows], color = weights @ corners[:, 2], weights @ mesh.colors[mesh.faces[face]]
        if image >= 0:
            (u, v), pixels = (weights @ texture.uvs[face]).T, texture.images[image][::-1].astype(float)
            across, up = (MODES[wrap] for wrap in texture.wraps[image])
            columns = np.array(
                [map_coordinates(row, [u * len(row) - 0.5], order=1, mode=across) for row in np.eye(pixels.shape[1])]
            )
            rows = np.array(
                [map_coordinates(row, [v * len(row) - 0.5], order=1, mode=up) for row in np.eye(len(pixels))]
            )
            color = np.einsum("yp,xp,yxc->pc", rows, columns, pixels)
            if texture.tints is not None:
                color = 255 * srgb_from_linear(linear_from_srgb(color / 255) * (weights @ texture.tints[face]))
        colors[shows] = color
    return colors, depths


@pytest.mark.parametrize(
    ("wraps", "tinted", "culling"),
    [((REPEAT, REPEAT), False, False), ((CLAMP, MIRROR), False, True), ((REPEAT, CLAMP), True, False)],
)
def test_it_draws_what_a_plain_rasteriser_does(wraps, tinted, culling):
    mesh = soup(sum(wraps), wraps, tinted)
    view, (colors, depths) = (
        draw(CPU, model_of(Surface(CPU, mesh)), CAMERA, culling),
        plainly_drawn(mesh, CAMERA, culling),
    )
    assert 0.3 < np.isfinite(depths).mean() < 1
    np.testing.assert_allclose(view.depths, depths, atol=1e-2)
    np.testing.assert_allclose(view.colors, colors, atol=0.65)


def test_a_comparison_is_that_of_the_views_whatever_the_threads_and_batches(monkeypatch):
    meshes = sample_mesh(900), sample_mesh(300, seed=1)
    models, cameras = [model_of(Surface(CPU, mesh)) for mesh in meshes], cameras_around(meshes[0].box(), 150, 19)
    found = compare(CPU, *models, cameras, True)
    (colors, depths), (others, other_depths) = (
        map(np.array, zip(*(draw(CPU, model, camera, True) for camera in cameras), strict=True)) for model in models
    )
    both, errors = np.isfinite(depths + other_depths), colors.astype(float) - others
    assert (found.matched, found.unmatched) == (both.sum(), (np.isfinite(depths) != np.isfinite(other_depths)).sum())
    assert found.depth == pytest.approx(np.square((depths[both] - other_depths[both]) / 150, dtype=float).sum())
    means = color_errors(found.products, found.matched)
    assert means["g"] == np.square(errors[both][:, 1]).mean()
    assert means["cr"] == pytest.approx(np.square(errors[both] @ (0.5, -0.4542, -0.0458)).mean())

    monkeypatch.setattr(tiles, "_MOST_LISTED", 5000)
    assert [compare(CpuDevice(threads), *models, cameras, True) for threads in (1, 5)] == [found, found]


def test_a_closed_surface_shows_no_cracks():
    mesh = sample_mesh(20_000)
    model = model_of(Surface(CPU, mesh))
    for camera in cameras_around(mesh.box(), 700, 4):
        front, any_side = (draw(CPU, model, camera, culling).depths for culling in (True, False))
        np.testing.assert_allclose(front, any_side, atol=0.05)


def test_long_thin_faces_cost_their_length_and_not_their_box():
    points = np.array([(0, 0, 0), (20, 20, 0), (20, 20.01, 0)])
    model = model_of(Surface(CPU, Mesh(points, [(0, 1, 2)])))
    assert len(tiles.set_scene(CPU, model, [Camera(CAMERA.pose, 2048, 2048, 100, (0, 0))], False).listed) < 4 * 64


def test_faces_that_would_take_hours_to_draw_are_refused():
    rng = np.random.default_rng(0)
    mesh = Mesh(rng.uniform(0, 20, (3000, 3)), rng.integers(0, 3000, (20_000, 3)))
    with pytest.raises(InputError, match="too large to draw"):
        draw(CPU, model_of(Surface(CPU, mesh)), Camera(CAMERA.pose, 2048, 2048, 100, (0, 0)))
