import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gauge3d
from gauge3d.compute.backends.cpu import cache
from gauge3d.compute.backends.cpu.levels import own_level, shipped_levels, x86_levels

PROGRAM = """
import sys, numpy as np
from gauge3d.compute import get_device
from gauge3d.spatial.curves import find_runs
print(find_runs(get_device("cpu"), np.array([1, 1, 2])), "compiled" if "numba" in sys.modules else "loaded")
"""


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(gauge3d.__file__).parent, tmp_path / "site/gauge3d", ignore=ignore)


@pytest.fixture
def run(tmp_path, package):
    environment = os.environ | {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)

    def run(program=PROGRAM, **variables):
        return subprocess.check_output([sys.executable, "-c", program], env=environment | variables, text=True).strip()

    return run


def test_kernels_are_cached_when_the_install_folder_cannot_be_written(tmp_path, package, run):
    (package / "compute/backends/cpu/__pycache__").touch()  # A file in the way stops even root.
    assert [run(), run()] == ["[0 2 3] compiled", "[0 2 3] loaded"]
    assert len(list(tmp_path.glob("cache/gauge3d/flag_runs_*"))) == 1


def test_kernels_run_when_no_folder_can_be_written(tmp_path, package, run):
    (package / "compute/backends/cpu/__pycache__").touch()
    (tmp_path / "cache").touch()
    assert run() == "[0 2 3] compiled"


def test_a_damaged_or_outdated_kernel_is_compiled_again(package, run):
    run()
    (entry,) = package.glob("compute/backends/cpu/__pycache__/flag_runs_*")
    entry.write_bytes(entry.read_bytes()[:200])
    assert [run(), run()] == ["[0 2 3] compiled", "[0 2 3] loaded"]
    source = package / "spatial/curves.py"
    source.write_text(source.read_text().replace("= i == 0 or i ==", "= i <= 1 or  i =="))
    assert run() == "[0 1 2 3] compiled"


def test_shipped_kernels_serve_every_common_level_and_any_cache_folder(tmp_path, package, run):
    assert run(**{cache.SHIPPING: "1"}) == "[0 2 3] compiled"
    shipped = package.glob("compute/backends/cpu/kernels/flag_runs_*")
    assert sorted(path.suffix[1:] for path in shipped) == shipped_levels()
    assert [run(), run(NUMBA_CACHE_DIR=str(tmp_path / "elsewhere"))] == ["[0 2 3] loaded"] * 2
    if own_level() in ("x86-64-v3", "x86-64-v4"):
        assert run(GAUGE3D_CPU_LEVEL="x86-64-v3") == "[0 2 3] loaded"
        assert run(GAUGE3D_CPU_LEVEL="x86-64-v2") == "[0 2 3] compiled"


def test_a_level_needs_all_its_features_and_those_of_the_levels_below():
    second = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
    third = "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
    fourth = "avx512bw avx512cd avx512dq avx512f avx512vl"

    def highest(*groups, **others):
        return x86_levels(dict.fromkeys(" ".join(groups).split(), True) | others)[-1]

    assert [highest(), highest(second), highest(second, third)] == ["x86-64", "x86-64-v2", "x86-64-v3"]
    assert highest(second, third, fourth) == "x86-64-v4"
    assert highest(second, third, fourth, avx512vl=False) == "x86-64-v3"
    assert highest(second, third, fourth, fma=False) == "x86-64-v2"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors have one level")
def test_llvm_knows_every_feature_by_the_name_that_the_levels_use():
    from llvmlite import binding as llvm

    assert x86_levels(dict.fromkeys(llvm.get_host_cpu_features(), True))[-1] == "x86-64-v4"


def test_one_process_at_a_time_compiles_a_kernel(tmp_path, monkeypatch, run):
    monkeypatch.setenv("NUMBA_CACHE_DIR", folder := str(tmp_path / "shared"))
    program = """
from gauge3d.compute.backends.cpu.cache import claim
for name in "one", "other":
    try:
        with claim(name, wait=False):
            print("free")
    except BlockingIOError:
        print("taken")
"""
    with cache.claim("one", wait=True):
        assert run(program, NUMBA_CACHE_DIR=folder).split() == ["taken", "free"]
    assert run(program, NUMBA_CACHE_DIR=folder).split() == ["free", "free"]


def test_a_scout_compiles_what_the_score_will_need(package, run):
    """The kernels that the scout finds are those that it compiles: here, the one that a copy of the cache lacks."""
    score = """
import sys, gauge3d
from gauge3d.metrics.samples import sample_runs
for metrics, *pair in sample_runs("pcqm"):
    gauge3d.score(*pair, metrics, "cpu", any_frame=True)
print("compiled" if "numba" in sys.modules else "loaded")
"""
    scout = """
import threading
from gauge3d.compute.backends.cpu import scouts
scouts.expect(["pcqm"], ["float32"])
scouts.send()
for thread in threading.enumerate()[1:]:
    thread.join()
"""
    exec(score, {})
    ignore = shutil.ignore_patterns("*.pyc", "*.part", "lightness_*")
    for folder in filter(Path.is_dir, [cache.SHIPPED, *cache.folders()]):
        shutil.copytree(folder, package / "compute/backends/cpu/kernels", ignore=ignore, dirs_exist_ok=True)
    run(scout, GAUGE3D_THREADS="2")
    assert len(list(package.glob("compute/backends/cpu/__pycache__/lightness_*"))) == 1
    assert run(score) == "loaded"
