"""One attempt at one job, through the same Scorer as the library."""

from typing import Any

from gauge3d import Gauge3dError, InputError, Options
from gauge3d.scoring import Scorer
from gauge3d.source import NamedFile
from gauge3d_models.catalog import ModelError, find_model
from gauge3d_workers.files import FileStore
from gauge3d_workers.jobs import JobStore
from gauge3d_workers.records import FILE_OPTIONS, State, StoredFile
from gauge3d_workers.settings import Settings


def run_attempt(jobs: JobStore, settings: Settings, job_id: str, attempt: str, state: State) -> None:
    """Score what the job still lacks, storing each result as it comes."""
    files = FileStore(settings.data_dir)

    def named(file: StoredFile) -> NamedFile:
        return NamedFile(files.path(file.sha256), file.name, file.sha256)

    try:
        work = jobs.work(job_id)
        options: dict[str, Any] = {
            name: named(StoredFile(**value)) if name in FILE_OPTIONS else value for name, value in work.options.items()
        }
        if "model" in options:
            options["model"] = str(find_model(options["model"], settings.models))
        scorer = Scorer(named(work.reference), Options(**options), settings.device)
    except ModelError as error:
        jobs.fail(job_id, attempt, InputError(str(error), "invalid_option").to_problem())
        return
    except Gauge3dError as error:
        jobs.fail(job_id, attempt, error.to_problem())
        return
    jobs.mark_prepared(job_id, attempt)

    sources = [named(file) for file in work.distorted[state.progress.completed :]]
    batches = [sources] if state.batched else [[source] for source in sources]
    results = (result for batch in batches for result in scorer.score_all(batch))
    for index, result in enumerate(results, state.progress.completed):
        jobs.add_result(job_id, attempt, index, result)
