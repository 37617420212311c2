"""The Markdown card that is written beside a trained model."""

import re
from typing import NamedTuple

import numpy as np

from gauge3d_models.agreement import srocc
from gauge3d_models.ratings import Ratings, groups
from gauge3d_models.training import COVERAGE, Trained

PROMISES = {
    "gauge": "The score is exactly 1 for identical clouds. Its base never rises as a difference grows; a correction, "
    "if ladders were given, moves it by at most 0.125.",
    "monotone": "The score is exactly 1 for identical clouds and falls as any feature grows.",
    "paper": "The score is not monotone in the features, nor 1 for identical clouds. Do not gate a rate sweep on it.",
}


class Figures(NamedTuple):
    srocc: float
    rmse: float


def held_out_figures(trained: Trained, ratings: Ratings) -> dict[str, Figures]:
    """For each data set, how well the fits that lacked a row's content predict it."""
    assert trained.held_out is not None, "a model that is saved has an interval"
    scores, errors = trained.held_out, trained.held_out - ratings.target
    return {
        dataset: Figures(srocc(scores[rows], ratings.mos[rows]), float(np.sqrt(np.mean(errors[rows] ** 2))))
        for dataset, rows in groups(ratings.dataset).items()
    }


def model_card(name: str, sha256: str, trained: Trained, ratings: Ratings) -> str:
    info, table = trained.info, []
    for dataset, figures in held_out_figures(trained, ratings).items():
        part = ratings[ratings.dataset == dataset]
        table.append(
            f"| {_escape(dataset)} | {len(part)} | {part.mos_min[0]:g} to {part.mos_max[0]:g} "
            f"| {figures.srocc:.3f} | {figures.rmse:.3f} |"
        )
    caveat = f"These folds also chose among {info['candidates']} candidates, so the figures are optimistic. "
    lines = [
        f"# {_escape(name)}",
        "",
        f"Predicts the mean opinion of a point cloud from its `{info['metric']}` features: 0 is the bottom of the "
        f"rating scale and 1 the top. {PROMISES[info['architecture']]}",
        "",
        f"- Recipe: {info['architecture']} ({info['chosen']}), seed {info['seed']}",
        f"- Interval: the score ± {info['margin']:.3f}, sized to hold {COVERAGE:.0%} of held-out ratings",
        "- Ceiling: the score is kept low if parts are missing, points stray or colours have shifted",
        f"- SHA-256: `{sha256}`",
        "",
        "## Training data",
        "",
        f"Contents: {', '.join(map(_escape, info['contents']))}. Scores of unlike content are extrapolations.",
        "",
        *(
            [f"Unrated ladders: {', '.join(map(_escape, unrated))}.", ""]
            if (unrated := info["ladder_contents"])
            else []
        ),
        "| Data set | Stimuli | Scale | Held-out SROCC | Held-out RMSE (0 to 1) |",
        "|---|---|---|---|---|",
        *table,
        "",
        f"{caveat if info['candidates'] > 1 else ''}For leak-free figures and the interval's coverage, run "
        f"`gauge3d evaluate --recipe {info['architecture']} --coverage` on the same tables.",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.split()))
