"""One turn of a worker: a job, then other waiting jobs with the same reference, as one stream through the Scorer."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any

from redis import RedisError

from gauge3d import Gauge3dError, InputError, Options, Result
from gauge3d.formats.loading import Input
from gauge3d.formats.source import NamedFile
from gauge3d.scoring import Scorer
from gauge3d_models.catalog import ModelError, find_models
from gauge3d_workers.runtime.attempts import Attempts
from gauge3d_workers.runtime.downloads import Downloads
from gauge3d_workers.runtime.drawing import draw_input, draw_map, stored_drawing
from gauge3d_workers.runtime.references import Reference, References
from gauge3d_workers.runtime.reuse import ResultCache, with_names
from gauge3d_workers.runtime.stats import Stats
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.files import FileStore
from gauge3d_workers.store.identity import alias, identity
from gauge3d_workers.store.jobs import JobNotFoundError
from gauge3d_workers.store.leases import SupersededError
from gauge3d_workers.store.records import ROLES, State, StoredFile, Work, file_name
from gauge3d_workers.store.stores import StoreError

_TURN_SECONDS = 5  # No file is taken after this, since points say little of what a mesh costs.
_SLOW_SECONDS = 0.5  # Only a turn that lasts this long spends a write on saying that its reference is prepared.


@dataclass
class Equipment:
    """What a worker keeps from turn to turn."""

    settings: Settings
    attempts: Attempts
    files: FileStore
    downloads: Downloads
    references: References
    results: ResultCache
    stats: Stats


@dataclass
class _Item:
    job_id: str
    index: int
    file: StoredFile
    identity: str
    known: Result | None


class Turn:
    def __init__(self, kit: Equipment, attempt: str, job_id: str, state: State) -> None:
        self._kit, self._attempt, self._first, self._state = kit, attempt, job_id, state
        self._work = kit.attempts.jobs.work(job_id)
        self._held = {job_id: self._work}
        self._pending: deque[_Item] = deque()  # Taken, and waiting for their results to be stored in order.
        self._room = 1  # How many more files may be scored.
        self._deadline = time.monotonic() + _TURN_SECONDS
        self._prepared = False
        self._when_slow = threading.Timer(_SLOW_SECONDS, self._mark_prepared)

    def run(self) -> None:
        """Store each result as it comes, and queue what is left when the budget is spent."""
        try:
            self._score()
        except StoreError:
            self._give_back()
            raise
        except Gauge3dError as error:
            for job_id, work in self._held.items():
                with suppress(SupersededError):
                    self._kit.attempts.fail(job_id, self._attempt, with_names(error.to_problem(), _names(work)))
        else:
            self._give_back()
        finally:
            self._when_slow.cancel()

    def _mark_prepared(self) -> None:
        """From now on a lost attempt is put down to a decode, and not to the reference."""
        for job_id in list(self._held):
            with suppress(SupersededError, RedisError):
                self._kit.attempts.mark_prepared(job_id, self._attempt)

    def _give_back(self) -> None:
        for job_id in self._held:
            with suppress(SupersededError):
                self._kit.attempts.give_back(job_id, self._attempt)

    def _score(self) -> None:
        options, setup = self._set_up()
        sources = self._sources(setup)
        if (first := next(sources, None)) is None:
            return
        for result in self._compute(options, setup, chain([first], sources)):
            item = self._pending.popleft()
            self._store(item, result)
            self._kit.results.put(item.identity, result)
            self._kit.stats.spent("score", result.seconds)
            self._store_known()
            if not self._held:
                return

    def _sources(self, setup: str) -> Iterator[NamedFile]:
        """The files to score. A further job is claimed only when the Scorer is about to read its first file."""
        claimed: tuple[str, State] | None = self._first, self._state
        while claimed is not None:
            items = self._items(*claimed, setup)
            lacking = deque(item.file for item in items if item.known is None)
            for item in items:
                if item.job_id not in self._held:
                    break
                self._kit.stats.looked_up("result", item.known is not None)
                self._pending.append(item)
                self._store_known()
                if item.known is None:
                    self._room -= 1
                    source = self._source("distorted", lacking.popleft())
                    if lacking:
                        self._kit.downloads.start(file_name(self._work.team, lacking[0].sha256))
                    yield source
                if (item.known is None and self._room <= 0) or time.monotonic() > self._deadline:
                    return
            if self._state.suspect:
                return
            claimed = self._kit.attempts.claim(self._attempt, self._state.group, self._prepared)

    def _items(self, job_id: str, state: State, setup: str) -> list[_Item]:
        try:
            work = self._held[job_id] = self._held.get(job_id) or self._kit.attempts.jobs.work(job_id)
        except JobNotFoundError:
            return []
        if not (start := state.progress.completed):
            self._kit.stats.spent("queue", max(0, (datetime.now(UTC) - state.created_at).total_seconds()))
        files = work.distorted[start:]
        identities = [identity(setup, alias("distorted", file), work.drawing) for file in files]
        known = [result if self._is_whole(result) else None for result in self._kit.results.get(identities)]
        rows = zip(files, identities, known, strict=True)
        return [_Item(job_id, index, *row) for index, row in enumerate(rows, start)]

    def _store_known(self) -> None:
        while self._pending and (known := self._pending[0].known) is not None:
            self._store(self._pending.popleft(), known)

    def _store(self, item: _Item, result: Result) -> None:
        if (work := self._held.get(item.job_id)) is None:
            return
        names = _names(work) | {alias("distorted", item.file): item.file.name}
        named = Result.from_dict(with_names(result.to_dict(), names))
        with suppress(SupersededError), self._kit.stats.timed("store"):
            if not self._kit.attempts.add_result(item.job_id, self._attempt, item.index, named).finished:
                return
        del self._held[item.job_id]

    def _source(self, role: str, file: StoredFile) -> NamedFile:
        return NamedFile(
            self._kit.downloads.path(file_name(self._work.team, file.sha256)), alias(role, file), file.sha256
        )

    def _set_up(self) -> tuple[dict[str, Any], str]:
        """The options with the models' paths, and the identity of the prepared reference, which no team shares."""
        work = self._work
        try:
            models = find_models(work.options.get("model"), self._kit.settings.models)
        except ModelError as error:
            raise InputError(str(error), "invalid_option") from None
        aliased = work.options | {role: alias(role, file) for role, file in work.option_files.items()}
        weights = [hashlib.sha256(model.read_bytes()).hexdigest() for model in models]
        options = work.options | {"model": models}
        return options, identity(work.team, alias("reference", work.reference), aliased, weights)

    def _with_files(self, options: dict[str, Any]) -> Options:
        options = options | {role: self._source(role, file) for role, file in self._work.option_files.items()}
        return Options(**options)

    def _prepare(self, options: Options) -> Reference:
        reference = Input(self._source("reference", self._work.reference), "reference", options.with_preset().reading)
        scorer = Scorer(reference, options, self._kit.settings.device)
        return Reference(scorer, reference.describe()["points"])

    def _compute(self, options: dict[str, Any], setup: str, sources: Iterator[NamedFile]) -> Iterator[Result]:
        work, stored = self._work, partial(stored_drawing, self._kit.files, self._work.team)
        if work.error_map in ROLES:
            reading = self._with_files(options).with_preset().reading
            return (stored(partial(draw_input, source, work.error_map, reading)) for source in sources)
        reference = self._kit.references.get(setup, lambda: self._prepare(self._with_files(options)))
        scorer = reference.scorer
        self._room += self._kit.settings.batch_points // max(reference.points, 1) - 1
        self._deadline = time.monotonic() + _TURN_SECONDS
        self._prepared = True
        if self._state.suspect:
            self._kit.attempts.mark_prepared(self._first, self._attempt)
        else:
            self._when_slow.start()
        if work.error_map is not None:
            original = partial(self._source, "reference", work.reference)
            return (stored(partial(draw_map, work, scorer, original, source)) for source in sources)
        if self._state.suspect:
            return (result for source in sources for result in scorer.score_all([source]))
        return scorer.score_all(sources)

    def _is_whole(self, result: Result | None) -> bool:
        drawn = result.details.get("error_map", {}).values() if result else ()
        for sha256 in drawn:
            self._kit.files.keep(self._work.team, sha256)
        return all(self._kit.files.has(self._work.team, sha256) for sha256 in drawn)


def _names(work: Work) -> dict[str, str]:
    return {alias(role, file): file.name for role, file in (work.option_files | {"reference": work.reference}).items()}
