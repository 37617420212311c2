"""The calls that metrics share on a subject, against brute force."""

import gc
import weakref

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gauge3d
from gauge3d import InputError, PointCloud
from gauge3d.compute import get_device
from gauge3d.geometry.sample import sample_cloud
from gauge3d.metrics import subject
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.neighborhoods import NORMAL_NEIGHBORS

SHAPES = {
    "scattered": np.random.default_rng(0).normal(size=(403, 3)) * (9, 3, 1),
    "tied and repeated": np.random.default_rng(0).integers(0, 7, (403, 3)).astype(np.float32),
}


def subject_of(points):
    return Subject(PointCloud(points), get_device("cpu"))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 4, 33, 81, 128, 129, 403])
def test_the_nearest_are_those_of_a_brute_force_search_in_file_order(shape, k):
    points, queries = SHAPES[shape], SHAPES[shape][:99] + 0.5
    cloud = subject_of(points)
    for centres, lists in (points, cloud.neighbors(k)), (queries, subject_of(queries).nearest_in(cloud, k)):
        distances = cdist(centres, points, "sqeuclidean").astype(np.float32)
        np.testing.assert_array_equal(np.take_along_axis(distances, lists, 1), np.sort(distances)[:, :k])
        assert all(len(set(row)) == k for row in lists.tolist())


def test_the_neighbours_do_not_depend_on_the_order_of_the_points():
    points, order = SHAPES["tied and repeated"], np.random.default_rng(1).permutation(403)
    first, second = (own[subject_of(own).neighbors(33)] for own in (points, points[order]))
    np.testing.assert_array_equal(first[order], second)


@pytest.mark.parametrize("k", [NORMAL_NEIGHBORS, 40])
def test_frames_are_the_principal_axes_of_the_neighbours(k):
    points = SHAPES["scattered"]
    cloud = subject_of(points)
    variances, axes = np.linalg.eigh([np.cov(points[row].T, bias=True) for row in cloud.neighbors(k)])
    np.testing.assert_allclose(cloud.frames(k).variances, variances, rtol=1e-9)
    np.testing.assert_allclose(abs(cloud.frames(k).axes @ axes), [np.eye(3)] * 403, atol=1e-8)


def test_estimated_normals_are_the_frames_first_axes():
    indexed = subject_of(SHAPES["scattered"]).indexed()
    np.testing.assert_array_equal(indexed.normals(), indexed.frames(NORMAL_NEIGHBORS).axes[:, 0].astype(np.float32))


@pytest.mark.parametrize(("k", "message"), [(0, "positive whole"), (2.5, "positive whole"), (404, "only 403 points")])
def test_an_impossible_number_of_neighbours_is_refused(k, message):
    with pytest.raises(InputError, match=message):
        subject_of(SHAPES["scattered"]).neighbors(k)


def test_a_point_too_far_to_measure_is_refused():
    with pytest.raises(InputError, match="over the limit"):
        subject_of(SHAPES["scattered"]).nearest_in(subject_of([[0, 0, 1e30]]))


def test_work_is_kept_but_not_beyond_the_other_clouds_life():
    one, other = map(subject_of, SHAPES.values())
    assert one.frames(4) is one.frames(4)
    assert one.nearest_in(other) is one.nearest_in(other)
    found = weakref.ref(one.nearest_in(other))
    del other
    gc.collect()
    assert found() is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_families_of_metrics_sort_each_cloud_once(monkeypatch, dtype):
    sorts, sort = [], subject.sort_points
    monkeypatch.setattr(subject, "sort_points", lambda *given: (sorts.append(len(given[1])), sort(*given))[1])
    cloud = sample_cloud(2000)
    gauge3d.score(cloud, PointCloud(cloud.points[:900].astype(dtype), cloud.colors[:900]), ["d1", "d2", "pcqm"])
    assert sorts == [len(cloud), 900]
