"""Train models on opinion scores, and measure how well a score predicts them: `gauge3d train` and `evaluate`."""

from gauge3d.datasets.evaluating import evaluate
from gauge3d.datasets.training import train

__all__ = ["evaluate", "train"]
