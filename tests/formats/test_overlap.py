"""A decode in another frame is refused, and any amount of distortion is not."""

import numpy as np
import pytest

from gauge3d import InputError, PointCloud
from gauge3d.geometry.overlap import check_overlap
from gauge3d.geometry.sample import sample_cloud

BALL = sample_cloud(5000).points.astype(float)
SIDE = np.ptp(BALL, axis=0).max()
SHAPES = {"ball": BALL, "flat": BALL * (1, 1, 0), "far": BALL + 5e6}
STRAYS = np.random.default_rng(0).normal(0, 1e8, (100, 3))
DISTORTIONS = {
    "strays": lambda points: np.concatenate([points, STRAYS]),
    "hole": lambda points: points[points[:, 0] > np.quantile(points[:, 0], 0.85)],
    "eight cells": lambda points: np.floor(points / SIDE * 2) * SIDE / 2,
    "one cell": lambda points: points.min(axis=0, keepdims=True),
    "three points": lambda points: points[:3],
    "lifted": lambda points: points + np.array([0, 0, SIDE / 20]),
    "noise": lambda points: points + np.random.default_rng(0).normal(0, SIDE / 4, points.shape),
}
FRAMES = {
    "shifted": lambda points: points + np.array([1.5 * SIDE, 0, 0]),
    "millimetres": lambda points: (points - points.mean(axis=0)) * 1000 + points.mean(axis=0),
    "unit cube": lambda points: (points - points.mean(axis=0)) / SIDE + points.mean(axis=0),
    "shifted, with strays": lambda points: np.concatenate([points - 3 * SIDE, STRAYS]),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("change", DISTORTIONS | FRAMES)
def test_only_another_frame_is_refused(shape, change):
    decoded = (DISTORTIONS | FRAMES)[change](SHAPES[shape])
    for points in decoded, np.random.default_rng(1).permutation(decoded):
        pair = PointCloud(SHAPES[shape]), PointCloud(points)
        if change in DISTORTIONS:
            assert check_overlap(*pair) is None
        else:
            with pytest.raises(InputError, match="--any-frame") as caught:
                check_overlap(*pair)
            assert caught.value.code == "different_frames"
