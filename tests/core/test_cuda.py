"""The CUDA path: compiled and simulated everywhere, and run where there is a GPU."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gauge3d
from gauge3d.compute import get_device, gpu_count, is_device_fault, is_out_of_memory
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.metrics import METRICS, by_module, selfcheck
from tests_support import exercise_kernels

HERE = Path(__file__).parent
needs_gpu = pytest.mark.skipif(not gpu_count(), reason="no GPU")


def run_script(name, **environment):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE.parent), *sys.path])} | environment
    done = subprocess.run([sys.executable, HERE / name], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_kernel_compiles_to_ptx_with_no_fused_or_fusable_arithmetic():
    kernels = run_script("compile_to_ptx.py")
    assert len(kernels) > 30
    for name, ptx in kernels.items():
        assert ptx, f"{name} was never launched"
        assert ".entry" in ptx
        assert not re.search(r"\b(fma\.|(mul|add|sub)\.f(32|64)|(div|sqrt)\.(approx|full))", ptx), name
    assert "bar.warp.sync" in kernels["gauge3d.spatial.neighborhoods._estimate_normals"]  # See `walk._walk_on`.


def test_the_launchers_give_the_cpus_numbers_in_the_simulator():
    cpu, simulated = run_script("run_in_simulator.py", NUMBA_ENABLE_CUDASIM="1")
    assert simulated == cpu


@pytest.mark.skipif(gpu_count(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_an_error():
    cloud = sample_cloud(500)
    with pytest.raises(gauge3d.DeviceError, match="no NVIDIA GPU"):
        gauge3d.score(cloud, cloud, device="cuda")
    assert gauge3d.score(cloud, cloud).device == "cpu"


@pytest.mark.parametrize("module", by_module(METRICS))
def test_a_device_that_disagrees_with_the_cpu_is_refused(module):
    class Honest(CpuDevice):
        name = "cuda"

    class Faulty(Honest):
        def upload(self, array):
            return array ^ 8 if array.dtype == np.uint8 else array * 1.01 if array.dtype == np.float32 else array

    selfcheck.check_device(Honest(), module)
    with pytest.raises(gauge3d.DeviceError, match="for which the CPU gives"):
        selfcheck.check_device(Faulty(), module)


@needs_gpu
def test_every_kernel_gives_the_cpus_bits_on_a_gpu():
    assert exercise_kernels(get_device("cuda"), 5000) == exercise_kernels(get_device("cpu"), 5000)


@needs_gpu
def test_scores_on_a_gpu_equal_the_cpus_from_any_thread_and_stream():
    import torch

    reference = sample_cloud(300_000)
    distorted = gauge3d.PointCloud(reference.points[::2].astype(np.float64) // 2 * 2, reference.colors[::2] & 0xF8)
    metrics = [name for name in METRICS if name not in ("reflectance", "tpdm", "tpdmvs", "views")]
    expected = gauge3d.score(reference, distorted, metrics, "cpu")

    def on_gpu(own_stream):
        with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
            return gauge3d.score(reference, distorted, metrics, "cuda")

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(on_gpu, [False, True] * 3):
            assert (result.device, result.scores, result.details) == ("cuda", expected.scores, expected.details)
    by_qr = gauge3d.score(reference, distorted, ["msissm"], "cuda", solver="qr")
    assert by_qr.scores["msissm"] == pytest.approx(expected.scores["msissm"], abs=1e-6)


@needs_gpu
@pytest.mark.parametrize("count", [200_000, 900_000])
def test_many_walks_of_unequal_length_give_the_cpus_normals_on_a_gpu(count):
    reference = sample_cloud(count)
    distorted = gauge3d.PointCloud(reference.points // 4 * 4)
    cpu, gpu = (gauge3d.score(reference, distorted, ["d2"], device) for device in ("cpu", "cuda"))
    assert gpu.scores == cpu.scores


@needs_gpu
def test_a_mesh_large_enough_to_be_simplified_scores_the_same_on_a_gpu():
    pair, metrics = (sample_mesh(80_000), sample_mesh(30_000)), ["tpdm", "tpdmvs", "d1", "d2", "color"]
    cpu, gpu = (gauge3d.score(*pair, metrics, device) for device in ("cpu", "cuda"))
    assert (gpu.scores, gpu.details) == (cpu.scores, cpu.details)


@needs_gpu
@pytest.mark.parametrize("content", ["loot", "box"])
def test_real_clouds_score_the_same_on_a_gpu(data, content):
    pair = [data / "clouds" / content / f"{name}.ply" for name in ("reference", "octree_r06")]
    cpu, gpu = (gauge3d.score(*pair, ["msissm", "d1", "d2", "color", "pcqm"], device) for device in ("cpu", "cuda"))
    assert (gpu.scores, gpu.details) == (cpu.scores, cpu.details)


@needs_gpu
def test_running_out_of_memory_is_told_from_a_fault_and_does_no_harm():
    device = get_device("cuda")
    with pytest.raises(RuntimeError) as caught:
        device.empty(1 << 42, np.uint8)
    assert (is_out_of_memory(caught.value), is_device_fault(caught.value)) == (True, False)
    device.release()
    assert device.download(device.zeros(2, np.int64)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("error", "out_of_memory", "fault"),
    [
        (MemoryError(), True, False),
        (RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: The API call failed"), True, False),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), False, True),
        (gauge3d.InputError("CUDA out of memory.ply: the file is empty"), False, False),
        (KeyError("points"), False, False),
    ],
)
def test_errors_are_classified(error, out_of_memory, fault):
    assert (is_out_of_memory(error), is_device_fault(error)) == (out_of_memory, fault)
