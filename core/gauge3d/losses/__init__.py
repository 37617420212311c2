"""Losses for training in PyTorch. docs/training.md is the guide.

The index finds each point's neighbours, and plain torch over their rows gives the values and the gradients.
"""

from gauge3d_models.extras import require_torch

require_torch("gauge3d.losses")

from gauge3d.losses.chamfer import chamfer_distance  # noqa: E402
from gauge3d.losses.clouds import Clouds, prepare  # noqa: E402
from gauge3d.losses.knn import KNN, knn_gather, knn_points  # noqa: E402
from gauge3d.losses.mpeg import color_mse, d1_mse, d2_mse, mpeg_errors  # noqa: E402

__all__ = [
    "KNN",
    "Clouds",
    "chamfer_distance",
    "color_mse",
    "d1_mse",
    "d2_mse",
    "knn_gather",
    "knn_points",
    "mpeg_errors",
    "prepare",
]
