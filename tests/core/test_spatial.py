import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gauge3d.compute import get_device
from gauge3d.compute.cpu import CpuDevice
from gauge3d.spatial.index import build_index, distinct_runs, sort_points
from gauge3d.spatial.ties import find_ties

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, (n, 3)),
    "grid": lambda rng, n: rng.integers(0, 6, (n, 3)).astype(float),
    "line": lambda rng, n: rng.normal(size=(n, 1)) * (1.0, 0, 0),
    "one place": lambda rng, n: np.full((n, 3), 7.0),
    "outliers": lambda rng, n: rng.normal(size=(n, 3)) * np.where(rng.random((n, 1)) < 0.05, 1e30, 1),
    "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, 1.0], (n, 3)),
}
clouds = st.builds(
    lambda shape, count, seed: SHAPES[shape](np.random.default_rng(seed), count),
    st.sampled_from(list(SHAPES)),
    st.integers(1, 700),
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


@given(clouds, clouds)
def test_ties_are_those_of_a_brute_force_search(queries, points):
    device, target = get_device("cpu"), ordered(points)
    ties = find_ties(device, queries, build_index(device, target.points, target.keys, target.grid))
    for query, distances in enumerate(cdist(queries, target.points, "sqeuclidean")):
        expected = np.flatnonzero(distances == distances.min())[:30]
        assert ties.members[: ties.counts[query], query].tolist() == expected.tolist()


@pytest.mark.parametrize("bits", [3, 40, 63])
def test_the_cpu_sort_is_stable_at_any_key_width(bits):
    keys = np.tile(np.random.default_rng(bits).integers(0, 2**bits - 1, 150_001), 3)
    result, order = CpuDevice(threads=5).sort(keys.copy())
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(result, np.sort(keys))
