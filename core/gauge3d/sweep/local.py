"""Run a sweep in this process."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from gauge3d.compute import get_device
from gauge3d.formats.source import textured
from gauge3d.options import Options
from gauge3d.result import Result
from gauge3d.scoring import Scorer
from gauge3d.sweep.analysis import analyse, anchors_of
from gauge3d.sweep.plan import Comparison, Row, by_reference, check_rows, grouped, score_rows
from gauge3d.sweep.results import SweepResults


class LocalScoring:
    """Scores as `Client.score` does, and keeps the latest references prepared."""

    def __init__(self, device: str = "auto", kept: int = 1) -> None:
        self._device, self._kept = device, kept
        self._scorers: dict[tuple[Path, Options], Scorer] = {}  # The least recently used comes first.
        get_device(device)  # A missing one is found before any other work.

    def __call__(self, reference: Path, distorted: list[Path], options: Options) -> Iterator[Result]:
        texture, options = options.texture, options.changed(texture=None)  # The decodes' own needs no other scorer.
        scorer = self._scorers.pop((reference, options), None)
        while len(self._scorers) >= self._kept:
            del self._scorers[next(iter(self._scorers))]
        self._scorers[reference, options] = scorer = scorer or Scorer(reference, options, self._device)
        return scorer.score_all(textured(path, texture) for path in distorted)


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
    score = LocalScoring(device)
    groups = grouped(by_reference(rows), lambda numbers: rows[numbers[0]].reference)
    for numbers in chain.from_iterable(groups.values()):
        own = [rows[number] for number in numbers]
        for number, result in zip(numbers, score_rows(own, options, score), strict=True):
            results[number] = result
            if on_progress is not None:
                on_progress(len(results))
    return analyse(rows, [results[number] for number in range(len(rows))], comparison)
