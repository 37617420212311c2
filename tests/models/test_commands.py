import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import gauge3d
from cloud_damage import cut_off
from gauge3d import datasets
from gauge3d.datasets.tables import features_of
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d_cli.main import main
from gauge3d_models.catalog import find_model
from gauge3d_models.model import load_model
from gauge3d_models.network import run_network
from gauge3d_models.training import train


@pytest.fixture
def pairs(tmp_path, write_table):
    """A table of three contents at four levels of colour noise, with the contents interleaved."""
    (tmp_path / "clouds").mkdir()
    rows = []
    for seed in range(3):
        cloud = sample_cloud(3000, seed)
        write_ply(tmp_path / f"clouds/{seed}.ply", cloud)
        for mos, size in [(4.5, 2), (3.5, 5), (2.5, 12), (1.5, 30)]:
            colors = np.clip(cloud.colors + np.random.default_rng(seed).normal(0, size, cloud.colors.shape), 0, 255)
            write_ply(tmp_path / f"clouds/{seed}_{size}.ply", gauge3d.PointCloud(cloud.points, colors.astype(np.uint8)))
            rows.append((mos, f"clouds\\{seed}.ply", f"clouds/{seed}_{size}.ply", f"ball{seed}"))
    columns = zip(*sorted(rows), strict=True)
    return write_table("pairs.csv", **dict(zip(["MOS", "Reference", "Distorted", "Content"], columns, strict=True)))


def test_train_writes_a_model_that_predicts_and_a_card(tmp_path, table, ratings, command):
    outcome = command("train", table, "--out", tmp_path / "models" / "mine")
    model = load_model(outcome["model"])
    assert (model.name, model.sha256) == ("mine", hashlib.sha256(Path(outcome["model"]).read_bytes()).hexdigest())
    score, low, high = model.predict(ratings.features.columns(ratings.values))
    assert np.sqrt(np.mean((score - ratings.target) ** 2)) < 0.1
    assert np.mean((low <= ratings.target) & (ratings.target <= high)) > 0.85
    assert model.margin < 0.2
    card = (tmp_path / "models" / "mine.md").read_text(encoding="utf-8")
    assert model.sha256 in card
    assert "| lab | 48 | 1 to 5 |" in card


def test_the_paper_recipe_learns_and_follows_only_its_seed(ratings, set_threads):
    state = torch.get_rng_state()
    first = train(ratings, "paper", seed=1, interval=False)
    assert stats.spearmanr(run_network(first.network, ratings.values), ratings.mos).statistic > 0.9
    set_threads(2)
    assert train(ratings, "paper", seed=1, interval=False).to_bytes() == first.to_bytes()
    other = train(ratings, "paper", seed=2, interval=False)
    assert (run_network(other.network, ratings.values) != run_network(first.network, ratings.values)).all()
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == 2


def test_the_documented_command_rebuilds_the_default(data, tmp_path, command):
    command("train", data / "ratings/sjtu.csv", data / "ratings/mpccd.csv", "--out", tmp_path / "rebuilt")
    features = features_of("msissm").columns(np.random.default_rng(0).uniform(0, 1, (20, 45)))
    rebuilt, shipped = load_model(tmp_path / "rebuilt.safetensors"), load_model("msissm-v1")
    np.testing.assert_allclose(rebuilt.predict(features), shipped.predict(features), atol=1e-3)


def test_train_replaces_a_model_only_when_told_to(tmp_path, table, command, refusal):
    path = tmp_path / "mine.safetensors"
    path.write_bytes(b"earlier work")
    assert "--force" in refusal("train", table, "--out", path)
    assert path.read_bytes() == b"earlier work"
    assert command("train", table, "--out", path, "--force")["sha256"] == load_model(path).sha256


def test_a_model_trained_on_pairs_of_clouds_scores_by_name(tmp_path, pairs, command, monkeypatch):
    command("train", pairs, "--out", tmp_path / "models/mine.safetensors", "--device", "cpu")
    monkeypatch.setenv("GAUGE3D_MODELS_DIR", str(tmp_path / "models"))
    good, bad = (
        gauge3d.score(tmp_path / "clouds/0.ply", tmp_path / f"clouds/0_{size}.ply", ["msissm"], model="mine")
        for size in (2, 30)
    )
    assert good.details["msissm"]["model"] == "mine"
    assert good.scores["msissm"] > 0.7 > 0.3 > bad.scores["msissm"]


@pytest.mark.parametrize("with_ladders", [False, True])
def test_the_gauge_recipe_trains_on_a_users_pairs(tmp_path, pairs, write_table, command, with_ladders):
    decodes = [f"clouds/0_{size}.ply" for size in (12, 2, 5)]
    columns = {"content": ["ball0"] * 3, "ladder": ["noise"] * 3, "step": [3, 1, 2], "reference": ["clouds/0.ply"] * 3}
    flags = ["--recipe", "gauge", *["--ladders", write_table("steps.csv", **columns, distorted=decodes)] * with_ladders]
    outcome = command("train", pairs, "--out", tmp_path / "mine", *flags)
    assert outcome["chosen"] == ("base and correction" if with_ladders else "base alone")
    report = command("evaluate", pairs, "--resamples", 0, *flags)
    assert report["datasets"]["pairs"]["fold_average"]["srocc"] == pytest.approx(1)

    reference = gauge3d.read(tmp_path / "clouds/0.ply")
    scorer = gauge3d.Scorer(reference, gauge3d.Options(["gauge"], model=outcome["model"]))
    ladder = [reference, *(tmp_path / f"clouds/0_{size}.ply" for size in (2, 30)), cut_off(0.2)(reference, None)]
    same, good, bad, cut = (result.scores["gauge"] for result in scorer.score_all(ladder))
    assert same == 1 > good > 0.7 > 0.3 > max(bad, cut)


def test_each_model_applies_to_the_metric_that_it_serves(tmp_path, pairs, command, refusal):
    mine = shutil.copy(find_model("gauge-v1"), tmp_path / "mine.safetensors")
    pair = "score", tmp_path / "clouds/0.ply", tmp_path / "clouds/0_5.ply"
    for models, expected in ([mine], "msissm-v2"), (["msissm-v1", mine], "msissm-v1"):
        details = command(*pair, *(f"--model={model}" for model in models))[0]["details"]
        assert (details["gauge"]["model"], details["msissm"]["model"]) == ("mine", expected)
    assert "mine and gauge-v1 both serve gauge" in refusal(*pair, "--model", mine, "--model", "gauge-v1")


def test_faulty_ladders_are_refused(tmp_path, pairs, write_table, refusal):
    steps = write_table("steps.csv", content=["a", "A"], ladder=["x", "x"], step=[1, 1])
    train = "train", pairs, "--out", tmp_path / "mine", "--ladders", steps
    assert "line 3: step 1 is in the ladder x of a twice" in refusal(*train, "--recipe", "gauge")
    assert "the recipe monotone takes no ladders" in refusal(*train)
    write_table("steps.csv", content=["a", "a", "a."], ladder=["x"] * 3, step=[1, 2, 3])
    assert "line 4: the ladder x of a. has no other step" in refusal(*train, "--recipe", "gauge")


def test_python_trains_and_evaluates_from_pairs_of_clouds_as_the_command_does(tmp_path, pairs, command):
    trained = datasets.train(pairs, tmp_path / "mine", device="cpu")
    assert trained == command("train", pairs, "--out", tmp_path / "mine", "--force")
    report = datasets.evaluate([pairs], model=trained["model"], resamples=20)
    assert report == command("evaluate", pairs, "--model", trained["model"], "--resamples", 20)
    assert report["datasets"]["pairs"]["fold_average"]["srocc"] == pytest.approx(1)
    with pytest.raises(gauge3d.InputError, match="only one of"):
        datasets.evaluate(pairs, recipe="paper", metric="d1_psnr")


@pytest.mark.parametrize(("metric", "subject"), [("gauge", "gauge-v1"), ("msissm", "msissm-v2"), ("y_psnr", "y_psnr")])
def test_evaluate_scores_pairs_of_clouds(pairs, command, metric, subject):
    report = command("evaluate", pairs, "--metric", metric, "--resamples", 20)
    assert (report["subject"], report["seen_contents"]) == (subject, [])
    assert report["datasets"]["pairs"]["fold_average"]["srocc"] == pytest.approx(1)


def test_a_score_that_never_varies_has_no_figures(pairs, command):
    figures = command("evaluate", pairs, "--metric", "d1_psnr", "--resamples", 20)["datasets"]["pairs"]
    assert set(figures["pooled"].values()) == {None}


def test_a_faulty_pair_is_named_with_its_line(tmp_path, pairs, refusal):
    (tmp_path / "clouds/1_30.ply").write_bytes(b"")
    assert "line 3: 1_30.ply" in refusal("evaluate", pairs)
    (tmp_path / "clouds/1_30.ply").unlink()
    assert "line 3: there is no file" in refusal("evaluate", pairs)


def test_one_reference_cannot_be_two_contents(pairs, refusal):
    pairs.write_text(pairs.read_text().replace("ball0", "other", 1))
    assert "0.ply is also the reference of other" in refusal("evaluate", pairs)


@pytest.mark.parametrize("mapping", ["logistic", "gaussian"])
def test_evaluate_takes_a_column_where_lower_is_better(write_table, ratings, command, mapping):
    path = write_table("t.csv", content=ratings.content, mos=ratings.mos, error=100 - 7 * ratings.mos)
    figures = command("evaluate", path, "--column", "error", "--mapping", mapping, "--resamples", 20)["datasets"]["t"]
    assert figures["pooled"]["srocc"] == pytest.approx(-1)
    assert figures["pooled"]["plcc"] > 0.99
    assert figures["pooled"]["rmse"] < 0.15
    assert figures["coverage"] is None


def test_one_content_has_ranks_but_no_mapping_and_trains_nothing(tmp_path, table, command, refusal):
    table.write_text("\n".join(table.read_text().splitlines()[:13]))
    figures = command("evaluate", table)["datasets"]["lab"]
    assert figures["pooled"]["srocc"] > 0.9
    assert figures["pooled"]["plcc"] is figures["pooled_low"]["srocc"] is None
    assert "two contents" in refusal("train", table, "--out", tmp_path / "mine")
    assert "too few contents" in refusal("evaluate", table, "--recipe", "monotone")


def test_evaluate_warns_of_contents_that_the_model_was_trained_on(table, capsys):
    table.write_text(table.read_text().replace("bee", "Loot"))
    assert main(["evaluate", str(table), "--resamples", "20"]) == 0
    output = capsys.readouterr()
    assert "msissm-v2 was trained on loot, so these figures are not leak-free" in output.err
    assert "msissm-v2 on lab: 48 stimuli in 4 folds" in output.out


@pytest.mark.parametrize("reverse", [False, True])
def test_train_warns_of_ratings_that_run_backwards(tmp_path, write_table, ratings, capsys, reverse):
    features = dict(zip(features_of("msissm").names, ratings.values.T, strict=True))
    path = write_table("dmos.csv", content=ratings.content, mos=6 - ratings.mos if reverse else ratings.mos, **features)
    assert main(["train", str(path), "--out", str(tmp_path / "mine")]) == 0
    _, *warnings = capsys.readouterr().err.splitlines()  # No progress bar either, as this is no terminal.
    assert ["does not predict dmos" in line for line in warnings] == [True] * reverse


def test_pairs_are_scored_on_the_device_of_the_environment(pairs, refusal, monkeypatch):
    monkeypatch.setenv("GAUGE3D_DEVICE", "abacus")
    assert "unknown device 'abacus'" in refusal("evaluate", pairs)


def test_a_label_cannot_steer_the_terminal(table, capsys):
    table.write_text(table.read_text().replace("blur", "\x1b[2J"))
    assert main(["evaluate", str(table.rename(table.with_stem("\x1b[1m"))), "--resamples", "0"]) == 0
    assert "\x1b" not in "".join(capsys.readouterr())


def test_users_labels_stay_text_in_plot_and_card(tmp_path, table, command):
    table.write_text(table.read_text().replace("blur", r"_$\bad{$<b>").replace("ant", "<b>[a](b)|"))
    command("evaluate", table, "--resamples", 0, "--plot", tmp_path / "plot.svg")
    assert r"_$\bad{$&lt;b&gt;" in (tmp_path / "plot.svg").read_text(encoding="utf-8")
    command("train", table, "--out", tmp_path / "mine")
    assert r"\<b\>\[a\](b)\|" in (tmp_path / "mine.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train lab.csv --out msissm-v2", "kept for a model that gauge3d ships"),
        ("train lab.csv --out é", "cannot name a model"),
        ("train gone.csv --out mine", "cannot read gone.csv"),
        ("train lab.csv --out mine --scale 5 1", "--scale"),
        ("train lab.csv --out mine --scale 0 1", "outside the scale 0 to 1"),
        ("train gone.csv --out lab.csv/models/mine", "cannot write lab.csv/models/mine"),
        ("evaluate lab.csv --model gone", "unknown model 'gone'"),
        ("evaluate lab.csv --column psnr", "no column named 'psnr'"),
        ("evaluate lab.csv --train lab.csv", "--train needs --recipe"),
        ("evaluate lab.csv --plot lab.csv", "must end in"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(tmp_path, table, refusal, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*arguments.split())
    assert list(tmp_path.iterdir()) == [table]
