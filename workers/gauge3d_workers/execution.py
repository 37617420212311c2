"""Attempts at jobs, through the same Scorer as the library."""

import hashlib
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from gauge3d import Gauge3dError, InputError, Options, Result
from gauge3d.scoring import Scorer
from gauge3d.source import NamedFile
from gauge3d_models.catalog import DEFAULT_MODEL, ModelError, find_model
from gauge3d_workers.files import FileStore
from gauge3d_workers.jobs import JobStore
from gauge3d_workers.records import FILE_OPTIONS, State, StoredFile, Work
from gauge3d_workers.reuse import ResultCache, alias, identity, with_names
from gauge3d_workers.settings import Settings


class Executor:
    """Runs one attempt at a time, and keeps the last prepared reference for the next."""

    def __init__(self, jobs: JobStore, cache: ResultCache, settings: Settings) -> None:
        self._jobs, self._cache, self._settings = jobs, cache, settings
        self._files = FileStore(settings.data_dir)
        self._kept: dict[str, Scorer] = {}

    def run(self, job_id: str, attempt: str, state: State) -> None:
        """Score what the job still lacks, storing each result as it comes."""
        names: dict[str, str] = {}
        try:
            work = self._jobs.work(job_id)
            shared = {name: StoredFile(**work.options[name]) for name in FILE_OPTIONS if name in work.options}
            names = {alias(role, file): file.name for role, file in (shared | {"reference": work.reference}).items()}
            options, setup = self._set_up(work, shared)
            files = work.distorted[state.progress.completed :]
            keys = [identity(setup, alias("distorted", file), work.error_map) for file in files]
            known = [result if self._is_whole(result) else None for result in self._cache.get(keys)]
            lacking = [self._source("distorted", file) for file, old in zip(files, known, strict=True) if old is None]
            fresh: Iterator[Result] = iter(())
            if lacking:
                fresh = self._compute(self._scorer(setup, work, options), work, lacking, state.batched)
        except Gauge3dError as error:
            self._jobs.fail(job_id, attempt, with_names(error.to_problem(), names) if names else error.to_problem())
            return
        self._jobs.mark_prepared(job_id, attempt)

        for index, (file, key, result) in enumerate(zip(files, keys, known, strict=True), state.progress.completed):
            if result is None:
                result = next(fresh)
                self._cache.put(key, result)
            named = with_names(result.to_dict(), names | {alias("distorted", file): file.name})
            self._jobs.add_result(job_id, attempt, index, Result.from_dict(named))

    def _source(self, role: str, file: StoredFile) -> NamedFile:
        return NamedFile(self._files.path(file.sha256), alias(role, file), file.sha256)

    def _set_up(self, work: Work, files: dict[str, StoredFile]) -> tuple[Options, str]:
        """The job's options, and the identity of its prepared reference."""
        try:
            model = find_model(work.options.get("model", DEFAULT_MODEL), self._settings.models)
        except ModelError as error:
            raise InputError(str(error), "invalid_option") from None
        options: dict[str, Any] = work.options | {role: self._source(role, file) for role, file in files.items()}
        if "model" in options:
            options["model"] = str(model)
        aliased = work.options | {role: alias(role, file) for role, file in files.items()}
        weights = hashlib.sha256(model.read_bytes()).hexdigest()
        return Options(**options), identity(alias("reference", work.reference), aliased, weights)

    def _scorer(self, setup: str, work: Work, options: Options) -> Scorer:
        if setup not in self._kept:
            self._kept.clear()  # First, so that two references are never in memory together.
            self._kept[setup] = Scorer(self._source("reference", work.reference), options, self._settings.device)
        return self._kept[setup]

    def _compute(self, scorer: Scorer, work: Work, sources: list[NamedFile], batched: bool) -> Iterator[Result]:
        if work.error_map is not None:
            return iter([self._draw(scorer, work.reference, source, work.error_map) for source in sources])
        batches = [sources] if batched else [[source] for source in sources]
        return (result for batch in batches for result in scorer.score_all(batch))

    def _draw(self, scorer: Scorer, reference: StoredFile, distorted: NamedFile, kind: str) -> Result:
        """A result whose one detail is the hashes under which the error map's files are stored."""
        from gauge3d.pictures.error_map import ErrorMapper

        try:
            drawn = ErrorMapper(scorer, self._source("reference", reference), kind).draw(distorted)
        except InputError as error:
            return Result({}, {}, error=error.to_problem())
        stored = {form: self._files.add(BytesIO(content)) for form, content in drawn.items()}
        return Result({}, {}, details={"error_map": stored})

    def _is_whole(self, result: Result | None) -> bool:
        return result is not None and all(file in self._files for file in result.details.get("error_map", {}).values())
