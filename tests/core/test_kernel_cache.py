import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gauge3d

PROGRAM = """
import sys, numpy as np
from gauge3d.compute import get_device
from gauge3d.spatial.curves import find_runs
print(find_runs(get_device("cpu"), np.array([1, 1, 2]), (0,)), "compiled" if "numba" in sys.modules else "loaded")
"""


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(gauge3d.__file__).parent, tmp_path / "site/gauge3d", ignore=ignore)


@pytest.fixture
def run(tmp_path, package):
    environment = os.environ | {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    return lambda: subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True).strip()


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
    source.write_text(source.read_text().replace("= i == 0 or changed", "= i <= 1 or  changed"))
    assert run() == "[0 1 2 3] compiled"
