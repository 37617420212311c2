"""Without torch, the defaults work, and what needs it names the extra in one line."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from gauge3d import PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud

HIDE_TORCH = "import sys; sys.modules['torch'] = None; "


def without_torch(program, *arguments):
    command = [sys.executable, "-c", HIDE_TORCH + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def gauge3d(*arguments):
    return without_torch("from gauge3d_cli.main import main; sys.exit(main())", *arguments)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, cloud = tmp_path_factory.mktemp("pair"), sample_cloud(5000)
    write_ply(folder / "reference.ply", cloud)
    write_ply(folder / "decode.ply", PointCloud(cloud.points, cloud.colors & 0xF0))
    return folder / "reference.ply", folder / "decode.ply"


def test_only_extras_depend_on_torch():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert not any("torch" in requirement for requirement in project["dependencies"])


def test_the_default_score_needs_no_torch(pair):
    assert gauge3d("score", *pair).returncode == 0


@pytest.mark.parametrize("flags", [("--solver", "qr"), ("--model", "msissm-paper-v1")])
def test_an_option_that_needs_torch_names_the_extra(pair, flags):
    outcome = gauge3d("score", *pair, "--metric", "msissm", *flags)
    assert (outcome.returncode, "Traceback" in outcome.stderr) == (2, False)
    assert "with its `torch` extra" in outcome.stderr.splitlines()[-1]


def test_importing_the_losses_names_the_extra():
    assert (
        without_torch("import gauge3d.losses").stderr.splitlines()[-1].startswith("ImportError: gauge3d.losses needs")
    )
