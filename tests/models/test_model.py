import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import gauge3d
from gauge3d.datasets.tables import features_of
from gauge3d.geometry.sample import sample_cloud
from gauge3d_models.catalog import DEFAULT_MODELS, ModelError, find_model, list_models
from gauge3d_models.features import FeatureSet
from gauge3d_models.model import load_model, serialise
from gauge3d_models.training import train

named = features_of("msissm").columns

SHIPPED = ["msissm-paper-v1", "msissm-v1", "msissm-v2"]

# A name fixes its scores for good. If these tests fail, give the changed model a new name; never edit the numbers.
PINNED = {
    "msissm-paper-v1": (
        "3c314b590eab89cd2743dfa1e7e62df4555f026fc9c5696a7bfe76d90b68d9f2",
        [0.9488873709, 0.9500747625, 0.9491114987, 0.8333335382, 0.5699484615],
    ),
    "msissm-v1": (
        "0aee868cad8b69796cd8a6ced0a06600620967a9741cf77b7445c8b4f917c677",
        [1.0, 0.9956348508, 0.8864383312, 0.5583676643, 0.2219336526],
    ),
    "msissm-v2": (
        "881463c9d8eb3b12d773cdaefe9365feb675a3f71fa7a0c6bd4e1038ffd4c41a",
        [1.0, 0.9956348508, 0.8864383312, 0.5583676643, 0.2219336526],
    ),
}


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_never_changes(name):
    model, (sha256, scores) = load_model(name), PINNED[name]
    assert (model.name, model.sha256) == (name, sha256)
    features = np.outer([0, 0.05, 0.3, 0.6, 1], np.linspace(0.4, 1, 45))
    np.testing.assert_allclose(model.predict(named(features)).score, scores, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_score_depends_on_neither_batch_nor_threads(name, set_threads):
    model, features = load_model(name), np.random.default_rng(0).uniform(0, 1, (37, 45))
    set_threads(1)
    alone = [model.predict(named(row[None])).score[0] for row in features]
    for threads in (1, 2, 3):
        set_threads(threads)
        assert model.predict(named(features[::-1])).score[::-1].tolist() == alone
        assert model.predict(named(np.asfortranarray(features))).score.tolist() == alone
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda row: load_model(name).predict(named([row])).score[0], features)) == alone


@pytest.mark.parametrize("name", SHIPPED)
def test_the_interval_surrounds_the_score_within_the_scale(name):
    score, low, high = load_model(name).predict(named(np.outer(np.linspace(0, 2, 20), np.ones(45))))
    assert ((low >= 0) & (low < score) & (score <= high) & (high <= 1)).all()
    assert score.dtype == low.dtype == high.dtype == np.float64


def test_no_rows_give_no_scores():
    assert load_model(DEFAULT_MODELS["msissm"]).predict(named(np.empty((0, 45)))).score.shape == (0,)


@pytest.mark.parametrize("features", [{"luma_high_a": 0}, named(np.full((1, 45), np.nan)), named(-np.ones((1, 45)))])
def test_impossible_features_are_refused(features):
    with pytest.raises(ModelError, match="features must"):
        load_model(DEFAULT_MODELS["msissm"]).predict(features)


@pytest.mark.parametrize("recipe", ["monotone", "paper"])
@pytest.mark.parametrize("names", [("blur", "noise"), ("a_x_1", "a_x_2", "b_x_1", "b_x_2")])
def test_a_model_takes_any_features_and_finds_them_by_name(tmp_path, ratings, recipe, names):
    few = replace(ratings, values=ratings.values[:, : len(names)], features=FeatureSet("toy", names))
    trained = train(few, recipe, interval=False)
    (tmp_path / "m.safetensors").write_bytes(serialise(trained.network, trained.info | {"margin": 0.2}))
    model, columns = load_model(tmp_path / "m.safetensors"), few.features.columns(few.values)
    assert model.features == ("toy", names)
    scores = model.predict({"another": 7, **dict(reversed(columns.items()))}).score
    assert scores.tolist() == model.predict(columns).score.tolist()
    assert np.corrcoef(scores, ratings.mos)[0, 1] > 0.9


@pytest.mark.parametrize(("metric", "message"), [("toy", "serves toy"), ("msissm", "takes 'blur', which msissm")])
def test_a_metric_refuses_a_model_of_other_features(tmp_path, ratings, metric, message):
    other = replace(ratings, values=ratings.values[:, :1], features=FeatureSet(metric, ("blur",)))
    (tmp_path / "m.safetensors").write_bytes(train(other, "monotone").to_bytes())
    with pytest.raises(gauge3d.InputError, match=message):
        gauge3d.score(sample_cloud(900), sample_cloud(900), ["msissm"], model=tmp_path / "m.safetensors")


@pytest.mark.parametrize(("module", "absent"), [("catalog", "numpy torch"), ("model", "scipy matplotlib gauge3d")])
def test_imports_stay_light(module, absent):
    code = f"import sys, gauge3d_models.{module}; print(*sys.modules)"
    assert not set(absent.split()) & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_a_users_folder_adds_models_but_shadows_none(tmp_path, monkeypatch):
    for name in ("mine", "msissm-v1", "MSISSM-v7", "not a name"):
        shutil.copy(find_model("msissm-paper-v1"), tmp_path / f"{name}.safetensors")
    monkeypatch.setenv("GAUGE3D_MODELS_DIR", str(tmp_path))
    assert [item["name"] for item in json.loads(json.dumps(list_models(tmp_path)))] == ["gauge-v1", *SHIPPED, "mine"]
    assert load_model("mine").sha256 == PINNED["msissm-paper-v1"][0]
    assert load_model("msissm-v1").sha256 == PINNED["msissm-v1"][0]
    with pytest.raises(ModelError, match="kept for a model that gauge3d ships"):
        load_model(tmp_path / "msissm-v1.safetensors")


def test_only_names_are_looked_up(tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(find_model(DEFAULT_MODELS["msissm"]), tmp_path / "outside.safetensors")
    for name in ("../outside", str(tmp_path / "outside"), "", "msissm-v1\n", "a\0b", "x" * 500, "missing"):
        with pytest.raises(ModelError, match=r"unknown model .* choose from gauge-v1, msissm-paper-v1, msissm-v1"):
            find_model(name, tmp_path / "models")


def test_loading_is_cached_until_the_file_is_replaced(tmp_path):
    path, shipped = tmp_path / "mine.safetensors", load_model(DEFAULT_MODELS["msissm"])
    path.write_bytes(serialise(shipped.network, shipped.info | {"margin": 0.1}))
    assert load_model(path) is load_model(str(path))
    (tmp_path / "new").write_bytes(serialise(shipped.network, shipped.info | {"margin": 0.2}))
    os.utime(tmp_path / "new", ns=(0, path.stat().st_mtime_ns))  # The same size and date.
    (tmp_path / "new").replace(path)
    assert load_model(path).margin == 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "newer release"),
        ({"ceiling": 2}, "newer release"),
        ({"architecture": "gauge"}, "damaged"),
        ({"architecture": "forest"}, "newer release"),
        ({"architecture": "paper"}, "damaged"),
        ({"margin": -1}, "damaged"),
    ],
)
def test_a_file_that_this_release_cannot_use_is_refused(tmp_path, change, message):
    shipped = load_model(DEFAULT_MODELS["msissm"])
    (tmp_path / "m.safetensors").write_bytes(serialise(shipped.network, shipped.info | change))
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path / "m.safetensors")


@pytest.mark.parametrize(
    "content", [b"", pickle.dumps({"weights": [1.0]}), find_model(DEFAULT_MODELS["msissm"]).read_bytes()[:-9]]
)
def test_an_empty_pickled_or_truncated_file_is_refused(tmp_path, content):
    (tmp_path / "m.safetensors").write_bytes(content)
    with pytest.raises(ModelError, match=r"m\.safetensors is not a model"):
        load_model(tmp_path / "m.safetensors")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"cannot read the model .*gone\.safetensors"):
        load_model(tmp_path / "gone.safetensors")
