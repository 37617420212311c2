"""The splat renderer and the comparison of images, against plain versions and against OpenSplat's images."""

import numpy as np
import pytest
from PIL import Image

import gauge3d
from core import splat_oracle as oracle
from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.render import splats
from gauge3d.render.camera_files import header_cameras
from gauge3d.render.cameras import Pinhole, Pose
from gauge3d.render.scores import color_errors, image_psnr
from gauge3d.render.similarity import compare_images
from gauge3d.render.splats import blending

CPU = get_device("cpu")
CAMERA = Pinhole(
    Pose.facing(np.array([0.3, -0.2, -2]), np.array([0.6, 0, 0.8]), (0.2, -1, 0)), 75, 43, (50, 60), (35, 23)
)


def draw(scene, camera=CAMERA, device=CPU):
    return splats.draw_splats(device, splats.splat_model(device, scene), camera)


def random_scene(seed, degree=3, size=-2.0, spread=0.7, count=400):
    """It surrounds the camera, so that some splats are behind it, beside it or very near."""
    rng = np.random.default_rng(seed)
    points, scales = rng.normal((1, 0, 0), 1.2, (count, 3)), rng.normal(size, spread, (count, 3))
    points[1:40:2] = points[:40:2]  # Their depths tie.
    harmonics = rng.normal(0, 0.5, (count, (degree + 1) ** 2, 3))
    return gauge3d.Splats(points, scales, rng.normal(size=(count, 4)), rng.normal(0, 4, count), harmonics)


SCENES = {
    **{f"degree {degree}": random_scene(degree, degree) for degree in range(4)},
    "specks": random_scene(4, size=-6),
    "needles": random_scene(5, size=-4, spread=3),
    "opaque": random_scene(6, size=-0.5),
}


@pytest.mark.parametrize("name", SCENES)
def test_images_match_a_plain_renderer(name):
    expected = oracle.render(SCENES[name], CAMERA)
    errors = np.abs(draw(SCENES[name]).astype(int) - expected)
    assert expected.any(axis=2).mean() > 0.1
    assert errors.max() <= 1
    assert errors.mean() < 0.005


@pytest.mark.parametrize("name", ["degree 3", "needles", "opaque"])
def test_threads_layers_and_the_shape_of_the_work_change_no_pixel(name, monkeypatch):
    camera = CAMERA.resized(301, 170)
    expected = draw(SCENES[name], camera, CpuDevice(1))
    assert np.array_equal(draw(SCENES[name], camera, CpuDevice(5)), expected)
    monkeypatch.setattr(splats, "_MOST_LISTED", 50)
    assert np.array_equal(draw(SCENES[name], camera), expected)
    monkeypatch.setattr(blending, "part_for", lambda device: blending.Part(1, 4))
    assert np.array_equal(draw(SCENES[name], camera), expected)


def test_huge_splats_are_listed_only_until_they_cover_the_view(monkeypatch):
    lengths, list_by_tile = [], splats.list_by_tile

    def counting(*arguments):
        lengths.append(len((lists := list_by_tile(*arguments))[1]))
        return lists

    monkeypatch.setattr(splats, "list_by_tile", counting)
    monkeypatch.setattr(splats, "_MOST_LISTED", 3000)
    assert draw(random_scene(0, 0, size=8, count=50_000)).any()
    assert len(lengths) == 1
    assert lengths[0] <= 3000


def test_extreme_values_harm_no_other_splat():
    scene = SCENES["degree 0"]
    points = [(1e38, 0, 1e38), (1, 0, 0), (1, 0, 0), CAMERA.pose.position, (0, 3e38, 5)]
    scales, opacities = [[0] * 3, [3e38] * 3, [0] * 3, [0] * 3, [-np.inf] * 3], [-9, -np.inf, -3e38, np.inf, np.inf]
    extreme = points, scales, np.zeros((5, 4)), opacities, np.full((5, 1, 3), 3e38)
    own = scene.points, scene.scales, scene.rotations, scene.opacities, scene.harmonics
    both = gauge3d.Splats(*map(np.concatenate, zip(own, extreme, strict=True)))
    assert both.dropped == 0
    assert np.array_equal(draw(both), draw(scene))


def test_images_are_within_60_db_of_opensplats(data):
    scene = gauge3d.read(data / "splats/playbot.ply")
    for camera in header_cameras(scene.camera_lines):
        theirs = np.asarray(Image.open(data / "splats" / camera.name).convert("RGB"), float)
        assert image_psnr(np.mean((draw(scene, camera) - theirs) ** 2)) > 60


@pytest.mark.parametrize(("height", "width", "noise"), [(16, 16, 80), (43, 75, 10), (64, 70, 1), (97, 30, 255)])
def test_ssim_and_errors_match_plain_versions(height, width, noise):
    rng = np.random.default_rng(width)
    a = draw(SCENES["opaque"], CAMERA.resized(width, height))
    a[: height // 3] = 255
    b = (a + rng.integers(-noise, noise + 1, a.shape)).clip(0, 255).astype(np.uint8)
    b[20:70, :20] = a[20:70, :20]
    found, errors = compare_images(CPU, a, b), a.astype(float) - b
    assert found.ssim == pytest.approx(oracle.ssim_map(*map(oracle.with_mpegs_border, (a, b))).mean(), abs=2e-6)
    means = color_errors(found.products, height * width)
    expected = np.mean(np.dstack([errors, errors @ oracle.YUV.T]) ** 2, axis=(0, 1))
    assert [means[name] for name in ("r", "g", "b", "y", "cb", "cr")] == pytest.approx(expected)
    assert compare_images(CpuDevice(3), a, b) == found
    assert compare_images(CPU, a, a) == ([0] * 6, 1)
