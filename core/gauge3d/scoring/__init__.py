"""The route from files to results, and a way to have its kernels ready beforehand."""

from gauge3d.scoring.scorer import Scorer, score
from gauge3d.scoring.warming import warm_up

__all__ = ["Scorer", "score", "warm_up"]
