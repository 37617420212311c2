import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import gauge3d
from distortions import cleaned, noisy, on_floor, on_one_edge, quantised, renumbered, simplified, smoothed, subdivided
from gauge3d import Mesh, Options, Scorer
from gauge3d.compute import get_device
from gauge3d.geometry.sample import sample_mesh
from gauge3d.options import OPTIONS
from gauge3d.surface.saliency import ms
from gauge3d.surface.saliency.basis import make_basis, unit_range
from gauge3d.surface.saliency.ms import mesh_saliency
from gauge3d.surface.saliency.mslce import curvature_entropy
from gauge3d.surface.topology import connect
from gauge3d.surface.weld import weld

BOTH = ["tpdm", "tpdmvs"]
MESHES = [
    "armadillo.obj",
    "armadillo_simplified.obj",
    "bimba_deformed.obj",
    "bimba_original.off",
    "fandisk.obj",
    "rocker-arm.obj",
    "stanford-bunny.obj",
    "vase-lion.off",
]
LADDERS = {noisy: (2e-4, 1e-3, 3e-3), smoothed: (2, 10, 30), quantised: (12, 10, 8, 7), simplified: (0.7, 0.3, 0.1)}


def scores(reference, distorted, **options):
    return list(gauge3d.score(reference, distorted, BOTH, **options).scores.values())


def saliency(mesh, methods):
    return Scorer(mesh, Options(["tpdmvs"], saliency=methods)).local_errors(mesh, "saliency").values


def basis_of(mesh, **limit):
    device = get_device("cpu")
    welded = weld(device, mesh, mesh.box())
    return make_basis(device, welded, connect(device, welded), **limit)


def in_units(mesh, factor):
    return Mesh((mesh.points * factor).astype(np.float32), mesh.faces)


@pytest.mark.parametrize("name", [*MESHES, "generated"])
def test_scores_rise_from_0_with_each_kind_of_damage_in_any_units(request, name):
    generated = name == "generated"
    given = sample_mesh(20_000) if generated else gauge3d.read(request.getfixturevalue("data") / "meshes" / name)
    scorer, mesh = Scorer(given, Options(BOTH)), cleaned(given)
    assert scorer.score(renumbered(given)).scores == {"tpdm": 0, "tpdmvs": 0}
    for damage, levels in LADDERS.items():
        found = [[0, 0], *(list(scorer.score(damage(mesh, level)).scores.values()) for level in levels)]
        assert (np.diff(found, axis=0) > 0).all(), (damage.__name__, found)
    decode = noisy(mesh, 1e-3)
    for factor in (25.4, 1e-3):
        assert scores(in_units(given, factor), in_units(decode, factor)) == pytest.approx(
            scores(given, decode), rel=0.01
        )


def on_grid(mesh, bits, shift):
    step = mesh.longest_side / (2**bits - 1)
    origin = mesh.low - step * shift
    return Mesh((np.rint((mesh.points - origin) / step) * step + origin).astype(np.float32), mesh.faces)


def with_slivers(mesh):
    """Some faces are split at a point just inside one of their sides."""
    chosen, middles = mesh.faces[::500], len(mesh) + np.arange(len(mesh.faces[::500]))
    thirds = [np.column_stack([chosen[:, side], chosen[:, (side + 1) % 3], middles]) for side in range(3)]
    points = np.vstack([mesh.points, (0.5, 0.4999, 0.0001) @ mesh.points[chosen]])
    return Mesh(points, np.vstack([np.delete(mesh.faces, np.s_[::500], axis=0), *thirds]))


@pytest.mark.parametrize("name", ["cases/soup.obj", "meshes/bimba_original.off", "meshes/vase-lion.off", "generated"])
def test_scores_fall_strictly_from_9_to_16_bits_on_any_grid(request, name):
    generated = name == "generated"
    mesh = with_slivers(sample_mesh(8000)) if generated else gauge3d.read(request.getfixturevalue("data") / name)
    scorer = Scorer(mesh, Options(BOTH))
    for shift in 0, *np.random.default_rng(0).random((2, 3)):
        found = [list(scorer.score(on_grid(mesh, bits, shift)).scores.values()) for bits in range(9, 17)]
        assert (np.diff(found, axis=0) < 0).all(), found


def test_one_spike_is_not_taken_for_a_fluke():
    mesh = sample_mesh(20_000)
    fine = on_grid(mesh, 16, 0)
    spiked = Mesh(fine.points + 0.1 * (np.arange(len(mesh)) == len(mesh) // 2)[:, None], mesh.faces)
    assert scores(mesh, spiked)[1] > 10 * scores(mesh, fine)[1]


@pytest.mark.parametrize("methods", ["ms", "mssp", "mslce", "ms,mslce"])
def test_units_do_not_matter_on_a_mesh_that_is_simplified_for_saliency(methods):
    mesh = sample_mesh(70_000)
    pair = mesh, noisy(mesh, 5e-4)
    scaled = scores(*(in_units(each, 25.4) for each in pair), saliency=methods)
    assert scaled == pytest.approx(scores(*pair, saliency=methods), rel=0.01)


def test_noise_costs_more_on_smooth_areas_than_on_rough_ones():
    mesh = sample_mesh(40_000)
    on_rough, on_smooth = (scores(mesh, noisy(mesh, 5e-4, side * mesh.points[:, 0] > 0.5)) for side in (1, -1))
    assert all(smooth > 1.2 * rough for smooth, rough in zip(on_smooth, on_rough, strict=True))


def test_a_tilted_plane_meshed_another_way_has_no_distortion():
    def plane(count):
        flat = sample_mesh(count)
        upper = flat.faces[(flat.points[flat.faces, 2] > 0.15).all(axis=1)]
        points = Rotation.from_rotvec((0.3, 0.5, 0.7)).apply(flat.points * (1, 1, 0))
        return Mesh(points.astype(np.float32), upper)

    assert scores(plane(9000), plane(5000)) == [0, 0]


def test_faces_that_turn_the_wrong_way_are_not_distortion():
    mesh = sample_mesh(3000)
    flipped = np.where(np.random.default_rng(0).random((len(mesh.faces), 1)) < 0.3, mesh.faces[:, ::-1], mesh.faces)
    assert scores(mesh, Mesh(mesh.points, flipped)) == [0, 0]
    assert scores(mesh, Mesh(mesh.points, mesh.faces[:, ::-1])) == pytest.approx([0, 0], abs=1e-12)


@given(st.integers(0, 10_000), st.integers(1, 60), st.sampled_from([3, 1000]))
def test_any_soup_of_triangles_gives_a_finite_score(seed, count, grid):
    rng = np.random.default_rng(seed)

    def soup():
        points = np.vstack([np.eye(3) * (grid - 1), rng.integers(0, grid, (20, 3))])
        return Mesh(points, np.vstack([(0, 1, 2), rng.integers(0, 23, (count, 3))]))

    reference = soup()
    assert all(
        0 <= score <= 1 for score in scores(reference, soup(), saliency=OPTIONS["saliency"].choices, any_frame=True)
    )
    assert scores(reference, renumbered(reference)) == [0, 0]


def test_the_scores_pool_the_maps_as_the_paper_says():
    mesh = sample_mesh(5000)
    decode, scorer = noisy(mesh, 1e-3), Scorer(mesh, Options(BOTH))
    local, weights = (scorer.local_errors(decode, kind).values for kind in ("tpdm", "saliency"))
    areas, result = basis_of(mesh).areas, scorer.score(decode)
    assert result.scores["tpdm"] == pytest.approx(np.average(local**2.5, weights=areas) ** 0.4)
    assert result.scores["tpdmvs"] == pytest.approx(np.mean(weights * local**4) ** 0.25)
    details = result.details["tpdmvs"]
    assert details["area_weighted"] == pytest.approx(np.average(weights * local**4, weights=areas) ** 0.25)
    assert details["saliency"] == ["ms", "mslce"]
    standardised = [
        (values - values.mean()) / values.std() for values in (saliency(mesh, each) for each in ("ms", "mslce"))
    ]
    np.testing.assert_allclose(weights, unit_range(np.maximum(*standardised)), atol=1e-12)


def test_ms_matches_a_plain_version():
    basis = basis_of(noisy(sample_mesh(2500), 2e-3))
    squared, neighbors = (
        cdist(basis.points, basis.points, "sqeuclidean"),
        np.split(basis.graph.neighbors, basis.graph.starts[1:-1]),
    )

    def blur(width):
        weights = np.exp(-squared / (2 * width**2)) * (squared < 4 * width**2)
        return weights @ basis.curvature / weights.sum(axis=1)

    expected = 0
    for width in 0.003 * np.arange(2, 7):
        level = unit_range(np.abs(blur(width) - blur(2 * width)))
        peaks = sorted(value for value, ring in zip(level, neighbors, strict=True) if value > level[ring].max())
        expected += level * (1 - np.mean(peaks[:-1])) ** 2
    np.testing.assert_allclose(mesh_saliency(get_device("cpu"), basis), expected, atol=1e-9)


def test_mslce_matches_a_plain_version():
    basis = basis_of(noisy(sample_mesh(2500), 2e-3))
    starts, neighbors, lengths = basis.graph
    distances, bins = dijkstra(csr_array((lengths, neighbors, starts))), (255 * unit_range(basis.curvature)).astype(int)
    expected = np.zeros(len(bins))
    for radius in np.sqrt(0.02 * basis.areas.sum() / np.pi) / 2 ** np.arange(5):
        for vertex, near in enumerate(distances <= radius):
            shares = np.bincount(bins[near], basis.areas[near]) / basis.areas[near].sum()
            expected[vertex] -= shares[shares > 0] @ np.log2(shares[shares > 0])
    np.testing.assert_allclose(curvature_entropy(get_device("cpu"), basis), expected, atol=1e-9)


def test_mssp_and_mslce_agree_on_the_rocker_arm(data):
    rocker = subdivided(gauge3d.read(data / "meshes/rocker-arm.obj"))
    assert np.corrcoef(saliency(rocker, "mssp"), saliency(rocker, "mslce"))[0, 1] >= 0.5


@pytest.mark.parametrize("method", [mesh_saliency, curvature_entropy])
def test_a_third_of_a_fine_meshs_vertices_give_nearly_its_whole_saliency(data, method):
    mesh = subdivided(gauge3d.read(data / "meshes/rocker-arm.obj"))
    whole, coarse = basis_of(mesh), basis_of(mesh, most=len(mesh) // 3)
    assert coarse.areas.sum() == pytest.approx(whole.areas.sum())
    maps = [method(get_device("cpu"), basis)[basis.owners] for basis in (whole, coarse)]
    assert np.corrcoef(maps)[0, 1] > 0.85


def test_merging_the_crowded_vertices_of_a_scan_on_a_floor_hardly_changes_its_saliency(data, monkeypatch):
    basis = basis_of(on_floor(gauge3d.read(data / "meshes/armadillo.obj"), 5))
    merged = mesh_saliency(get_device("cpu"), basis)
    monkeypatch.setattr(ms, "_CROWD", np.inf)
    assert 0.98 < np.corrcoef(merged, mesh_saliency(get_device("cpu"), basis))[0, 1] < 1 - 1e-9


def test_noise_on_an_object_on_a_floor_still_counts():
    mesh = on_floor(sample_mesh(8000), 10)
    slight, strong = (scores(mesh, noisy(mesh, strength)) for strength in (2e-5, 2e-4))
    assert 0 < slight[0] < strong[0]
    assert 0 < slight[1] < strong[1]


@pytest.mark.parametrize(
    ("mesh", "cause"), [(on_floor(sample_mesh(5000), 300), "large floor"), (on_one_edge(3000), "3,000 faces meet")]
)
def test_a_crowded_mesh_is_refused_by_name_and_skipped_by_default(mesh, cause):
    with pytest.raises(gauge3d.InputError, match=cause) as caught:
        scores(mesh, mesh)
    assert caught.value.code == "too_crowded"
    result = gauge3d.score(mesh, mesh, grid_size=16)
    assert cause in result.skipped["tpdmvs"]
    assert result.scores["d1_mse"] == 0
