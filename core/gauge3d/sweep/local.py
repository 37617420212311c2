"""Run a sweep in this process."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gauge3d.errors import InputError
from gauge3d.options import Options
from gauge3d.result import Result
from gauge3d.scoring import Scorer
from gauge3d.sweep.analysis import analyse, anchors_of
from gauge3d.sweep.plan import Comparison, Row, by_reference, check_rows, unscored
from gauge3d.sweep.results import (
    SweepResults,
)


def run_sweep(
    rows: Sequence[Row[Path]],
    options: Options | None = None,
    comparison: Comparison | None = None,
    device: str = "auto",
    on_progress: Callable[[int], None] | None = None,
) -> SweepResults:
    """Score the rows, preparing each reference once, and analyse them. A bad file's row gets an `error`."""
    options, comparison = options or Options(), comparison or Comparison()
    check_rows(rows)
    anchors_of(rows, comparison)
    results: dict[int, Result] = {}
    for numbers in by_reference(rows):
        for number, result in zip(numbers, _score([rows[number] for number in numbers], options, device), strict=True):
            results[number] = result
            if on_progress is not None:
                on_progress(len(results))
    return analyse(rows, [results[number] for number in range(len(rows))], comparison)


def _score(rows: list[Row[Path]], options: Options, device: str) -> Iterator[Result]:
    try:
        scorer = Scorer(rows[0].reference, options.changed(**rows[0].own_options), device)
    except InputError as error:
        if error.code == "invalid_option":
            raise
        return iter([unscored(row, error.to_problem()) for row in rows])
    return scorer.score_all(row.distorted for row in rows)
