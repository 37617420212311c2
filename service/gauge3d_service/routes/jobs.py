"""Submit, follow, list, cancel and delete jobs."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from gauge3d_service.backend import Backend, UseBackend
from gauge3d_service.polling import Page, Wait, deadline_in, settled
from gauge3d_service.problems import ProblemDocument
from gauge3d_service.submission import read_work, request_body_schema
from gauge3d_workers.jobs import JobNotFoundError
from gauge3d_workers.records import Progress, State, Status, StoredFile, Work

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


class Job(BaseModel):
    id: str
    status: Status
    progress: Progress
    results: list[dict[str, Any]] | None = Field(
        description="The results so far, in the order of `distorted`, as `gauge3d score --json` prints them. "
        "Null in a list of jobs."
    )
    error: ProblemDocument | None
    reference: StoredFile
    options: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobList(BaseModel):
    jobs: list[Job]
    next_cursor: str | None


class Poll(Wait):
    after: int | None = Field(None, ge=0, description="Leave out this many results, and stop waiting at the next one.")


def _present(job_id: str, state: State, work: Work, results: list[dict[str, Any]] | None) -> Job:
    return Job(id=job_id, results=results, reference=work.reference, options=work.options, **dict(state))


def _with_results(backend: Backend, job_id: str, state: State, start: int = 0) -> Job:
    results = backend.jobs.results(job_id, start, state.progress.completed)
    return _present(job_id, state, backend.jobs.work(job_id), results)


@router.post("", status_code=202, openapi_extra={"requestBody": request_body_schema()})
async def create_job(request: Request, response: Response, backend: UseBackend) -> Job:
    """Score one or more distorted files against a reference."""
    work = await read_work(request, backend)
    job_id, state = await run_in_threadpool(backend.jobs.create, work)
    await run_in_threadpool(backend.dispatcher.wake)
    response.headers["Location"] = f"{router.prefix}/{job_id}"
    return _present(job_id, state, work, [])


@router.get("")
def list_jobs(page: Annotated[Page, Query()], backend: UseBackend) -> JobList:
    """Jobs, newest first."""
    ids, next_cursor = page.of(backend.jobs.newest)
    jobs = []
    for job_id in ids:
        with suppress(JobNotFoundError):
            jobs.append(_present(job_id, backend.jobs.state(job_id), backend.jobs.work(job_id), None))
    return JobList(jobs=jobs, next_cursor=next_cursor)


@router.get("/{id}")
async def get_job(id: str, poll: Annotated[Poll, Query()], backend: UseBackend) -> Job:
    """The job as it is when it ends or the wait runs out, whichever comes first."""
    state = await settled(backend, id, deadline_in(poll.wait), poll.after)
    return await run_in_threadpool(_with_results, backend, id, state, poll.after or 0)


@router.post("/{id}/cancel")
def cancel_job(id: str, backend: UseBackend) -> Job:
    """End the job and keep the results that it has."""
    return _with_results(backend, id, backend.jobs.cancel(id))


@router.delete("/{id}", status_code=204)
def delete_job(id: str, backend: UseBackend) -> None:
    """Forget the job and its results, stopping it if need be. Its files stay."""
    backend.jobs.delete(id)
