"""Searches whose queries are far from the points, as they are both ways between a reference and a collapsed decode."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.geometry.sample import sample_cloud
from gauge3d.spatial import shortlists
from gauge3d.spatial.batch_search import nearest_rows
from gauge3d.spatial.batches import SortedBatch
from gauge3d.spatial.index import index_points
from gauge3d.spatial.ties import Tolerance, find_ties
from tests_support import impatient_searches


def sphere(rng, count):
    points = rng.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def voxels(rng, count):
    points = sample_cloud(count).points.astype(float)
    return points - np.rint(points.mean(axis=0))


SHAPES = {
    "sphere": sphere,
    "voxels": voxels,
    "grid": lambda rng, count: rng.integers(-3, 4, (count, 3)).astype(float),
    "blob": lambda rng, count: rng.normal(0, 1e-3, (count, 3)),
    "speck": lambda rng, count: rng.uniform(-1e-8, 1e-8, (count, 3)),
    "shell": lambda rng, count: sphere(rng, count) * 0.01 + 0.2,
    "one place": lambda rng, count: np.zeros((count, 3)),
}
clouds = st.builds(
    lambda shape, count, seed: SHAPES[shape](np.random.default_rng(seed), count),
    st.sampled_from(list(SHAPES)),
    st.integers(1, 900),
    st.integers(0, 1000),
)


class Counting(CpuDevice):
    """Adds up a bound on the leaves that searches look at, for a packet of queries or of groups each."""

    leaves = 0

    def launch(self, kernel, count, *arguments):
        name = kernel.body.__name__
        if name == "_search":
            forest = arguments[0].trees.forest if len(arguments) == 3 else arguments[1]
            self.leaves += int(arguments[-2].sum()) * min(arguments[-1], len(forest.keys))
        elif name in ("_search_listed", "_sift"):
            self.leaves += len(next(each for each in arguments if isinstance(each, shortlists.Shortlists)).leaves)
        super().launch(kernel, count, *arguments)


DEVICE = Counting()


def tie_sets(queries, points, most=30):
    ordered = index_points(DEVICE, queries)[0].forest.points
    ties = find_ties(DEVICE, ordered, index_points(DEVICE, points)[0], Tolerance(1e-8), most)
    return np.where(np.arange(most)[:, None] < ties.counts, ties.members, -1), ties.exact


def nearest(queries, points, k=1, norm=2):
    own, other = (SortedBatch(DEVICE, each[None], [len(each)]) for each in (queries, points))
    return nearest_rows(own, other, k, norm)[0]


@given(clouds, clouds, st.sampled_from([1, 10, 30]))
def test_shortlists_give_the_ties_of_a_whole_walk(queries, points, most):
    expected = tie_sets(queries, points, most)
    with impatient_searches(), patch.object(shortlists, "_MOST_LISTED", 50):
        np.testing.assert_equal(tie_sets(queries, points, most), expected)


@given(st.lists(st.tuples(clouds, clouds), min_size=1, max_size=3), st.sampled_from([(1, 1), (1, 2), (4, 2), (150, 2)]))
def test_shortlists_give_the_neighbours_of_a_whole_walk_in_a_ragged_batch(pairs, settings):
    def batch(side):
        padded = np.stack([np.resize(each, (max(map(len, side)), 3)) for each in side])
        return SortedBatch(DEVICE, padded, [len(each) for each in side])

    own, other = map(batch, zip(*pairs, strict=True))
    expected = nearest_rows(own, other, *settings)
    with impatient_searches(), patch.object(shortlists, "_MOST_LISTED", 200):
        np.testing.assert_array_equal(nearest_rows(own, other, *settings), expected)


@pytest.mark.parametrize("search", [tie_sets, nearest])
@pytest.mark.parametrize(
    ("reference", "decode", "most"),
    [
        ("voxels", "blob", 15),
        ("voxels", "speck", 15),
        ("sphere", "shell", 15),
        # All the points' Voronoi cells meet at the centre, so a list's length grows as the cube root of their number.
        ("sphere", "blob", 10 ** (4 / 3)),
    ],
)
def test_ten_times_the_points_take_far_less_than_a_hundred_times_the_work(search, reference, decode, most):
    work = []
    for count in 8000, 80_000:
        rng, DEVICE.leaves = np.random.default_rng(0), 0
        pair = SHAPES[reference](rng, count), SHAPES[decode](rng, count)
        found = search(*pair), search(*pair[::-1])
        work.append(DEVICE.leaves)
    assert work[1] <= most * work[0]
    if search is nearest:
        for rows, (queries, points) in zip(found, (pair, pair[::-1]), strict=True):
            np.testing.assert_array_equal(rows[:50, 0], cdist(queries[:50], points, "sqeuclidean").argmin(axis=1))


@pytest.mark.parametrize("k", [1, 4])
def test_a_decode_in_one_place_keeps_only_as_many_points_as_can_be_found(k):
    batch = SortedBatch(DEVICE, np.zeros((2, 9000, 3)), [9000, 5000])
    assert batch.trees(k).rows.tolist() == [*range(k)] * 2
