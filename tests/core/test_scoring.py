import hashlib
import json
import math
import os
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch

import gauge3d
from gauge3d import InputError, Options, PointCloud, Result, Scorer
from gauge3d.compute import get_device, malloc, threads
from gauge3d.compute.backends.cpu import sorting
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.kernel import KERNELS, Kernel
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.metrics.subject import Subject
from gauge3d.scoring import warm_up
from tests_support import exercise_kernels


@pytest.fixture(scope="module")
def reference():
    return sample_cloud(6000)


@pytest.fixture(scope="module")
def decodes(reference):
    return [PointCloud(reference.points[::step] + 0.3, reference.colors[::step]) for step in range(1, 21)]


def test_a_result_names_its_files_model_and_device(tmp_path, reference, decodes):
    write_ply(tmp_path / "a.ply", reference)
    write_ply(tmp_path / "b.ply", decodes[1])
    result = gauge3d.score(tmp_path / "a.ply", str(tmp_path / "b.ply"), device="cpu")
    digest = hashlib.sha256((tmp_path / "b.ply").read_bytes()).hexdigest()
    assert result.distorted == {"name": "b.ply", "sha256": digest, "points": len(decodes[1])}
    assert (result.device, result.details["msissm"]["model"], result.skipped) == ("cpu", "msissm-v2", {})
    assert list(result.details) == ["gauge", "msissm", "d1", "d2", "color"]
    assert result.scores == gauge3d.score(reference, decodes[1]).scores


def test_infinite_psnr_survives_strict_json(reference):
    result = gauge3d.score(reference, reference)
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (result.scores["y_psnr"], document["scores"]["y_psnr"]) == (math.inf, "Infinity")
    assert Result.from_dict(document) == result


def test_results_do_not_depend_on_the_batch(reference, decodes):
    together = list(Scorer(reference).score_all(decodes))
    alone = [gauge3d.score(reference, decode) for decode in decodes]
    assert [(each.scores, each.details) for each in together] == [(each.scores, each.details) for each in alone]


def test_results_do_not_depend_on_how_kernels_are_split_among_threads(monkeypatch):
    whole, pieces, launch = exercise_kernels(CpuDevice(1), 3000), Counter(), CpuDevice.launch

    def split_finely(device, kernel, count, *arguments):
        """A kernel's grain is only for speed. With the least one, even this input gives each thread a share."""
        pieces[kernel.body.__code__] = max(pieces[kernel.body.__code__], count)
        launch(device, finest(kernel), count, *arguments)

    finest = cache(lambda kernel: Kernel(kernel.body, 1))
    monkeypatch.setattr(CpuDevice, "launch", split_finely)
    monkeypatch.setattr(sorting, "_LEAST_PIECE", 100)
    assert exercise_kernels(CpuDevice(5), 3000) == whole
    on_devices = [kernel.body for kernel in KERNELS if not kernel.body.__module__.startswith("gauge3d.formats")]
    assert {body.__name__: pieces[body.__code__] for body in on_devices if pieces[body.__code__] < 5} == {}


@pytest.mark.parametrize("count", [1, 5])
def test_text_is_read_the_same_by_any_number_of_threads(tmp_path, monkeypatch, count):
    points = np.random.default_rng(0).normal(size=(20_000, 3))  # Some twenty of the tokeniser's blocks.
    np.savetxt(tmp_path / "cloud.xyz", points)
    monkeypatch.setattr(get_device("cpu"), "_threads", count)
    np.testing.assert_array_equal(gauge3d.read(tmp_path / "cloud.xyz").points, points)


def test_a_bad_decode_gets_an_error_and_the_rest_are_scored(tmp_path, reference, decodes):
    (tmp_path / "empty.ply").touch()
    tiny = PointCloud(reference.points[:4], reference.colors[:4])
    scorer = Scorer(reference, Options(["msissm", "d1"]))
    results = list(scorer.score_all([tmp_path / "empty.ply", decodes[0], tiny, tmp_path / "no.ply"]))
    assert [each.error and each.error["code"] for each in results] == [
        "empty_file",
        None,
        "cloud_too_small",
        "unreadable_file",
    ]
    assert [bool(each.scores) for each in results] == [False, True, False, False]


def test_a_decode_in_another_frame_is_refused_unless_any_frame(reference):
    moved = PointCloud(reference.points + 1000, reference.colors)
    with pytest.raises(InputError, match=r"^distorted: it does not overlap the reference"):
        gauge3d.score(reference, moved)
    assert gauge3d.score(reference, moved, ["d1"], any_frame=True).scores["d1_psnr"] < 0


@pytest.mark.parametrize("kind", ["d1", "color", "msissm"])
def test_local_errors_lie_where_the_damage_is(kind):
    cloud = sample_cloud(200_000)
    damaged = cloud.points[:, :1] > cloud.high[0] / 2
    noise = np.random.default_rng(0).integers(0, 2, cloud.points.shape, dtype=np.uint8) * damaged
    decode = PointCloud(cloud.points + 0.4 * noise, cloud.colors ^ 16 * noise)
    errors = Scorer(cloud, Options([kind])).local_errors(decode, kind)
    side = errors.geometry.points[:, 0] / cloud.high[0]
    assert errors.values[side < 0.4].max() == 0 < np.median(errors.values[side > 0.6])


@pytest.mark.parametrize("kind", ["d1", "color"])
def test_local_errors_show_added_points(reference, kind):
    added = np.random.default_rng(0).uniform(0, 5, (50, 3)) + reference.high
    decode = PointCloud(
        np.vstack([reference.points, added]), np.vstack([reference.colors, np.full((50, 3), 255, "u1")])
    )
    errors = Scorer(reference, Options([kind])).local_errors(decode, kind)
    assert not errors.values[: len(reference)].any()
    assert len(errors.values) == len(reference) + 50
    assert (errors.values[len(reference) :] > 3).all()
    assert (errors.geometry.points[len(reference) :] >= reference.high).all()


def test_a_mesh_gets_its_colour_scored_and_a_map_of_its_damage_by_default():
    ring = sample_mesh(1000)
    mesh = gauge3d.Mesh(ring.points * (1, 0.1, 0.1), ring.faces, ring.colors)
    scorer, magenta = Scorer(mesh), mesh.painted(0 * mesh.colors + np.uint8([255, 0, 255]))
    assert scorer.score(magenta).scores["yuv_psnr"] < 15
    assert scorer.local_errors(gauge3d.Mesh(mesh.points * 1.01, mesh.faces), "tpdm").values.any()
    bare = gauge3d.Mesh(mesh.points, mesh.faces)
    assert "color" in scorer.score(bare).skipped
    assert gauge3d.score(bare, bare).skipped == {}


def test_a_scorer_counts_the_memory_that_it_holds(monkeypatch):
    monkeypatch.setattr(malloc, "keeps_freed_memory", True)  # Arrays then come from NumPy, which tracemalloc sees.
    cloud = sample_cloud(100_000)
    Scorer(cloud, device="cpu")
    tracemalloc.start()
    scorer = Scorer(PointCloud(cloud.points, cloud.colors), device="cpu")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert scorer.nbytes == pytest.approx(held, rel=0.05)


def test_colour_metrics_are_skipped_unless_asked_for(reference):
    bare = PointCloud(reference.points + 0.25)
    for pair, name in (((reference, bare), "distorted"), ((bare, reference), "reference")):
        result = gauge3d.score(*pair)
        assert result.skipped.items() >= dict.fromkeys(("msissm", "color"), f"{name} has no colors").items()
        assert result.scores["d1_mse"] == 3 / 16
        with pytest.raises(InputError, match=f"{name} has no colors, which color needs"):
            gauge3d.score(*pair, ["d1", "color"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["psnr"]}, "unknown metric 'psnr'; choose from gauge, msissm"),
        ({"device": "tpu"}, "unknown device 'tpu'"),
        ({"solver": "lu"}, "unknown solver 'lu'"),
        ({"peak": -1}, "peak must be a positive number"),
        ({"model": "nothing"}, "^(?!reference).*nothing"),
        ({"resolution": 1023}, "unknown option 'resolution'"),
    ],
)
def test_a_bad_option_is_named(reference, options, message):
    with pytest.raises(InputError, match=message):
        gauge3d.score(reference, reference, **options)


def test_clouds_are_built_from_torch_tensors_and_keep_their_own_copy(reference, decodes):
    points = torch.from_numpy(reference.points.copy())
    cloud = PointCloud(points.requires_grad_(), torch.from_numpy(reference.colors) / 255)
    points.detach().zero_()
    assert gauge3d.score(cloud, decodes[2]).scores == gauge3d.score(reference, decodes[2]).scores


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((np.zeros((3, 5)),), r"points must have shape \(n, 3\), not \(3, 5\)"),
        ((np.zeros((5, 3)), np.zeros((4, 3))), r"colors must have shape \(5, 3\)"),
        ((np.zeros((5, 3)), np.full((5, 3), -0.5)), "colours must lie between 0 and"),
        ((np.full((5, 3), np.nan),), "no points with finite coordinates"),
        ((np.zeros((0, 3)),), "no points"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    with pytest.raises(InputError, match=message):
        PointCloud(*arrays)


def test_many_threads_may_score_at_once(reference, decodes):
    scorer = Scorer(reference, Options(["msissm", "d2", "pcqm"]))
    expected = [scorer.score(decode).scores for decode in decodes[:8]]
    with ThreadPoolExecutor(8) as pool:
        assert [result.scores for result in pool.map(scorer.score, decodes[:8])] == expected


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_data_loader_worker_may_score(tmp_path, reference, decodes):
    write_ply(tmp_path / "a.ply", reference)

    def score(batch):
        return gauge3d.score(tmp_path / "a.ply", batch[0], device="cpu").scores

    expected = [score([decode]) for decode in decodes[:2]]
    loader = torch.utils.data.DataLoader(
        decodes[:2], collate_fn=score, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    assert list(loader) == expected


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda array: array])
def test_a_large_cloud_is_copied_and_bounded_whole_from_any_layout(layout):
    table = np.random.default_rng(0).normal(size=(300_001, 5))
    table[123_456, 1] = np.nan
    cloud, kept = PointCloud(layout(table[:, :3])), np.delete(table[:, :3], 123_456, axis=0)
    np.testing.assert_array_equal(cloud.points, kept)
    np.testing.assert_array_equal([cloud.low, cloud.high], [kept.min(axis=0), kept.max(axis=0)])


@pytest.mark.parametrize("far", [np.finfo(np.float32).max, -1e308])
def test_a_coordinate_too_large_to_square_is_refused_on_either_side(reference, far):
    marked = PointCloud(np.vstack([reference.points, [0, far, 0]]))
    for pair, role in ((reference, marked), "distorted"), ((marked, reference), "reference"):
        with pytest.raises(InputError, match=f"{role}: a coordinate of size .* is over the limit"):
            gauge3d.score(*pair)


def test_a_vertex_at_any_distance_is_sampled_as_a_spike():
    mesh = sample_mesh(300)
    spiked = (gauge3d.Mesh(np.vstack([[far, 0, -far], mesh.points[1:]]), mesh.faces) for far in (1e4, 1e308))
    near, far = (gauge3d.score(mesh, decode, ["d1"], grid_size=128).scores["d1_psnr"] for decode in spiked)
    assert far == pytest.approx(near, abs=0.1)
    assert far < 30


def test_warming_up_leaves_no_metrics_kernel_to_compile(monkeypatch):
    launched, launch = set(), CpuDevice.launch
    monkeypatch.setattr(CpuDevice, "launch", lambda *given: (launched.add(given[1].body.__code__), launch(*given)))
    warm_up("cpu")
    of_metrics = [kernel.body for kernel in KERNELS if not kernel.body.__module__.startswith("gauge3d.spatial.batch")]
    left = {body.__name__ for body in of_metrics if body.__code__ not in launched}
    assert left == {"_list_nearest", "_fit_frames"}  # These wait for a metric that uses them.


def test_the_largest_coordinate_allowed_is_scored_exactly(reference):
    far = PointCloud(np.vstack([reference.points, np.full(3, -(2.0**59))]))
    scores = gauge3d.score(reference, far, ["d1", "d2"], peak=1).scores
    assert scores["d1_hausdorff_psnr"] == pytest.approx(-20 * 59 * math.log10(2))
    assert scores["d1_hausdorff_psnr"] <= scores["d2_hausdorff_psnr"] < 0


@pytest.mark.parametrize(("setting", "most"), [("50000 100000", 1), ("150000 100000", 2), ("max 100000", math.inf)])
def test_threads_keep_to_a_containers_share_of_the_cores(tmp_path, monkeypatch, setting, most):
    (tmp_path / "cpu.max").write_text(setting + "\n")
    monkeypatch.setattr(threads, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("GAUGE3D_THREADS", raising=False)
    assert threads.thread_count.__wrapped__() == min(64, most)


def test_metrics_that_share_a_sort_score_as_they_do_alone(reference):
    thinned = PointCloud(reference.points[::2].astype(float) * (1 - 1e-12), reference.colors[::2])
    alone = {metric: gauge3d.score(reference, thinned, [metric]).scores for metric in ("d1", "gauge", "pcqm")}
    together = Subject(thinned, CpuDevice())
    assert together.indexed(rounded=True).order is together.indexed().order
    for metrics in ["d1", "gauge", "pcqm"], ["pcqm", "gauge", "d1"]:
        assert gauge3d.score(reference, thinned, metrics).scores == alone["d1"] | alone["gauge"] | alone["pcqm"]
