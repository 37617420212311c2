import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gauge3d.losses import knn_gather, knn_points
from losses import oracle
from losses.oracle import clouds, gradients

SHAPES = {
    "normal": lambda points: points,
    "voxels": lambda points: (points * 2).round(),
    "one place": lambda points: points * 0 + 7,
    "far away": lambda points: points + 100,
    "strays": lambda points: torch.where(points > 2, points * 1000, points),
}


@st.composite
def batches(draw):
    lengths = torch.tensor(draw(st.lists(st.integers(0, 200), min_size=3, max_size=3)))
    points = clouds(3, int(lengths.max()) + draw(st.integers(0, 2)), 3, seed=draw(st.integers(0, 99)))
    return SHAPES[draw(st.sampled_from(list(SHAPES)))](points.detach()), lengths


@given(batches(), batches(), st.sampled_from([(1, 1), (1, 2), (3, 1), (4, 2), (150, 2)]))
def test_neighbours_and_padding_are_those_of_a_brute_force_search(first, second, settings):
    (p1, lengths1), (p2, lengths2), (k, norm) = first, second, settings
    dists, idx = oracle.knn(p1, p2, lengths1, lengths2, k, norm)
    found = knn_points(p1, p2, lengths1, lengths2, norm, k)
    assert_close(found.dists, dists)
    assert_close(found.idx, idx)
    assert found.knn is None


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize("shape", ["voxels", "one place", "clump"])
def test_large_clouds_with_repeated_or_crowded_points_give_the_earliest_rows(shape, k):
    p1, p2 = (clouds(3, 100, 3).detach() * 2).round(), clouds(3, 6000, 3, seed=1).detach()
    p2 = torch.where(p2 > 3, p2, p2 * 1e-6) if shape == "clump" else SHAPES[shape](p2)
    lengths = torch.tensor([100, 100, 100]), torch.tensor([4500, 0, 6000])
    assert_close(knn_points(p1, p2, *lengths, K=k).idx, oracle.knn(p1, p2, *lengths, k, 2)[1])


def test_the_neighbours_themselves_and_the_gradients():
    p1, p2, lengths = clouds(2, 6, 3), clouds(2, 5, 3, seed=1), (torch.tensor([6, 4]), torch.tensor([5, 2]))
    dists, idx, knn = knn_points(p1, p2, *lengths, K=4, return_nn=True)
    assert_close(knn[0], p2[0][idx[0]])
    assert_close(knn[1, :, :2], p2[1][idx[1, :, :2]])
    assert not knn[1, :, 2:].any()
    assert_close(knn_gather(p2, idx, lengths[1]), knn)
    assert_close(gradients([dists], (p1, p2)), gradients(oracle.knn(p1, p2, *lengths, 4, 2)[:1], (p1, p2)))
    assert torch.autograd.gradcheck(lambda *pair: knn_points(*pair, *lengths, K=4, return_nn=True)[::2], (p1, p2))


def test_distances_rise_even_where_float32_rounds_them_out_of_order():
    p2 = torch.nn.functional.normalize(clouds(1, 500, 3, dtype=torch.float32).detach(), dim=2)
    assert (knn_points(torch.zeros(1, 1, 3), p2, K=500, return_sorted=False).dists.diff() < 0).any()
    assert (knn_points(torch.zeros(1, 1, 3), p2, K=500).dists.diff() >= 0).all()


def test_an_l1_distance_has_the_slope_of_pytorch3ds_where_coordinates_agree():
    p1 = torch.tensor([[[1.0, 0, -1]]], requires_grad=True)
    knn_points(p1, torch.zeros(1, 1, 3), norm=1).dists.sum().backward()
    assert p1.grad.tolist() == [[[1, -1, -1]]]


@pytest.mark.parametrize("options", [{"K": 0}, {"K": 1.5}, {"version": 4}, {"norm": 0}])
def test_bad_options_raise(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        knn_points(clouds(1, 5, 3), clouds(1, 5, 3), **options)
