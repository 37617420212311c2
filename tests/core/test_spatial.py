from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gauge3d.compute import get_device, lanes
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.kernel import Kernel
from gauge3d.compute.math.vec3 import row
from gauge3d.spatial import crowding
from gauge3d.spatial.forest import in_float32
from gauge3d.spatial.index import build_index, distinct_runs, sort_points
from gauge3d.spatial.nearest import find_nearest
from gauge3d.spatial.neighborhoods import IndexedPoints
from gauge3d.spatial.ties import Rough, Tolerance, find_ties

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, (n, 3)),
    "grid": lambda rng, n: rng.integers(0, 6, (n, 3)).astype(float),
    "line": lambda rng, n: rng.normal(size=(n, 1)) * (1.0, 0, 0),
    "one place": lambda rng, n: np.full((n, 3), 7.0),
    "outliers": lambda rng, n: rng.normal(size=(n, 3)) * np.where(rng.random((n, 1)) < 0.05, 1e30, 1),
    "clumps": lambda rng, n: rng.normal(size=(40, 3))[rng.integers(0, 40, n)] + rng.normal(0, 1e-6, (n, 3)),
    "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, 1.0], (n, 3)),
}
clouds = st.builds(
    lambda shape, count, seed: SHAPES[shape](np.random.default_rng(seed), count),
    st.sampled_from(list(SHAPES)),
    st.integers(1, 700) | st.sampled_from([8, 128, 129, 2048, 2049]),  # These fill a level of the tree, or begin one.
    st.integers(0, 1000),
)


def ordered(points):
    return sort_points(get_device("cpu"), points, points.min(axis=0), np.ptp(points, axis=0).max())


@given(clouds)
def test_the_order_is_the_same_for_any_shuffle_and_keeps_equal_points_together(points):
    result = ordered(points)
    np.testing.assert_array_equal(result.points, points[result.order])
    np.testing.assert_array_equal(result.points, ordered(np.random.default_rng(0).permutation(points)).points)
    assert len(distinct_runs(get_device("cpu"), result.points)) - 1 == len(np.unique(points + 0.0, axis=0))


@given(clouds, st.booleans())
def test_cells_of_few_points_and_of_many_are_put_in_one_order(points, narrow):
    def order():
        return sort_points(get_device("cpu"), points, points.min(axis=0), np.ptp(points), narrow).order

    def never_few(kernel, count, *arguments):
        return arguments[-1].fill(True) if kernel is crowding._sort_few else launch(kernel, count, *arguments)

    expected, launch = order(), get_device("cpu").launch
    with patch.object(get_device("cpu"), "launch", never_few):
        np.testing.assert_array_equal(order(), expected)


@given(clouds, clouds)
def test_ties_are_those_of_a_brute_force_search(queries, points):
    device, target = get_device("cpu"), ordered(points)
    ties = find_ties(device, queries, build_index(device, target.points, target.keys, target.grid))
    for query, distances in enumerate(cdist(queries, target.points, "sqeuclidean")):
        expected = np.flatnonzero(distances == distances.min())[:30]
        assert ties.members[: ties.counts[query], query].tolist() == expected.tolist()


def list_nearest(packet, forest, queries, near, lists):
    query, nearest = lanes.minimum(lanes.ids(packet), len(queries) - 1), lanes.local(150, np.int64)
    find_nearest(forest, 0, row(queries, query), near, lists.shape[1], None, nearest)
    for rank in range(lists.shape[1]):
        lists[query, rank] = nearest[rank]


LIST_NEAREST = Kernel(list_nearest, 64)


@given(clouds, clouds, st.integers(1, 32) | st.integers(33, 150), st.floats(0, 1, exclude_max=True))
def test_the_k_nearest_are_those_of_a_brute_force_search_from_any_start(queries, points, k, start):
    device, target, queries = get_device("cpu"), ordered(points.clip(-1e9, 1e9)), queries[:100].clip(-1e9, 1e9)
    forest, lists = (
        build_index(device, target.points, target.keys, target.grid).forest,
        np.empty((len(queries), k), int),
    )
    device.launch(LIST_NEAREST, device.packets(len(queries)), forest, queries, int(start * len(points)), lists)
    expected = cdist(queries, target.points, "sqeuclidean").astype(np.float32).argsort(kind="stable")[:, :k]
    np.testing.assert_array_equal(lists[:, : len(points)], expected)


@pytest.mark.parametrize("bits", [3, 40, 63])
def test_the_cpu_sort_is_stable_at_any_key_width(bits):
    keys = np.tile(np.random.default_rng(bits).integers(0, 2**bits - 1, 150_001), 3)
    result, order = CpuDevice(threads=5).sort(keys.copy())
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(result, np.sort(keys))


KEYS = {
    "even": lambda rng, n, top: rng.integers(0, top, n),
    "few values": lambda rng, n, top: rng.choice(rng.integers(0, top, 5), n),
    "every scale": lambda rng, n, top: rng.integers(0, top, n) >> rng.integers(0, 63, n),
    "one outlier": lambda rng, n, top: np.append(rng.integers(0, 1000, n - 1), top),
    "falling": lambda rng, n, top: np.sort(rng.integers(0, top, n))[::-1].copy(),
}


@given(
    st.sampled_from(list(KEYS)), st.integers(1, 70) | st.integers(71, 30_000), st.integers(1, 62), st.integers(0, 99)
)
def test_the_cpu_sort_is_stable_however_the_keys_are_spread(spread, count, bits, seed):
    keys = KEYS[spread](np.random.default_rng(seed), count, 1 << bits)
    result, order = get_device("cpu").sort(keys.copy())
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(result, keys[order])


def listed(ties):
    return np.where(np.arange(30)[:, None] < ties.counts, ties.members, -1).tolist(), ties.exact.tolist()


@given(clouds, clouds, st.sampled_from([1e-25, 1e-4, 1 / 3, 1e6]), st.sampled_from([0.0, 1e-8]))
def test_a_walk_in_float32_that_skips_surplus_duplicates_finds_the_same_ties(queries, points, scale, tolerance):
    queries, points = ((each.clip(-1e9, 1e9) * scale).astype(np.float32) for each in (queries, points))
    device, target, tolerance = get_device("cpu"), ordered(points.astype(float)), Tolerance(tolerance, tolerance)
    whole, capped = (build_index(device, target.points, target.keys, target.grid, most=most) for most in (0, 30))
    rough = Rough(queries, in_float32(device, capped.forest))
    found = find_ties(device, queries.astype(float), capped, tolerance, rough=rough)
    assert listed(found) == listed(find_ties(device, queries.astype(float), whole, tolerance))


def test_a_search_among_duplicates_has_only_a_few_leaves_to_visit():
    indexed = IndexedPoints(get_device("cpu"), ordered(np.eye(3).repeat(8000, axis=0)))
    forest = indexed.index(30).forest
    assert np.isfinite(forest.boxes[0, (forest.first_leaf - 1) // 16 :, 0]).sum() == 3 * 4
    assert (indexed.neighbors(40) == np.arange(24_000)[:, None] // 8000 * 8000 + np.arange(40)).all()
