"""`gauge3d mm` against what mmetric 1.1.7 printed and wrote for the same files and steps."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gauge3d_cli.main import main
from textured_meshes import BOX, ring, write_obj, write_sequence

CORNERS = "--minPos '{} {} {}' --maxPos '{} {} {}'".format(*BOX.split())
USUAL = f"--useNormal --useFixedPoint {CORNERS} --bilinear"
# The lines of results. Each ends in its numbers.
RESULT = re.compile(
    r"(?!Time)((?:.*(?:PSNR|MSE|mse|c\[|h\. |Ratio|Percentage|PCQM \w+)[^:=]*[:=] ?)|Generated )([-\d.einf]+).*"
)


def steps(models="a_%02d.obj b_%02d.obj", maps=("a_%02d.png", "b_%02d.png"), qt=10, sample=USUAL, pcc="", ibsm=""):
    """The test conditions, on a small grid and small views.

    The views' size is odd. Otherwise the ring's seam lies exactly on a row of pixels, where rounding picks the face.
    """
    parts = ["sequence --firstFrame 3 --lastFrame 4"]
    for side, model, names in zip("AB", models.split(), maps, strict=True):
        parts += [
            f"dequantize --inputModel {model} --useFixedPoint --qp 10 --qt {qt} {CORNERS} --minUv '0 0' --maxUv '1 1' "
            f"--outputModel ID:{side}",
            f"reindex --inputModel ID:{side} --sort oriented --outputModel ID:ordered{side}",
            f"sample -i ID:ordered{side} --mode grid --gridSize=96 --hideProgress 1 -o ID:points{side} {sample} "
            + (names and f"--inputMap '{names}'"),
        ]
    named = " ".join(f"--inputMap{side} '{names}'" for side, names in zip("AB", maps, strict=True) if names)
    parts.append(f"compare --mode ibsm --inputModelA ID:A --inputModelB ID:B {named} --ibsmResolution 301 {ibsm}")
    return " END ".join([*parts, f"compare --mode pcc --inputModelA ID:pointsA --inputModelB ID:pointsB {pcc}"])


def equ(model, flags="--inputMapA a_03.png --inputMapB a_03.png"):
    return f"compare --mode equ --inputModelA a_03.obj --inputModelB {model} {flags}"


TABLES = {"pcc": "--outputCsv pcc.csv", "ibsm": "--outputCsv ibsm.csv", "sample": f"{USUAL} --outputCsv sample.csv"}
CASES = {
    "test conditions": steps(**TABLES | {"pcc": "--resolution 2.7 --hausdorff --outputCsv pcc.csv"}),
    "lossless": steps("a_03.obj same.obj", ("a_03.png", "a_03.png"), **TABLES),
    "two textures named": steps("two_a.obj two_b.obj", ("a_04.png a_03.png", "b_04.png b_03.png"), 0),
    "two textures of materials": steps("two_a.obj two_b.obj", ("", ""), 0),
    "4:2:0 video": steps(maps=("a_64x48_yuv420p.yuv", "b_40x32_yuv420p.yuv")),
    "4:4:4 and RGB video": steps(maps=("a_64x48_yuv444p.yuv", "b_40x32_gbr444p.rgb")),
    "no colour": steps(maps=("", "")),
    "colour on one side": steps(maps=("a_%02d.png", "")),
    "other settings": steps(
        sample="",
        pcc="--singlePass --normalCalcModificationEnable=false --neighborsProc 3 --dropDuplicates 1",
        ibsm="--ibsmCameraCount 5 --ibsmCameraRotation '30 -45 20' --ibsmDisableCulling --ibsmDisableReordering",
    ),
}
EQUALITIES = {
    "renumbered": equ("same.obj"),
    "flipped": equ("flipped.obj"),
    "flipped, unoriented": equ("flipped.obj", "--unoriented --inputMapA a_03.png --inputMapB a_04.png"),
    "next frame": equ("a_04.obj", "--earlyReturn=false --inputMapA a_03.png --inputMapB b_03.png"),
    "decode": equ("b_03.obj", "--inputMapA a_03.png"),
}
RESULTS = Path(__file__).with_name("mm_results.json")


def results_in(log, folder):
    """The lines of results and the cells of tables, each as a label and its value."""
    found = [[line[1], line[2]] for line in map(RESULT.fullmatch, log.splitlines()) if line]
    found += [[line, ""] for line in log.splitlines() if re.match("(meshes|texture maps) are|triangle number", line)]
    for table in sorted(folder.glob("*.csv")):
        header, *rows = (line.split(";") for line in table.read_text().splitlines())
        found += [list(cell) for row in rows for cell in zip(header, row, strict=True) if cell[0] != "processingTime"]
    return found


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    write_sequence(folder := tmp_path_factory.mktemp("sequence"))
    return folder


@pytest.fixture
def run(sequence, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(sequence, tmp_path / "run"))

    def run(line, status=0):
        assert main(["mm", "--device", "cpu", *shlex.split(line)]) == status
        printed = capsys.readouterr()
        assert ("Time on overall processing:" in printed.out) == (status == 0)
        assert status == 0 or "Mean=" not in printed.out
        return printed

    return run


@pytest.mark.parametrize("case", CASES | EQUALITIES)
def test_it_prints_and_writes_what_mmetric_does(run, case):
    ours, theirs = results_in(run((CASES | EQUALITIES)[case]).out, Path()), json.loads(RESULTS.read_text())[case]
    theirs = [line.rsplit("|", 1) for line in theirs]
    assert [label for label, _ in ours] == [label for label, _ in theirs]
    for (label, value), (_, expected) in zip(ours, theirs, strict=True):
        if value != expected:
            assert "Generated" not in label
            margin = (
                {"abs": 0.005} if re.search("psnr|Percentage", label, re.IGNORECASE) else {"rel": 1e-3, "abs": 1e-9}
            )
            assert float(value) == pytest.approx(float(expected), **margin), label


@pytest.mark.parametrize("pair", ["basket_q9", "basket_simplified", "levi_simplified", "colours_q8", "baseball_draco"])
def test_real_pairs_give_mmetrics_numbers(data, monkeypatch, capsys, pair):
    monkeypatch.chdir(data / "mmetric")
    expected = json.loads(Path("expected.json").read_text())["pairs"][pair]
    assert main(["mm", *shlex.split(expected["arguments"])]) == 0
    log, warnings = capsys.readouterr()
    assert list(map(int, re.findall(r"Generated (\d+) points", log))) == expected["samples"]
    assert ("5,982 of 16,384 faces give no samples" in warnings) == (pair == "baseball_draco")
    means = {prefix.strip(): float(value) for prefix, value in re.findall("(.*)Mean=(.*)", log)}
    seven = {"mseF, PSNR(p2point)": "d1", "mseF, PSNR(p2plane)": "d2", **{f"c[{i}],PSNRF": "yuv"[i] for i in range(3)}}
    seven = {prefix: expected["pcc"].get(f"{key}_psnr", 0) for prefix, key in seven.items()}
    seven |= {"GEO PSNR": expected["ibsm"]["geo_psnr"], "Y   PSNR": expected["ibsm"]["y_psnr"]}
    margin = 0.02 if str(expected["distorted_texture"]).endswith(".jpg") else 0.005
    assert {prefix: means[prefix] for prefix in seven} == pytest.approx(seven, abs=margin)
    assert means.get("PCQM", 0) == pytest.approx(expected.get("pcqm", {"pcqm": 0})["pcqm"], rel=0.03)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("render --inputModel a_03.obj", "'render'"),
        ("sample -i a_03.obj -o ID:a --mode sdiv", "--mode 'sdiv'"),
        ("sample -i a_03.obj -o ID:a --mode grid --nbSamplesMin 5", "--nbSamplesMin"),
        ("sample -i a_03.obj --mode grid", "--outputModel is missing"),
        ("dequantize -i a_03.obj -o ID:a --qp 10", "--minPos"),
        ("dequantize -i a_%s.obj -o ID:a", "a_%s.obj"),
        ("dequantize -i a_03.obj -o missing/a.obj", "missing/a.obj cannot be written"),
        ("compare --mode topo --inputModelA a_03.obj --inputModelB b_03.obj", "'topo'"),
        ("compare --mode pcc --inputModelA a_03.obj --inputModelB b_03.obj", "on the mesh a_03.obj"),
        ("compare --inputModelA a_03.obj --inputModelB ID:b", "ID:b"),
        (steps(ibsm="--ibsmRenderer gl12_raster"), "gl12_raster"),
        (steps(maps=("a_%02d.png", "gone.png")), "the texture gone.png: cannot be read"),
        (steps("two_a.obj two_b.obj", ("a_03.png", "b_03.png"), 0), "need 2 textures"),
        (steps().replace("lastFrame 4", "lastFrame 5"), "a_05.obj: cannot be read"),
        (steps("a_03.obj b_03.obj", ("a_03.png", "b_40x32_yuv420p.yuv")).replace("Frame 4", "Frame 5"), "holds 2"),
    ],
)
def test_what_it_cannot_do_exits_2_and_is_named(run, line, named):
    assert named in run(line, 2).err


@pytest.mark.parametrize("lost", ["b_04.png", "two_b.mtl"])
def test_a_texture_of_a_material_that_cannot_be_opened_is_an_error(run, lost):
    Path(lost).unlink()
    assert lost in run(steps("two_a.obj two_b.obj", ("", ""), 0), 2).err


def test_views_with_no_pixel_in_common_are_an_error(run):
    points, faces, uvs = ring(6)
    write_obj(Path("far.obj"), points + 1e6, faces, uvs)
    line = "compare --mode ibsm --inputModelA a_03.obj --inputModelB far.obj --ibsmResolution 64"
    assert "no pixel of any view" in run(line, 2).err


def test_texture_coordinates_that_are_still_quantised_get_a_warning(run):
    assert "is --qt missing?" in run(steps(qt=0)).err


@pytest.mark.parametrize("suffix", ["obj", "ply"])
def test_models_that_are_written_give_the_same_results_in_a_later_run(run, suffix):
    line = steps("two_a.obj two_b.obj", ("a_04.png a_03.png", "b_04.png b_03.png"), 0)
    expected = results_in(run(line).out, Path())
    line = re.sub(r"ID:(points.)", r"\1.ply", line)
    sequence, *others = re.sub(r"ID:(\w+)", rf"\1.{suffix}", line).split(" END ")
    found = [result for step in others for result in results_in(run(f"{sequence} END {step}").out, Path())]
    assert sorted(found) == sorted(expected)


def test_the_views_can_be_saved(run):
    run(steps(ibsm="--ibsmCameraCount 3 --ibsmOutputPrefix view"))
    assert len(list(Path().glob("view_[01]_[012]_*.png"))) == 2 * 3 * 4
    assert 0.05 < (np.asarray(Image.open("view_1_1_dis.png"))[..., 3] == 255).mean() < 0.6


def test_it_is_installed_under_its_own_name(sequence):
    command = Path(sys.executable).with_name("gauge3d-mm")
    command = [command] if command.exists() else [sys.executable, "-c", "import gauge3d_cli.main as m; exit(m.mm())"]
    done = subprocess.run([*command, *shlex.split(equ("same.obj"))], cwd=sequence, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("meshes are equal")) == (0, 1)
