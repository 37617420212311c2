import json
import subprocess
import sys

import pytest

import gauge3d
from gauge3d.compute import gpu_count
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d_cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cloud = sample_cloud(3000)
    write_ply("ref.ply", cloud)
    write_ply("half.ply", gauge3d.PointCloud(cloud.points[::2], cloud.colors[::2]))
    (tmp_path / "cut.ply").write_bytes((tmp_path / "ref.ply").read_bytes()[:2000])


def test_json_holds_the_librarys_results(capsys):
    assert main(["score", "ref.ply", "half.ply", "ref.ply", "--json", "--peak", "255", "--solver", "qr"]) == 0
    half, same = json.loads(capsys.readouterr().out)
    assert half["scores"] == gauge3d.score("ref.ply", "half.ply", peak=255, solver="qr").scores
    assert (same["scores"]["msissm"], same["scores"]["d1_psnr"]) == (1, "Infinity")


def test_the_table_shows_the_peak_and_where_it_came_from(capsys):
    assert main(["score", "ref.ply", "half.ply", "--metric", "d1", "--metric", "d2"]) == 0
    header, row, *notes = capsys.readouterr().out.splitlines()
    assert header.split() == ["distorted", "points", "d1_psnr", "d2_psnr"]
    assert row.split()[2] == f"{gauge3d.score('ref.ply', 'half.ply').scores['d1_psnr']:.2f}"
    assert {"peak: 31 (bit depth)", "normals: estimated"} <= set(notes)


def test_a_bad_decode_exits_2_after_the_others_are_scored(capsys):
    assert main(["score", "ref.ply", "cut.ply", "half.ply", "--json"]) == 2
    output = capsys.readouterr()
    cut, half = json.loads(output.out)
    assert (cut["error"]["code"], cut["scores"], half["error"]) == ("truncated_file", {}, None)
    assert output.err.startswith("gauge3d: cut.ply: truncated")


def test_a_bad_reference_exits_2(capsys):
    assert main(["score", "cut.ply", "half.ply"]) == 2
    assert capsys.readouterr().err.startswith("gauge3d: cut.ply: truncated")


def test_a_name_cannot_steer_the_terminal(capsys):
    main(["score", "ref.ply", "\x1b[2J.ply"])
    main(["score", "\x1b[2J.ply", "ref.ply"])
    assert "\x1b" not in "".join(capsys.readouterr())


@pytest.mark.skipif(gpu_count(), reason="there is a GPU")
def test_cuda_without_a_gpu_fails(capsys):
    assert main(["score", "ref.ply", "half.ply", "--device", "cuda"]) == 3
    assert capsys.readouterr().out == ""


def test_help_and_the_client_import_no_numerical_code():
    program = "import sys, gauge3d.client, gauge3d_cli.commands.score; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.skipif(gpu_count(), reason="a GPU needs torch")
def test_the_default_metrics_do_not_wait_for_torch():
    program = "import sys; from gauge3d_cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program, "score", "ref.ply", "half.ply"]).returncode == 0
