"""The scatter plot of an evaluation."""

import io

from matplotlib import rc_context
from matplotlib.figure import Figure

from gauge3d_models.evaluation import Evaluation
from gauge3d_models.ratings import groups

MARKERS = "os^Dv"


def scatter_plot(evaluation: Evaluation, label: str, file_format: str) -> bytes:
    """Ratings against held-out scores: a panel for each data set, a colour for each distortion."""
    ratings = evaluation.ratings
    datasets = groups(ratings.dataset)
    with rc_context({"text.parse_math": False, "text.usetex": False}):  # Users' labels are plain text.
        figure = Figure(figsize=(5.5 * len(datasets), 4.5), layout="constrained")
        for axes, (name, rows) in zip(
            figure.subplots(1, len(datasets), squeeze=False)[0], datasets.items(), strict=True
        ):
            scores, mos, kinds = evaluation.scores[rows], ratings.mos[rows], groups(ratings.distortion[rows])
            marks = [
                axes.scatter(scores[kind], mos[kind], s=14, alpha=0.75, marker=MARKERS[index % len(MARKERS)])
                for index, kind in enumerate(kinds.values())
            ]
            axes.set(title=name, xlabel=label, ylabel="mean opinion score")
            axes.legend(marks, list(kinds), fontsize="small")
        output = io.BytesIO()
        figure.savefig(output, format=file_format, dpi=150)
    return output.getvalue()
