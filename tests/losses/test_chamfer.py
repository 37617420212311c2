from itertools import product
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from gauge3d import DeviceError
from gauge3d.losses import Clouds, chamfer_distance, prepare
from losses import oracle
from losses.oracle import clouds, gradients

X, Y = clouds(5, 60, 3), clouds(5, 83, 3, seed=1)
X_NORMALS, Y_NORMALS = clouds(5, 60, 3, seed=2), clouds(5, 83, 3, seed=3)
X_LENGTHS, Y_LENGTHS = torch.tensor([60, 1, 0, 33, 17]), torch.tensor([9, 83, 30, 0, 64])
WEIGHTS = torch.tensor([1, 0, 2, 0.5, 3], dtype=torch.float64)
REDUCTIONS = [*product(["mean", "sum", None], ["mean", "sum", "max"]), (None, None)]


@pytest.mark.parametrize("reductions", REDUCTIONS)
def test_values_and_gradients_are_those_of_a_brute_force_search_for_every_option(reductions):
    sides, inputs = [(X, X_LENGTHS, X_NORMALS), (Y, Y_LENGTHS, Y_NORMALS)], (X, Y, X_NORMALS, Y_NORMALS)
    normals, count = ((None, None), 1) if "max" in reductions else (inputs[2:], 2)
    for weights, *rest in product([None, WEIGHTS], [1, 2], [False, True], [False, True]):
        found = chamfer_distance(X, Y, X_LENGTHS, Y_LENGTHS, *normals, weights, *reductions, *rest)
        expected = oracle.chamfer(sides, weights, *reductions, *rest)[:count]
        assert_close(found[:count], expected)
        assert_close(gradients(found[:count], inputs), gradients(expected, inputs))


def test_distances_are_squared_and_the_directions_are_added():
    x, y = torch.tensor([[[0.0, 0, 0], [0, 0, 2]]]), torch.tensor([[[3.0, 0, 0]]])
    assert chamfer_distance(x, y) == ((9 + 13) / 2 + 9, None)
    assert chamfer_distance(x, y, norm=1)[0] == (3 + 5) / 2 + 3
    assert chamfer_distance(x[..., :1], y[..., :1])[0] == 18


@pytest.mark.parametrize("norm", [1, 2])
def test_gradcheck(norm):
    def loss(x, y, x_normals, y_normals):
        return chamfer_distance(x, y, torch.tensor([5, 2]), torch.tensor([3, 4]), x_normals, y_normals, norm=norm)

    inputs = [clouds(2, rows, 3, seed=seed) for seed, rows in enumerate([5, 4, 5, 4])]
    assert torch.autograd.gradcheck(loss, inputs)
    assert torch.autograd.gradgradcheck(loss, inputs, fast_mode=True)


def test_what_the_padding_holds_changes_nothing():
    def run(*inputs):
        losses = chamfer_distance(*inputs[:2], X_LENGTHS, Y_LENGTHS, *inputs[2:])
        return losses, gradients(losses, inputs)

    inputs = X, Y, X_NORMALS, Y_NORMALS
    filled = [
        values.detach().masked_fill((torch.arange(values.shape[1]) >= lengths[:, None])[..., None], torch.nan)
        for values, lengths in zip(inputs, [X_LENGTHS, Y_LENGTHS] * 2, strict=True)
    ]
    assert_close(run(*(values.requires_grad_() for values in filled)), run(*inputs), rtol=0, atol=0)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf, 1e200])
@pytest.mark.parametrize("rows", [50, 5000])
@pytest.mark.parametrize("side", [0, 1])
def test_a_point_that_is_not_finite_makes_its_own_pair_nan_even_if_it_is_nobodys_neighbour(bad, rows, side):
    pair = [clouds(3, rows, 3, seed=seed) for seed in (0, 1)]
    clean = chamfer_distance(*pair, batch_reduction=None, single_directional=True)[0]
    pair[side].data[1, 7, 2] = bad
    loss = chamfer_distance(*pair, batch_reduction=None, single_directional=True)[0]
    assert loss[1].isnan()
    assert loss[::2].tolist() == clean[::2].tolist()
    assert gradients([loss], pair[0])[0].isnan().any(2).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize(("count", "x_rows", "y_rows"), [(0, 5, 5), (2, 0, 5), (2, 5, 0), (2, 0, 0)])
@pytest.mark.parametrize("reduction", ["mean", "max"])
def test_nothing_to_compare_gives_zero(count, x_rows, y_rows, reduction):
    loss = chamfer_distance(clouds(count, x_rows, 3), clouds(count, y_rows, 3), point_reduction=reduction)[0]
    loss.backward()
    assert loss == 0


def test_weights_that_are_all_zero_give_zero():
    assert chamfer_distance(X, Y, weights=torch.zeros(5))[0] == 0


def test_every_form_of_a_batch_gives_the_same():
    pointclouds = SimpleNamespace(
        points_padded=lambda: Y,
        num_points_per_cloud=lambda: Y_LENGTHS,
        normals_padded=lambda: Y_NORMALS,
        features_padded=lambda: None,
    )
    expected = chamfer_distance(X, Y, X_LENGTHS, Y_LENGTHS, X_NORMALS, Y_NORMALS)
    strided = Y.transpose(1, 2).contiguous().transpose(1, 2)
    for y in pointclouds, Clouds(strided, Y_LENGTHS.int(), Y_NORMALS), prepare(Y.detach(), Y_LENGTHS, Y_NORMALS):
        assert_close(chamfer_distance(Clouds(X, X_LENGTHS, X_NORMALS), y), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": X[0]}, r"x must have shape \(N, P, D\).*not \(60, 3\)"),
        ({"x": X.mT, "y": X.mT}, "D from 1 to 3"),
        ({"x": X.detach().numpy()}, "x must be a tensor"),
        ({"x": X.to(torch.complex64)}, "real numbers"),
        ({"y": Y[:2]}, "agree in N and D"),
        ({"y": Y.to("meta")}, "y is on meta"),
        ({"x_lengths": X_LENGTHS + 1}, "from 0 to the 60 rows.*not 61"),
        ({"x_lengths": X_LENGTHS - 1}, "not -1"),
        ({"x_lengths": X_LENGTHS[:2]}, r"shape \(5,\)"),
        ({"x_lengths": X_LENGTHS.float()}, "whole numbers"),
        ({"y": Clouds(Y), "y_lengths": Y_LENGTHS}, "holds its own"),
        ({"x_normals": Y_NORMALS}, "the normals of x"),
        ({"x_normals": X_NORMALS, "point_reduction": "max"}, "takes no normals"),
        ({"weights": -WEIGHTS}, "negative"),
        ({"weights": WEIGHTS[:1]}, "weights must be"),
        ({"norm": 3}, "norm must be"),
        ({"batch_reduction": "max"}, "batch_reduction must be"),
        ({"point_reduction": None}, "must be None"),
    ],
)
def test_what_is_not_supported_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        chamfer_distance(**{"x": X, "y": Y} | arguments)


def test_a_device_with_no_kernels_is_named():
    with pytest.raises(DeviceError, match="on meta"):
        prepare(torch.zeros(1, 5, 3, device="meta"))
