import math

import pytest
import torch
from torch.testing import assert_close

import gauge3d
from gauge3d.geometry.sample import sample_cloud
from gauge3d.losses import Clouds, color_mse, d1_mse, d2_mse, mpeg_errors, prepare
from losses.oracle import clouds


def colors(*shape):
    return (clouds(*shape, seed=5).detach().sigmoid() * 255).to(torch.uint8)


@pytest.mark.parametrize("has_normals", [True, False])
@pytest.mark.parametrize("spread", [0.7, 0.01])
def test_values_are_the_metrics_own(has_normals, spread):
    """The reference is voxelised, so its own neighbours tie, though none of the decode's do."""
    voxels = torch.from_numpy(sample_cloud(1500).points[:900])
    points, lengths = torch.stack([voxels, voxels * 2, voxels.flip(1)]), torch.tensor([900, 500, 700])
    normals = clouds(3, 900, 3, dtype=torch.float32).detach() if has_normals else None
    centre, noise = points.mean(1, keepdim=True), clouds(3, 900, 3, seed=1, dtype=torch.float32).detach()
    decoded, kept = centre + (points - centre + noise) * spread, torch.tensor([200, 900, 700])
    own, theirs = colors(3, 900, 3), colors(3, 900, 3).flip(1)
    found = mpeg_errors(
        Clouds(points, lengths, normals, own), Clouds(decoded, kept, colors=theirs / 255), batch_reduction=None
    )
    for i, (n, m) in enumerate(zip(lengths, kept, strict=True)):
        reference = gauge3d.PointCloud(points[i, :n], own[i, :n], normals[i, :n] if has_normals else None)
        distorted = gauge3d.PointCloud(decoded[i, :m], theirs[i, :m])
        scores = gauge3d.score(reference, distorted, ["d1", "d2", "color"], any_frame=True).scores
        for key, values in found.items():
            expected = scores[key] if key in scores else 10 ** (-scores[key.replace("mse", "psnr")] / 10)
            assert float(values[i]) == pytest.approx(expected, rel=1e-5), key
    assert list(found) == ["d1_mse", "d2_mse", "y_mse", "cb_mse", "cr_mse"]


def test_gradcheck():
    def errors(points, normals, own, decoded, theirs):
        pair = Clouds(points, torch.tensor([6, 3]), normals, own), Clouds(decoded, torch.tensor([2, 4]), colors=theirs)
        return tuple(mpeg_errors(*pair).values())

    inputs = [clouds(2, rows, 3, seed=seed) for seed, rows in enumerate([6, 6, 6, 4, 4])]
    assert torch.autograd.gradcheck(errors, inputs, fast_mode=True)


def test_the_single_losses_and_a_prepared_reference_give_the_same():
    points = clouds(2, 50, 3).detach()
    distorted = Clouds(clouds(2, 40, 3, seed=1), colors=colors(2, 40, 3))
    expected = mpeg_errors(Clouds(points, colors=colors(2, 50, 3)), distorted, batch_reduction=None)
    reference = prepare(points, colors=colors(2, 50, 3))
    assert_close(d1_mse(reference, distorted), expected["d1_mse"].mean())
    assert_close(d2_mse(reference, distorted, "sum"), expected["d2_mse"].sum())
    assert_close(color_mse(reference, distorted, None)[:, 2], expected["cr_mse"])
    assert color_mse(reference, distorted).shape == (3,)


def test_an_empty_or_broken_decode_is_nan_and_never_perfect():
    reference, decoded = Clouds(clouds(3, 30, 3), colors=colors(3, 30, 3)), clouds(3, 20, 3, seed=1).detach()
    decoded[2, 5] = math.inf
    distorted = Clouds(decoded, torch.tensor([20, 0, 20]), colors=colors(3, 20, 3))
    for values in mpeg_errors(reference, distorted, batch_reduction=None).values():
        assert values.isnan().tolist() == [False, True, True]
    assert d2_mse(reference, decoded[:, :0]).isnan()


@pytest.mark.parametrize(
    ("reference", "metric", "message"),
    [
        (clouds(1, 30, 3), "color", "reference has no colours"),
        (Clouds(clouds(1, 30, 3), colors=colors(1, 30, 3).long()), "color", "or uint8"),
        (clouds(1, 10, 3), "d2", "give its normals"),
        (clouds(1, 30, 2), "d1", "shape"),
        (clouds(1, 30, 3), "pcqm", "must be one of"),
    ],
)
def test_what_cannot_be_computed_raises(reference, metric, message):
    with pytest.raises(gauge3d.InputError, match=message):
        mpeg_errors(reference, clouds(1, 30, 3), [metric])
