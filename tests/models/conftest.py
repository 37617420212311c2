import csv
import json

import numpy as np
import pytest
import torch

from gauge3d.datasets.tables import features_of
from gauge3d_cli.main import main
from gauge3d_models.ratings import make_ratings


@pytest.fixture
def ratings():
    """Four made-up contents of twelve stimuli, whose ratings fall as their features grow."""
    rng = np.random.default_rng(0)
    damage = np.tile(np.linspace(0.1, 0.9, 12), 4)
    features = damage[:, None] * rng.uniform(0.8, 1.2, (48, 45))
    mos = np.clip(5.3 - 4.6 * damage + rng.normal(0, 0.15, 48), 1, 5)
    content = np.repeat(["ant", "bee", "cat", "dog"], 12).tolist()
    return make_ratings("lab", content, mos, features, (1, 5), ["blur", "noise"] * 24, features_of("msissm"))


@pytest.fixture
def write_table(tmp_path):
    def write(name, **columns):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return tmp_path / name

    return write


@pytest.fixture
def table(write_table, ratings):
    features = dict(zip(features_of("msissm").names, ratings.values.T, strict=True))
    return write_table("lab.csv", content=ratings.content, distortion=ratings.distortion, mos=ratings.mos, **features)


@pytest.fixture
def command(capsys):
    """Run the command, expect success, and return the JSON that it printed."""

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        output = capsys.readouterr()
        assert status == 0, output.err
        return json.loads(output.out)

    return run


@pytest.fixture
def refusal(capsys):
    """Run the command, expect the status for bad input, and return its message."""

    def run(*arguments):
        assert main(list(map(str, arguments))) == 2
        output = capsys.readouterr()
        assert output.out == ""
        return output.err

    return run


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
