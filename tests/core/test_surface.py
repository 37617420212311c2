import igl
import numpy as np
import pytest

import gauge3d
from distortions import noisy, renumbered, subdivided
from gauge3d import InputError, Mesh, PointCloud
from gauge3d.compute import get_device
from gauge3d.geometry.mesh import Texture
from gauge3d.geometry.sample import sample_mesh
from gauge3d.metrics.subject import Subject
from gauge3d.surface.closest import closest_points
from gauge3d.surface.curvature import principal_curvatures
from gauge3d.surface.grid import GRID
from gauge3d.surface.ordering import ranks
from gauge3d.surface.topology import connect
from gauge3d.surface.weld import weld

CPU = get_device("cpu")
SQUARE = [(0.0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], [(0, 1, 2), (0, 2, 3)]


def sheet(position, rows, columns):
    """A mesh of `position(u, v)` over the unit square. Rounding lets the seams of closed ones weld."""
    u, v = np.indices((rows + 1, columns + 1)).reshape(2, -1)
    corner = np.flatnonzero((u < rows) & (v < columns))[:, None]
    faces = corner + np.array([0, columns + 1, columns + 2, 0, columns + 2, 1])
    return Mesh(np.column_stack(position(u / rows, v / columns)).round(12), faces.reshape(-1, 3))


def curvatures(mesh, radius):
    welded = weld(CPU, mesh)
    return welded.points, principal_curvatures(CPU, welded, connect(CPU, welded), radius)


def samples(mesh):
    return Subject(mesh, CPU).cloud


def test_curvature_of_a_sphere():
    mesh = Mesh(*igl.icosahedron())
    for _ in range(7):
        mesh = subdivided(mesh)
    _, found = curvatures(Mesh(2 * mesh.points / np.linalg.norm(mesh.points, axis=1)[:, None], mesh.faces), 0.2)
    np.testing.assert_allclose([found.least, found.most], 1 / 2, rtol=0.02)


def test_curvature_of_a_cylinder():
    mesh = sheet(lambda u, v: (np.cos(2 * np.pi * u) / 4, np.sin(2 * np.pi * u) / 4, v), 400, 100)
    points, found = curvatures(mesh, 0.04)
    inner = np.abs(points[:, 2] - 0.5) < 0.45
    np.testing.assert_allclose(found.most[inner], 4, rtol=0.02)
    np.testing.assert_allclose(found.least[inner], 0, atol=1e-6)
    np.testing.assert_allclose(np.abs(found.least_directions[inner, 2]), 1, atol=1e-6)


def test_curvature_of_a_torus():
    def torus(u, v):
        ring = 1 + 0.3 * np.cos(2 * np.pi * v)
        return ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), 0.3 * np.sin(2 * np.pi * v)

    points, found = curvatures(sheet(torus, 1000, 300), 0.045)
    ring = np.hypot(points[:, 0], points[:, 1])
    np.testing.assert_allclose(found.most, 1 / 0.3, rtol=0.02)
    np.testing.assert_allclose(found.least, np.abs(ring - 1) / 0.3 / ring, atol=0.04)
    along_ring = np.cross(points, (0, 0, 1)) / ring[:, None]
    assert np.abs((found.least_directions * along_ring).sum(axis=1)).min() > 0.999


@pytest.mark.parametrize("spread", [0.001, 0.1, 30])
def test_closest_points_are_libigls(spread):
    mesh, rng = weld(CPU, noisy(sample_mesh(3000), 0.01)), np.random.default_rng(0)
    queries = mesh.points[::2] + rng.normal(0, spread, mesh.points[::2].shape)
    faces, weights = closest_points(CPU, queries, mesh)
    found = np.einsum("ij,ijk->ik", weights, mesh.points[mesh.faces[faces]])
    np.testing.assert_allclose(found, igl.point_mesh_squared_distance(queries, mesh.points, mesh.faces)[2], atol=1e-9)


def test_welding_leaves_the_same_mesh_however_it_was_stored():
    mesh = sample_mesh(500)
    soup = mesh.points[mesh.faces].reshape(-1, 3)
    extra = np.array([(0, 1, 2), (5, 5, 6), len(soup) + np.arange(3)])  # Repeated, collapsed and collinear.
    unused = [(0, 0, 0), (0.1, 0.1, 0.1), (0.2, 0.2, 0.2), (90, 90, 90)]
    messy = Mesh(np.vstack([soup, unused]), np.vstack([np.arange(len(soup)).reshape(-1, 3), extra]))
    clean, cleaned = weld(CPU, mesh), weld(CPU, renumbered(messy))
    np.testing.assert_array_equal(cleaned.points, clean.points)
    np.testing.assert_array_equal(cleaned.faces, clean.faces)


def test_a_closed_surface_is_sampled_without_gaps_or_doubles():
    points, faces = igl.icosahedron()
    cloud = samples(Mesh(points, faces))
    normals = np.cross(*(points[faces[:, k]] - points[faces[:, 0]] for k in (1, 2)))
    step = np.ptp(points, axis=0).max() / GRID
    assert len(cloud) == pytest.approx(np.abs(normals).max(axis=1).sum() / 2 / step**2, rel=2e-3)
    assert igl.point_mesh_squared_distance(cloud.points[::97].copy(), points, faces)[0].max() < 1e-13  # float32
    assert len(samples(Mesh(*SQUARE))) == GRID**2


def test_samples_take_their_colours_from_the_texture_or_the_vertices():
    points, faces = map(np.array, SQUARE)
    by_vertex = samples(Mesh(points, faces, (255 * points).astype(np.uint8)))
    np.testing.assert_array_equal(by_vertex.colors, np.floor(255 * by_vertex.points + 0.5))

    image = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (9, 9, 9)]], np.uint8).repeat(8, 0).repeat(8, 1)
    textured = samples(Mesh(points, faces, texture=Texture(points[faces][..., :2] + 3, [image], np.zeros(2, int))))
    for x, y, color in ((0.25, 0.75, (255, 0, 0)), (0.75, 0.75, (0, 255, 0)), (0.25, 0.25, (0, 0, 255))):
        assert (textured.colors[(np.abs(textured.points[:, :2] - (x, y)) < 0.2).all(axis=1)] == color).all()


def test_point_metrics_measure_between_the_surfaces():
    points, faces = map(np.array, SQUARE)
    result = gauge3d.score(Mesh(points, faces), Mesh(points + np.array([0, 0, 0.01]), [(0, 1, 3), (3, 2, 1)]))
    assert list(result.details) == ["tpdmvs", "d1", "d2"]
    assert (result.details["d1"]["peak"], result.details["d1"]["peak_source"]) == (2**0.5, "box diagonal")
    assert [result.scores[key] for key in ("d1_mse", "d2_mse", "tpdmvs")] == pytest.approx([1e-4, 1e-4, 0])


def test_a_renumbered_mesh_has_no_error_in_any_point_metric():
    mesh = sample_mesh(300)
    scores = gauge3d.score(mesh, renumbered(mesh), ["d1", "d2", "color", "msissm"]).scores
    assert (scores["d1_mse"], scores["d2_mse"], scores["yuv_psnr"], scores["msissm"]) == (0, 0, np.inf, 1)


def test_a_real_textured_mesh_loses_quality_with_its_texture(data):
    mesh = gauge3d.read(data / "meshes/baseball/textured.obj")
    coarse = Texture(mesh.texture.uvs, [image & 0xE0 for image in mesh.texture.images], mesh.texture.image_of)
    scorer = gauge3d.Scorer(mesh, gauge3d.Options(["d1", "color", "pcqm"]))
    same, worse = (scorer.score(other).scores for other in (mesh, Mesh(mesh.points, mesh.faces, texture=coarse)))
    assert (same["y_psnr"], same["pcqm"], worse["d1_mse"]) == (np.inf, 0, 0)
    assert 20 < worse["y_psnr"] < 30
    assert worse["pcqm"] > 1e-3


def test_a_cloud_is_scored_against_a_mesh_by_the_point_metrics_alone():
    mesh = sample_mesh(3000)
    result = gauge3d.score(mesh, PointCloud(mesh.points))
    assert result.skipped == dict.fromkeys(["tpdmvs", "ibsm"], "distorted has no faces") | {
        "color": "distorted has no colors"
    }
    assert result.details["d2"]["distorted_to_reference"]["d2_psnr"] > 80


@pytest.mark.parametrize("points", [np.zeros((3, 3)), np.arange(9.0).reshape(3, 3)])
def test_a_mesh_with_no_area_is_refused_by_name(points):
    with pytest.raises(InputError, match=r"^reference: the mesh has no face with any area"):
        gauge3d.score(Mesh(points, [(0, 1, 2)]), sample_mesh(300))


@pytest.mark.parametrize("most", [1, 3, 50, 2**62])
def test_ranks_are_the_places_of_the_distinct_rows(most):
    rows = np.random.default_rng(0).integers(0, most, (3000, 4))[np.arange(4000) % 3000]
    np.testing.assert_array_equal(ranks(*rows.T), np.unique(rows, axis=0, return_inverse=True)[1].ravel())
