import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gauge3d.datasets.tables import features_of
from gauge3d_models.catalog import DEFAULT_MODELS
from gauge3d_models.features import Grid
from gauge3d_models.model import load_model
from gauge3d_models.monotone import MonotoneNetwork, shapes
from gauge3d_models.network import run_network

FEATURES = arrays(np.float64, 45, elements=st.floats(0, 2))
MSISSM = features_of("msissm")
STEPS = st.floats(1e-6, 1)


def check_promises(network, features, step):
    scores = run_network(network, np.vstack([np.zeros(45), features, features + step * np.eye(45)]))
    assert scores[0] == 1
    assert 0 < scores[1] <= 1
    assert (scores[2:] < scores[1]).all()


@given(FEATURES, STEPS)
def test_the_default_falls_strictly_as_any_feature_grows(features, step):
    check_promises(load_model(DEFAULT_MODELS["msissm"]).network, features, step)


@given(FEATURES, STEPS, st.integers(0, 2**32 - 1))
def test_so_does_a_network_with_any_parameters(features, step, seed):
    rng = np.random.default_rng(seed)
    network = MonotoneNetwork(
        {name: rng.uniform(-1, 1, shape) for name, shape in shapes(Grid.of(MSISSM.names)).items()}, MSISSM.names
    )
    check_promises(network, features, step)


def test_the_default_is_flat_at_neither_end():
    levels = np.array([0, 0.001, 1.05, 1.051])  # Rated stimuli reach about 1.05.
    scores = load_model(DEFAULT_MODELS["msissm"]).predict(dict.fromkeys(MSISSM.names, levels)).score
    assert scores[0] - scores[1] > 5e-5
    assert scores[2] - scores[3] > 5e-5


def test_the_three_axes_count_alike():
    features = np.random.default_rng(0).uniform(0, 1, (9, 5))
    rows = [features.ravel(), features[:, [2, 0, 1, 3, 4]].ravel()]
    first, second = load_model(DEFAULT_MODELS["msissm"]).predict(MSISSM.columns(rows)).score
    assert abs(first - second) < 1e-14
