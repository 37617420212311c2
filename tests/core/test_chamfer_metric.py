import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import gauge3d
from gauge3d.losses import chamfer_distance


@pytest.mark.parametrize("offset", [0, 5e6])
def test_each_key_is_its_definition_and_duplicates_count(offset):
    rng = np.random.default_rng(0)
    reference, distorted = rng.normal(size=(3000, 3)) + offset, rng.normal(size=(2000, 3)).round(0) + offset
    there, back = KDTree(distorted).query(reference)[0], KDTree(reference).query(distorted)[0]
    result = gauge3d.score(reference, distorted, ["chamfer"])
    assert result.scores == pytest.approx(
        {
            "chamfer": np.square(there).mean() + np.square(back).mean(),
            "chamfer_unsquared_mean": (there.mean() + back.mean()) / 2,
            "chamfer_unsquared_max": max(there.mean(), back.mean()),
        },
        rel=1e-12,
    )
    assert result.details["chamfer"]["distorted_to_reference"]["mean"] == pytest.approx(back.mean())
    loss = chamfer_distance(torch.tensor(distorted[None]), torch.tensor(reference[None]))[0]
    assert result.scores["chamfer"] == pytest.approx(loss.item(), rel=1e-12)
    assert gauge3d.score(rng.permutation(reference), rng.permutation(distorted), ["chamfer"]).scores == result.scores


def test_a_copy_scores_zero():
    points = np.random.default_rng(0).random((500, 3))
    assert set(gauge3d.score(points, points[::-1], ["chamfer"]).scores.values()) == {0}
