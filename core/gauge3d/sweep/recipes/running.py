"""Run a recipe: several tasks at once, with each one's decodes scored as they arrive."""

import fcntl
import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from gauge3d.errors import InputError, problem
from gauge3d.formats.folders import is_input
from gauge3d.metrics import METRICS
from gauge3d.options import OPTIONS, Options
from gauge3d.result import Result
from gauge3d.sweep.analysis import analyse, anchors_of
from gauge3d.sweep.plan import Row, Score, score_rows, unscored
from gauge3d.sweep.recipes.coding import Coding, Inputs, Task, digest
from gauge3d.sweep.recipes.process import Processes
from gauge3d.sweep.recipes.reading import Recipe
from gauge3d.sweep.results import SweepResults
from gauge3d.version import __version__
from gauge3d_models.catalog import ModelError, locate_models

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    """How to run recipes.

    Args:
        score: `Client.score` or a `LocalScoring`.
        server: the client's address, since another server may have other models.
        jobs: how many commands run at once.
        on_progress: told how many rows are done, and how many of those were coded and scored by an earlier run.
    """

    score: Score
    server: str | None = None
    jobs: int = 1
    delete_decodes: bool = False
    on_progress: Callable[[int, int], None] = lambda done, kept: None

    def run(self, recipe: Recipe) -> SweepResults:
        """A row whose command failed gets an `error`, and the rest go on."""
        anchors_of(recipe.rows, recipe.comparison)
        with _locked(recipe.work) as lock:
            return _Run(self, recipe, Processes(lock)).results()


@contextmanager
def _locked(work: Path) -> Iterator[int]:
    work.mkdir(parents=True, exist_ok=True)
    with (work / ".lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.warning("Waiting for another run, or the commands of one that was killed, to leave %s.", work)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


@dataclass
class _Coded:
    """A task after its commands. `results` is empty while its decodes are still to be scored."""

    coding: Coding
    rows: list[Row[Path]]
    results: list[Result] = field(default_factory=list)


class _Run:
    def __init__(self, runner: Runner, recipe: Recipe, processes: Processes) -> None:
        self._runner, self._recipe, self._processes, self._inputs = runner, recipe, processes, Inputs()

    def results(self) -> SweepResults:
        tasks, done, kept = self._recipe.tasks, 0, 0
        keys = [self._scoring_key(task) for task in tasks]  # An unknown model is found here, before any command.
        finished: dict[int, tuple[list[Row[Path]], list[Result]]] = {}
        with closing(self._arrivals(keys)) as arrivals:
            for number, coded in arrivals:
                kept += len(coded.rows) * (bool(coded.results) and not coded.coding.ran)
                finished[number] = coded.rows, coded.results or self._score(coded, keys[number])
                if self._runner.delete_decodes:
                    coded.coding.delete_decodes()
                self._runner.on_progress(done := done + len(coded.rows), kept)
        rows = [row for number in range(len(tasks)) for row in finished[number][0]]
        results = [result for number in range(len(tasks)) for result in finished[number][1]]
        return analyse(rows, results, self._recipe.comparison) | {"programs": self._programs()}

    def _arrivals(self, keys: list[str]) -> Generator[tuple[int, _Coded], None, None]:
        """The tasks as they end. Only a few are ever ahead of the scoring, so that their decodes fit the disk."""
        jobs, waiting = self._runner.jobs, enumerate(self._recipe.tasks)
        started: dict[Future[_Coded], int] = {}
        pool = ThreadPoolExecutor(jobs)
        try:
            while True:
                for number, task in islice(waiting, jobs + 1 - len(started)):
                    started[pool.submit(self._code, task, keys[number])] = number
                if not started:
                    return
                future = min(wait(started, return_when=FIRST_COMPLETED).done, key=started.__getitem__)
                yield started.pop(future), future.result()
        finally:
            self._processes.stop()
            pool.shutdown(cancel_futures=True)

    def _code(self, task: Task, key: str) -> _Coded:
        coding = Coding(task, self._inputs)

        def scored() -> list[Result]:
            stored = coding.record.get("scores", {})
            return list(map(Result.from_dict, stored["results"])) if stored.get("key") == key else []

        try:
            rows = coding.bring_up_to_date(self._processes, not (self._runner.delete_decodes and scored()))
        except InputError as error:
            failure = error.to_problem()
        except OSError as error:
            failure = problem(500, "command_failed", f"cannot use {error.filename or task.folder}: {error.strerror}")
        else:
            return _Coded(coding, rows, scored())
        coding.ran = True
        return _Coded(coding, task.rows, [unscored(row, failure) for row in task.rows])

    def _score(self, coded: _Coded, key: str) -> list[Result]:
        results = [
            result for row in coded.rows for result in score_rows([row], self._recipe.options, self._runner.score)
        ]
        if not any(result.error for result in results):
            coded.coding.record["scores"] = {"key": key, "results": [result.to_dict() for result in results]}
            with suppress(OSError):  # They are then computed again by the next run.
                coded.coding.save()
        return results

    def _scoring_key(self, task: Task) -> str:
        """Of all that the scores depend on besides the task's own stages, whose running discards them."""
        described = []
        for row in task.rows:
            options = self._recipe.options.changed(**row.own_options)
            values = {name: getattr(options, name) for name in OPTIONS}
            files = [Path(values[name]) for name in values if OPTIONS[name].type is Path and values[name]]
            files = [file for file in files if task.folder not in file.parents] + self._models(options)
            described.append([values, [self._inputs.of_reference(file) if is_input(file) else None for file in files]])
        versions = {name: metric.version for name, metric in METRICS.items()}
        return digest(__version__, versions, self._runner.server, described)

    def _models(self, options: Options) -> list[Path]:
        try:
            return [] if self._runner.server else locate_models(options.model)
        except ModelError as error:
            raise InputError(str(error), "invalid_option") from None

    def _programs(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for task in self._recipe.tasks:
            for program in (Path(command[0]) for commands in task.stages.values() for command in commands):
                found.setdefault(task.rows[0].codec, {})[program.name] = self._inputs.of_file(program)
        return found
