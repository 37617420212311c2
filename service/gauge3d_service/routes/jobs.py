"""Submit, follow, list, cancel and delete jobs."""

import logging
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from gauge3d_service.admission import IdempotencyKey
from gauge3d_service.backend import Backend, Team, UseBackend
from gauge3d_service.listing import Page
from gauge3d_service.polling import Wait, deadline_in, settled
from gauge3d_service.problems import ProblemDocument
from gauge3d_service.submission import read_work, refuse_query, request_body_schema
from gauge3d_workers.store.jobs import JobNotFoundError
from gauge3d_workers.store.records import Progress, State, Status, StoredFile, Work

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
log = logging.getLogger(__name__)


class Job(BaseModel):
    id: str
    name: str | None
    sweep: str | None = Field(description="The id of the sweep that it is a part of.")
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


class Inputs(BaseModel):
    reference: StoredFile
    distorted: list[StoredFile]


class Poll(Wait):
    after: int | None = Field(None, ge=0, description="Leave out this many results, and stop waiting at the next one.")


class JobPage(Page):
    in_sweep: bool | None = Field(None, description="Only the jobs that are, or are not, a part of a sweep.")


def _present(job_id: str, state: State, work: Work, results: list[dict[str, Any]] | None, sweep: str | None) -> Job:
    about = work.model_dump(include={"name", "reference", "options"})
    return Job(id=job_id, results=results, sweep=sweep, **about, **dict(state))


def submit(backend: Backend, work: Work, key: str | None = None) -> Job:
    job_id = backend.admission.admit([work], lambda pipe: backend.jobs.stage(pipe, [work])[0][0], key, work)
    state, _ = backend.jobs.get(work.team, job_id)
    backend.dispatcher.wake()
    log.info("job %s accepted", job_id, extra={"job": job_id, "team": work.team})
    return _present(job_id, state, work, backend.jobs.results(job_id, 0, state.progress.completed), None)


@router.post(
    "", status_code=202, dependencies=[Depends(refuse_query)], openapi_extra={"requestBody": request_body_schema()}
)
async def create_job(
    request: Request, response: Response, backend: UseBackend, team: Team, key: IdempotencyKey = None
) -> Job:
    """Score one or more distorted files against a reference."""
    job = await run_in_threadpool(submit, backend, await read_work(request, backend, team), key)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.get("")
def list_jobs(page: Annotated[JobPage, Query()], backend: UseBackend, team: Team) -> JobList:
    """Jobs, newest first. With `search` or `in_sweep`, a page may be short or empty although more follow."""
    owner = backend.sweeps.owners(team)

    def find(job_id: str) -> Job | None:
        with suppress(JobNotFoundError):
            state, work = backend.jobs.get(team, job_id)
            if page.matches([job_id, work.name, *(file.name for file in work.named_files)]):
                sweep = owner(job_id, state.number)
                if page.in_sweep in (None, sweep is not None):
                    return _present(job_id, state, work, None, sweep)
        return None

    jobs, next_cursor = page.of(team, backend.jobs.newest, find)
    return JobList(jobs=jobs, next_cursor=next_cursor)


@router.get("/{id}")
async def get_job(id: str, poll: Annotated[Poll, Query()], backend: UseBackend, team: Team) -> Job:
    """The job as it is when it ends or the wait runs out, whichever comes first."""
    job = await settled(backend, team, id, deadline_in(poll.wait), poll.after)
    return _present(id, *job, await run_in_threadpool(backend.sweeps.owners(team), id, job.state.number))


@router.get("/{id}/files")
def get_job_files(id: str, backend: UseBackend, team: Team) -> Inputs:
    """The job's reference and decodes, as another job can name them."""
    return Inputs(**backend.jobs.get(team, id)[1].model_dump(include={"reference", "distorted"}))


@router.post("/{id}/cancel")
def cancel_job(id: str, backend: UseBackend, team: Team) -> Job:
    """End the job and keep the results that it has."""
    _, work = backend.jobs.get(team, id)
    state = backend.jobs.cancel(id)
    log.info("job %s canceled", id, extra={"job": id, "team": team})
    results = backend.jobs.results(id, 0, state.progress.completed)
    return _present(id, state, work, results, backend.sweeps.owners(team)(id, state.number))


@router.delete("/{id}", status_code=204)
def delete_job(id: str, backend: UseBackend, team: Team) -> None:
    """Forget the job and its results, stopping it if need be. Its files stay until they expire."""
    backend.jobs.get(team, id)
    backend.jobs.delete(id)
