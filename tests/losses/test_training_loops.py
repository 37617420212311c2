"""The losses among the things that a training loop does."""

import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from torch.testing import assert_close

from gauge3d.compute import gpu_count
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.losses import Clouds, chamfer_distance, d2_mse, knn_points, prepare
from losses.oracle import clouds, gradients

X, Y = clouds(3, 70, 3, dtype=torch.float32), clouds(3, 90, 3, seed=1, dtype=torch.float32).detach()
LENGTHS = torch.tensor([70, 20, 45])


def launches(call):
    with patch.object(CpuDevice, "launch", autospec=True, side_effect=CpuDevice.launch) as launch:
        call()
    return [each.args[1].body.__name__ for each in launch.call_args_list]


def test_a_ragged_batch_takes_no_more_launches_than_one_pair():
    one, several = launches(lambda: chamfer_distance(X[:1], Y[:1])), launches(lambda: chamfer_distance(X, Y, LENGTHS))
    assert one == several
    assert several.count("_search") == 2


def test_a_prepared_target_is_indexed_once_and_is_safe_from_later_changes():
    points = Y.clone()
    target = prepare(points)
    points += 1
    for each in target, target.to("cpu"), pickle.loads(pickle.dumps(target)):
        assert_close(chamfer_distance(X, each), chamfer_distance(X, Y))
    assert (
        launches(lambda: knn_points(target, target))[-1:] == launches(lambda: knn_points(target, target)) == ["_search"]
    )
    with pytest.raises(ValueError, match="being trained"):
        prepare(X)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_widened_so_that_large_distances_do_not_overflow(dtype):
    x, y = (X * 1000).to(dtype), (Y * 1000).to(dtype)
    for loss in lambda *pair: chamfer_distance(*pair)[0], d2_mse:
        with torch.autocast("cpu", dtype):
            found = loss(y, x)
        assert_close(found, loss(y.float(), x.float()), rtol=0, atol=0)
        (gradient,) = torch.autograd.grad(found, x)
        assert gradient.dtype == dtype
        assert gradient.isfinite().all()


def test_the_losses_compile_into_one_graph_that_serves_every_target():
    def losses(x, target, weights):
        chamfer = chamfer_distance(Clouds(x, LENGTHS), target, weights=weights)[0]
        return chamfer, d2_mse(target, x), knn_points(x, target, LENGTHS, K=4).dists

    compiled = torch.compile(losses, fullgraph=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for target in prepare(Y), prepare(Y * 2):
            found, expected = (each(X, target, torch.ones(3)) for each in (compiled, losses))
            assert_close((found, gradients(found, X)), (expected, gradients(expected, X)))
        assert compiled(X, target, -torch.ones(3))[0].isnan()


def test_the_operators_keep_torchs_rules():
    for rows in 70, 0:
        arguments = X.detach()[:, :rows], None, None, Y, None, None, 4, 2, True
        torch.library.opcheck(
            torch.ops.gauge3d.find_neighbors, arguments, test_utils=("test_schema", "test_faketensor")
        )
    torch.library.opcheck(torch.ops.gauge3d.estimate_normals, (Y, None, None), test_utils=("test_faketensor",))


def test_data_loader_workers_can_score_and_prepare_after_the_parent_has():
    large, target = clouds(1, 20_000, 3, dtype=torch.float32).detach(), prepare(Y)
    expected = chamfer_distance(large, large + 0.1)[0], chamfer_distance(X, target)[0]

    def collate(_):
        return chamfer_distance(large, large + 0.1)[0], chamfer_distance(X.detach(), target)[0], prepare(Y)

    loader = torch.utils.data.DataLoader(range(2), num_workers=2, collate_fn=collate, timeout=300)
    for *found, prepared in loader:
        assert_close([*found, chamfer_distance(X, prepared)[0]], [*expected, expected[1]])


def test_distributed_workers_share_their_gradients(tmp_path):
    script = Path(__file__).with_name("distributed_worker.py")
    workers = [subprocess.Popen([sys.executable, script, str(rank), tmp_path]) for rank in (0, 1)]
    assert [worker.wait(300) for worker in workers] == [0, 0]


@pytest.mark.skipif(not gpu_count(), reason="no GPU")
@pytest.mark.parametrize("rows", [2048, 50_000])
@pytest.mark.parametrize("spread", [1, 1e-3])
def test_every_gpu_gives_the_cpus_neighbours_on_any_stream(rows, spread):
    x, y = (clouds(4, rows, 3, seed=seed, dtype=torch.float32).detach() for seed in (0, 1))
    x, y, lengths = x * spread, torch.nn.functional.normalize(y, dim=2), torch.tensor([rows, 0, 100, rows // 2])

    def neighbours(x, y):
        pairs = (x, y, lengths, None), (y, x, None, lengths)
        return [knn_points(*pair, K=k, return_sorted=False).idx.cpu() for pair in pairs for k in (1, 16)]

    for number in range(gpu_count()):
        with torch.cuda.stream(torch.cuda.Stream(number)):
            assert_close(neighbours(x.cuda(number), y.cuda(number)), neighbours(x, y))


@pytest.mark.skipif(not gpu_count(), reason="no GPU")
def test_small_clouds_never_wait_for_the_gpu():
    x, y = X.cuda(), Y.cuda()
    chamfer_distance(x, y)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = chamfer_distance(x, y, LENGTHS, weights=torch.ones(3, device="cuda"))[0]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(loss.cpu(), chamfer_distance(X, Y, LENGTHS)[0])


def test_neighbours_are_right_where_the_program_flushes_tiny_numbers_to_zero():
    points = torch.rand(1, 50, 3, generator=torch.Generator().manual_seed(0))
    assert torch.set_flush_denormal(True)
    try:
        found = knn_points(points, points, K=4).idx
    finally:
        torch.set_flush_denormal(False)
    assert found[0].tolist() == torch.cdist(points[0], points[0]).argsort(dim=1)[:, :4].tolist()
