"""A few far points in a reference must not set its size."""

import numpy as np
import pytest

import gauge3d
from distortions import noisy
from gauge3d import Mesh, PointCloud
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.geometry.strays import find_strays

PERCEPTUAL = ["gauge", "msissm", "pcqm"]


def with_points(cloud, points):
    return PointCloud(np.vstack([cloud.points, points]), np.vstack([cloud.colors, cloud.colors[: len(points)]]))


def with_faces(mesh, points, faces):
    return Mesh(np.vstack([mesh.points, points]), np.vstack([mesh.faces, np.array(faces) % (len(mesh) + len(points))]))


@pytest.fixture(scope="module")
def pair():
    reference = sample_cloud(20_000)
    return reference, PointCloud(np.rint(reference.points / 2) * 2, reference.colors & 0xF8)


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize(
    "strays",
    [
        [[200, 40, 40]],
        [[-1e6, 0.5, 0]],
        np.random.default_rng(0).choice([-1, 1], (12, 3)) * np.geomspace(300, 1e5, 12)[:, None],
    ],
)
def test_strays_change_no_perceptual_score_and_no_peak(pair, strays, kept):
    clean = gauge3d.score(*pair, [*PERCEPTUAL, "d1"])
    distorted = with_points(pair[1], np.array(strays) + 1) if kept else pair[1]
    result = gauge3d.score(with_points(pair[0], strays), distorted, [*PERCEPTUAL, "d1"])
    assert [result.scores[key] for key in PERCEPTUAL] == [clean.scores[key] for key in PERCEPTUAL]
    assert (result.details["d1"]["peak"], result.details["d1"]["peak_source"]) == (127, "bit depth")
    assert [note["code"] for note in result.notes] == ["stray_points"]
    assert result.details["msissm"]["strays"] == len(strays)
    if kept:
        assert result.scores["d1_psnr"] == pytest.approx(clean.scores["d1_psnr"], abs=0.01)
    else:  # D1 is MPEG's, in which a lost point counts.
        assert result.scores["d1_mse"] > clean.scores["d1_mse"]


def test_a_decodes_own_strays_are_still_damage(pair):
    reference, fog = with_points(pair[0], [[1000, 0, 0]]), np.random.default_rng(0).uniform(-2000, 2000, (2000, 3))
    assert gauge3d.score(reference, with_points(pair[0], fog), ["gauge"]).scores["gauge"] < 0.5


def test_a_second_object_a_long_tail_and_a_floor_are_not_strays():
    rng, ball, ring = np.random.default_rng(0), sample_cloud(5000), sample_mesh(2000)
    assert find_strays(with_points(ball, ball.points[:100] + 1000)) is None
    assert find_strays(PointCloud(rng.laplace(size=(50_000, 3)))) is None
    floor = 100 * np.array([[-1, -1, -0.01], [1, -1, -0.01], [1, 1, -0.01], [-1, 1, -0.01]])
    assert find_strays(with_faces(ring, floor, [[-4, -3, -2], [-4, -2, -1]])) is None
    assert find_strays(Mesh(np.vstack([ring.points, floor]), ring.faces)) is None  # No face uses them.


def test_real_references_have_no_strays(data):
    for path in *data.glob("clouds/*/reference.ply"), *data.glob("lidar/*.bin"), *data.glob("meshes/*.o[fb][fj]"):
        assert find_strays(gauge3d.read(path)) is None, path


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize(
    ("points", "face"),
    [(np.eye(3) + 500, [-3, -2, -1]), (500 * np.eye(3) + 500, [-3, -2, -1]), ([[0, 0, 500]], [0, 1, -1])],
)
def test_a_stray_triangle_or_a_spike_changes_no_score_of_a_mesh(points, face, kept):
    ring = sample_mesh(2000)
    reference = Mesh(ring.points * (1, 0.2, 0.2), ring.faces)
    distorted = noisy(reference, 0.002)
    clean = gauge3d.score(reference, distorted, ["tpdmvs", "d1"])
    distorted = with_faces(distorted, points, [face]) if kept else distorted
    result = gauge3d.score(with_faces(reference, points, [face]), distorted, ["tpdmvs", "d1"])
    assert result.scores == clean.scores
    assert [note["code"] for note in result.notes] == ["stray_points"]
