"""`score` as a validation loop calls it: with bare arrays and tensors, batches, and an untrained network's output."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
import torch

import gauge3d
from gauge3d import InputError, PointCloud, score
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud

BALL = sample_cloud(3000)
REFERENCES = np.stack([BALL.points, BALL.points[:, ::-1], BALL.points * 2])
NOISE = np.random.default_rng(0).normal(size=REFERENCES.shape).astype(np.float32)
DECODES = REFERENCES + NOISE / 2


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn])
def test_a_tensor_of_any_float_type_scores_as_its_values_do(dtype):
    decoded = torch.tensor(DECODES[0], requires_grad=True).to(dtype)
    expected = score(PointCloud(BALL.points), PointCloud(decoded.detach().double().numpy()))
    assert score(torch.tensor(BALL.points), decoded).scores == expected.scores
    assert score(BALL.points[None], decoded[None]).scores == expected.scores
    assert PointCloud(decoded[None], torch.ones_like(decoded[None])).colors.min() == 255


@pytest.mark.parametrize("form", [np.float16, np.longdouble, np.int32, np.ndarray.tolist, list])
def test_so_does_an_array_or_a_list_of_points(form):
    assert score(BALL, form(BALL.points + 1), ["d1"]).scores == score(BALL, PointCloud(BALL.points + 1), ["d1"]).scores


def test_a_batch_gives_each_pairs_own_result_and_their_mean():
    expected = [score(*pair, peak=63).scores for pair in zip(REFERENCES, DECODES, strict=True)]
    for decodes in DECODES, torch.tensor(DECODES), [DECODES[0], PointCloud(DECODES[1]), torch.tensor(DECODES[2])]:
        results = score(REFERENCES, decodes, peak=63)
        assert [result.scores for result in results] == expected
        assert results.scores["d2_psnr"] == pytest.approx(np.mean([each["d2_psnr"] for each in expected]))
    assert [result.distorted["name"] for result in results] == ["distorted[0]", "distorted[1]", "distorted[2]"]
    assert [note["code"] for note in results.notes].count("estimated_normals") == 1


def test_one_reference_serves_a_ragged_batch_of_arrays_and_files(tmp_path):
    write_ply(tmp_path / "a.ply", BALL)
    decodes = [DECODES[0, ::2], tmp_path / "a.ply"]
    results = score(tmp_path / "a.ply", decodes, ["d1"])
    assert [result.scores for result in results] == [score(BALL, each, ["d1"]).scores for each in decodes]
    assert results[1].distorted["name"] == "a.ply"
    assert score(BALL, []) == []


@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_pair_gets_an_error_and_the_batch_has_no_mean(side):
    pair = [REFERENCES.copy(), DECODES.copy()]
    pair[side][1] = np.nan
    results = score(*pair)
    assert [result.error and result.error["code"] for result in results] == [None, "no_points", None]
    with pytest.raises(InputError, match=r"no mean score. \w+\[1\]: there are no points"):
        _ = results.scores


@pytest.mark.parametrize(
    ("pair", "options", "message"),
    [
        ((REFERENCES, DECODES[:2]), {}, "3 references, but 2"),
        ((REFERENCES, DECODES[0]), {}, "3 references, but 1"),
        ((REFERENCES, DECODES.transpose(0, 2, 1)), {}, r"shape \(clouds, n, 3\), not \(3, 3, \d+\)"),
        ((BALL, DECODES[0].T), {}, r"distorted: points must have shape \(n, 3\)"),
        ((BALL, [[0, 0, 0], [1, 1]]), {}, "rows of one length"),
        ((BALL, 3), {}, "must be a path, an array"),
        ((REFERENCES, DECODES), {"peak": -1}, "peak must be"),
    ],
)
def test_what_is_wrong_with_the_whole_call_raises(pair, options, message):
    with pytest.raises(InputError, match=message):
        score(*pair, **options)


CENTRE = BALL.points.mean(axis=0)
COLLAPSES = {
    "blob": CENTRE + NOISE[0] / 100,
    "one place": np.tile(CENTRE, (len(BALL), 1)),
    "few places": torch.tensor(CENTRE + NOISE[0] / 30).bfloat16(),
    "far away": NOISE[0] / 100 - 500,
    "blob with strays": np.vstack([CENTRE + NOISE[0, 20:] / 100, BALL.points[:: len(BALL) // 19][:20]]),
    "shrunken copy": CENTRE + (BALL.points - CENTRE) / 100,
}


@pytest.mark.parametrize("collapse", COLLAPSES)
def test_a_collapsed_output_gets_its_poor_scores_and_a_note(collapse, tmp_path):
    decoded = PointCloud(COLLAPSES[collapse], BALL.colors)
    result, fair = score(BALL, decoded), score(BALL, PointCloud(DECODES[0], BALL.colors))
    assert "collapsed" in [note["code"] for note in result.notes]
    assert "collapsed" not in [note["code"] for note in fair.notes]
    assert result.scores["d1_psnr"] < fair.scores["d1_psnr"] - 10
    assert all(result.scores[key] < fair.scores[key] / 2 for key in ("gauge", "msissm") if key not in result.skipped)
    write_ply(tmp_path / "decoded.ply", decoded)
    if collapse != "shrunken copy":
        assert score(BALL, tmp_path / "decoded.ply").scores == result.scores


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_file_that_is_the_reference_in_other_units_is_still_refused(axes, tmp_path):
    write_ply(tmp_path / "unit.ply", PointCloud(DECODES[0][:, axes] * (1, 1, -1) / 64))
    with pytest.raises(InputError, match=r"far smaller.*--any-frame"):
        score(BALL, tmp_path / "unit.ply")


def test_dir_lists_the_public_names_and_they_all_load():
    assert {"score", "Scorer", "PointCloud", "Results", "losses"} <= set(dir(gauge3d))
    assert [name for name, _ in inspect.getmembers(gauge3d)] == dir(gauge3d)


def test_scoring_arrays_does_not_import_torch():
    program = (
        "import sys, numpy, gauge3d; points = numpy.random.rand(2, 200, 3); dir(gauge3d);"
        "gauge3d.score(points, points[::-1], device='cpu').scores; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
