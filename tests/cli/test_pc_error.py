"""`gauge3d pc-error` against what pc_error 0.14.2 printed for the same generated clouds and flags."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from core import generated
from gauge3d import PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d_cli.main import main

RESULTS = json.loads(Path(__file__).with_name("pc_error_results.json").read_text())
COMMAND = Path(sys.executable).with_name("gauge3d-pc-error")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(case, common="-a a.ply -b b.ply -c 1 -d 1 -r 1023"):
        clouds, *flags = case.split()
        a, b = getattr(generated, clouds)()
        write_ply("a.ply", a)
        write_ply("b.ply", b)
        write_ply("n.ply", PointCloud(a.points[::-1], normals=a.normals))
        assert main(["pc-error", *common.split(), *flags]) == 0
        *lines, last = capsys.readouterr().out.splitlines()
        assert last.startswith("Job done! ")
        return lines

    return run


def values(lines):
    return [float(line.split(":")[-1]) for line in lines if line.startswith(" ")]


@pytest.mark.parametrize("case", RESULTS["values"])
def test_every_mode_gives_the_originals_values(run, case):
    assert values(run(case)) == pytest.approx(RESULTS["values"][case], rel=1e-6, abs=0)


@pytest.mark.parametrize("case", RESULTS["lines"])
def test_the_lines_are_the_originals(run, case):
    lines, expected = run(case), RESULTS["lines"][case]
    for line, original in zip(lines, expected, strict=True):
        assert line.split(": ")[0] == original.split(": ")[0] if line.startswith(" ") else line == original
    assert values(lines) == pytest.approx(values(expected), rel=1e-6, abs=0)


def test_real_output_is_the_same_to_the_letter(data):
    flags = ["--fileA=loot/reference.ply", "--fileB=loot/octree_r03.ply", "--color", "--hausdorff=1", "-r", "1023"]
    output = subprocess.check_output([COMMAND, *flags], cwd=data / "clouds", text=True)
    assert output.splitlines()[:-1] == (data / "pc_error_output_loot_octree_r03.txt").read_text().splitlines()[:-1]


def test_long_and_short_flags_mean_the_same(run):
    long = "--fileA=a.ply --fileB=b.ply --inputNorm=n.ply --color --lidar=1 --hausdorff --singlePass --resolution=63"
    assert run("unique", long) == run("unique", "-a a.ply -b b.ply -n n.ply -c 1 -l 1 -d 1 -s 1 -r 63")


@pytest.mark.parametrize("flags", ["--colour=1", "--col=1", "--color=2", "--mseSpace=3", "stray", "-b cut.ply"])
def test_a_bad_flag_or_a_truncated_file_fails_and_prints_no_result(run, flags):
    run("unique")
    Path("cut.ply").write_bytes(Path("b.ply").read_bytes()[:-40])
    done = subprocess.run([COMMAND, "-a", "a.ply", "-b", "b.ply", *flags.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert flags.split("=")[0].split()[-1] in done.stderr


def test_torch_is_not_imported(run):
    run("unique")
    program = "import sys; from gauge3d_cli.main import pc_error; sys.exit(pc_error() or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program, "-a", "a.ply", "-b", "b.ply", "-c", "1"]).returncode == 0


def test_what_the_original_would_misread_is_refused(tmp_path, capsys):
    points = np.random.default_rng(0).integers(0, 64, (100, 3))
    np.savez(path := tmp_path / "a.npz", points=points, reflectance=points[:, 0] / 64)
    for flags, cause in (["-n", str(path)], "given for the normals, has none"), (["--lidar"], "whole numbers"):
        assert main(["pc-error", "-a", str(path), "-b", str(path), *flags]) == 2
        output = capsys.readouterr()
        assert (output.out, cause in output.err) == ("", True)
