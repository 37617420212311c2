"""Submit, follow, list, cancel and delete jobs."""

import asyncio
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from gauge3d_service.backend import Backend, UseBackend
from gauge3d_service.problems import ProblemDocument
from gauge3d_service.submission import read_work, request_body_schema
from gauge3d_workers.jobs import JobNotFoundError
from gauge3d_workers.records import Progress, State, Status, StoredFile, Work

MAX_WAIT_SECONDS = 300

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


class Poll(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    wait: float = Field(0, ge=0, description=f"Seconds to wait for the job to end; at most {MAX_WAIT_SECONDS} count.")
    after: int | None = Field(None, ge=0, description="Leave out this many results, and stop waiting at the next one.")


class Page(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, pattern="^[0-9]{1,18}$", description="The `next_cursor` of the page before.")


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
    rows = backend.jobs.newest(page.limit + 1, None if page.cursor is None else int(page.cursor))
    jobs = []
    for job_id, _ in rows[: page.limit]:
        with suppress(JobNotFoundError):
            jobs.append(_present(job_id, backend.jobs.state(job_id), backend.jobs.work(job_id), None))
    return JobList(jobs=jobs, next_cursor=str(rows[-2][1]) if len(rows) > page.limit else None)


@router.get("/{id}")
async def get_job(id: str, poll: Annotated[Poll, Query()], backend: UseBackend) -> Job:
    """The job as it is when it ends or the wait runs out, whichever comes first."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + min(poll.wait, MAX_WAIT_SECONDS)
    with backend.changes.watch(id) as changed:
        while True:
            changed.clear()
            state = await run_in_threadpool(backend.jobs.state, id)
            has_news = poll.after is not None and state.progress.completed > poll.after
            if state.finished or has_news or backend.changes.closed or clock() >= deadline:
                return await run_in_threadpool(_with_results, backend, id, state, poll.after or 0)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()


@router.post("/{id}/cancel")
def cancel_job(id: str, backend: UseBackend) -> Job:
    """End the job and keep the results that it has."""
    return _with_results(backend, id, backend.jobs.cancel(id))


@router.delete("/{id}", status_code=204)
def delete_job(id: str, backend: UseBackend) -> None:
    """Forget the job and its results, stopping it if need be. Its files stay."""
    backend.jobs.delete(id)
