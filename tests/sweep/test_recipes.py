import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from gauge3d import InputError
from gauge3d.sweep.recipes.reading import read_recipe
from gauge3d_cli.main import main
from sweep.recipes import RECIPE, write_recipe

COMMAND = ["sweep", "recipe.toml", "--no-figures", "--device", "cpu"]
WORK = Path("gauge3d-out/work")


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_recipe(tmp_path)


def sweep(*flags, status=0):
    """The results, and how many times each stage ran."""
    Path("calls").write_text("")
    assert main([*COMMAND, *flags]) == status
    calls = Counter(line.split()[0] for line in Path("calls").read_text().splitlines())
    return json.loads(Path("gauge3d-out/results.json").read_text()), (calls["encode"], calls["decode"])


def test_a_recipe_gives_points_with_bytes_times_and_records():
    results, calls = sweep("--jobs", "3")
    low, high = results["points"]
    assert (calls, low["class"], [frame["frame"] for frame in low["frames"]]) == ((4, 4), "A", [8, 9])
    size = sum(path.stat().st_size for path in WORK.glob("*/toy/low/*/bitstream.bin"))
    assert low["bits_per_point"] == {"total": 8 * size / 400, "geometry": 8 * 30 / 400}
    assert low["mbit_per_second"]["total"] == pytest.approx(8 * size * 25 / 2 / 1e6)
    assert (low["scores"]["d1_psnr"] < high["scores"]["d1_psnr"], set(low["seconds"])) == (True, {"encode", "decode"})
    (folder,) = WORK.glob("*/toy/low/8")
    (run,) = json.loads((folder / "record.json").read_text())["encode"]["commands"]
    assert (run["arguments"][-1], run["user_seconds"]) == ("32", low["frames"][0]["encode_seconds"])
    assert list(results["programs"]["toy"].values()) == [run["sha256"]]
    assert "slice 5 B" in (folder / "encode.log").read_text()


def test_a_second_run_repeats_only_what_changed(recipe):
    first, _ = sweep()
    assert sweep() == (first, (0, 0))
    recipe.write_text(RECIPE.replace("step = 4", "step = 2"))
    assert sweep()[1] == (2, 2)
    recipe.write_text(recipe.read_text().replace('"-IS", "toy_codec.py", "decode"', '"-I", "toy_codec.py", "decode"'))
    assert sweep()[1] == (0, 4)
    Path("f09.xyz").write_text(Path("f08.xyz").read_text())
    assert sweep()[1] == (2, 2)
    next(WORK.rglob("*.xyz")).write_text("1 2 3\n")
    assert sweep()[1] == (0, 1)
    results, calls = sweep("--metric", "d1,d2")
    assert ("d2_psnr" in results["points"][0]["scores"], calls) == (True, (0, 0))
    Path("toy_codec.py").write_text(Path("toy_codec.py").read_text() + "\n")
    assert sweep()[1] == (4, 4)


def test_a_file_that_the_codec_depends_on_counts(recipe):
    recipe.write_text(RECIPE + 'depends = "weights/*"')
    Path("weights").mkdir()
    for text, calls in ("a", (4, 4)), ("a", (0, 0)), ("b", (4, 4)):
        Path("weights/model").write_text(text)
        assert sweep()[1] == calls


def test_deleted_decodes_are_made_again_only_when_needed():
    first, _ = sweep("--delete-decodes")
    assert not list(WORK.rglob("*.xyz"))
    assert sweep("--delete-decodes") == (first, (0, 0))
    assert sweep("--delete-decodes", "--metric", "d2")[1] == (0, 4)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("encode 32 crash", "ended with status 1. The log"),
        ("encode 32 empty", "left an empty bitstream"),
        ("encode 32 nothing", "left no bitstream"),
        ("encode 32 silent", "log.geometry_bytes matches nothing"),
        ("decode 32 hang", "ran past its time limit of 2 s"),
        ("decode 32 empty", ".xyz empty"),
        ("decode 32 nothing", "did not write"),
    ],
)
def test_a_failed_command_fails_its_row_and_no_stale_file_stands_in(recipe, monkeypatch, fault, message):
    sweep()
    recipe.write_text(("timeout = 2" if "hang" in fault else "") + RECIPE.replace("-IS", "-SI"))
    monkeypatch.setenv("FAULT", fault)
    low, high = sweep("--jobs", "4", status=2)[0]["points"]
    assert (high["error"], low["scores"], low["mbit_per_second"]) == (None, {}, {})
    assert message in low["error"]["detail"]
    assert "ends: the toy starts" + " | the toy is broken" * ("crash" in fault) in low["error"]["detail"]
    monkeypatch.delenv("FAULT")
    assert sweep()[1] == (2 * ("encode" in fault), 2)


def test_a_folder_that_no_recipe_made_is_left_alone(recipe):
    (folder := read_recipe(recipe, WORK).tasks[0].folder).mkdir(parents=True)
    (folder / "mine.ply").write_text("precious")
    low, high = sweep(status=2)[0]["points"]
    assert ("no recipe made" in low["error"]["detail"], high["error"]) == (True, None)
    assert [path.read_text() for path in folder.iterdir()] == ["precious"]


def test_an_interrupted_run_leaves_no_process_and_goes_on():
    Path("calls").touch()
    command = [sys.executable, "-m", "gauge3d_cli", *COMMAND, "--jobs", "1"]
    with subprocess.Popen(command, env=os.environ | {"FAULT": "decode 4 hang"}) as process:
        while "decode 4 " not in (calls := Path("calls").read_text()) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, psutil.pid_exists(int(calls.split()[-1]))) == (3, False)
    assert sweep()[1] == (2, 3)


def test_one_bitstream_may_hold_the_whole_sequence(recipe):
    whole = RECIPE[RECIPE.index("[codecs") :].replace("codecs.toy", "codecs.whole").replace('}"]', '}", "{span}"]')
    recipe.write_text(RECIPE + whole + 'whole_sequence = true\nvalues.span = ["{first}", "{count}"]')
    results, calls = sweep("--max-bd-rate", "all=0.5")
    ours, theirs = results["points"][:2], results["points"][2:]
    assert (calls, [point["scores"] for point in ours]) == ((6, 6), [point["scores"] for point in theirs])
    (size,) = (path.stat().st_size for path in WORK.glob("*/whole/low/all/bitstream.bin"))
    assert theirs[0]["bits_per_point"] == {"total": 8 * size / 400, "geometry": 8 * 15 / 400}


def test_a_content_overrides_a_rate_and_a_flag_sets_a_value(recipe):
    text = RECIPE.replace("peak = 1023", "rates.low.step = 16\nrates.toy.high.step = 2").replace('"-IS"', '"{mode}"')
    recipe.write_text('values.mode = "-I"' + text)
    tasks = read_recipe(recipe, WORK, {"mode": "{x} y"}).tasks
    assert [(task.stages["encode"][0][1], task.stages["encode"][0][-1]) for task in tasks[:2]] == [
        ("{x} y", "16"),
        ("{x} y", "2"),
    ]
    with pytest.raises(InputError, match="no 'mood' to set"):
        read_recipe(recipe, WORK, {"mood": ""})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("decoded_suffix", "decode_suffix", "codecs.toy: unknown key 'decode_suffix'; did you mean 'decoded_suffix'"),
        ("peak =", "paek =", "did you mean 'peak'"),
        ("peak = 1023", "peak = -1", "peak must be a positive number"),
        ("peak = 1023", 'normals = "n{frame}.ply"', "there is no file .*n8.ply"),
        ("{bitstream}", "{bitstraem}", r"codecs.toy.encode: {bitstraem} has no value; did you mean {bitstream}"),
        ("{bitstream}", "{bitstream", "cannot be filled in"),
        ("low.step = 32", "low.step = 32, low.stpe = 1", "rates.low: nothing uses {stpe}"),
        ("peak = 1023", "rates.lwo.step = 1", "no such codec has a rate point 'lwo'"),
        ("peak = 1023", "rates.low.stpe = 1", "nothing uses {stpe}"),
        ("count = 2", "count = 3", "there is no file .*f10.xyz"),
        ("f{frame:02}", "f08", "the same file for every frame"),
        ("{python}", "no-such-codec", "no program 'no-such-codec'"),
        ('"{decoded}"', '"out.xyz"', "no command writes {decoded}"),
        ('encode = ["{python}", "-IS",', 'encode = "toy --fast" #', "there is no shell"),
        ("(\\d+)", "\\d+", "needs one group"),
        ('metrics = ["d1"]', 'anchor = "toi"', "no codec 'toi'"),
        ('metrics = ["d1"]', 'max_bd_rate = "al=1"', "unknown score 'al'"),
        ('metrics = ["d1"]', "metrics = 1", "metrics cannot be 1"),
        ('metrics = ["d1"]', 'model = "nobody"', "unknown model 'nobody'"),
        ('class = "A"', "class = A", "line 6"),
    ],
)
def test_a_typo_is_named_before_anything_runs(recipe, capsys, old, new, message):
    recipe.write_text(RECIPE.replace(old, new))
    assert (main(COMMAND), Path("calls").exists()) == (2, False)
    assert re.search(message, capsys.readouterr().err)


@pytest.mark.parametrize(("name", "values", "count"), [("tmc3", ["tmc3", "cloud"], 6), ("draco", ["input"], 8)])
def test_the_example_recipes_are_sound(tmp_path, monkeypatch, name, values, count):
    for program in "draco_encoder", "draco_decoder":
        shutil.copy(shutil.which("true"), program)
    monkeypatch.setenv("PATH", str(tmp_path))
    path = Path(__file__).parents[2] / "examples" / f"{name}.toml"
    assert len(read_recipe(path, WORK, dict.fromkeys(values, sys.executable)).tasks) == count
