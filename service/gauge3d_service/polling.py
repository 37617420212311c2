"""Long polls, for jobs and sweeps alike."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from gauge3d_service.backend import Backend
from gauge3d_workers.store.records import State, Work

MAX_WAIT_SECONDS = 300


class Wait(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    wait: float = Field(0, ge=0, description=f"Seconds to wait for the end; at most {MAX_WAIT_SECONDS} count.")


def deadline_in(seconds: float) -> float:
    return asyncio.get_running_loop().time() + min(seconds, MAX_WAIT_SECONDS)


class Snapshot(NamedTuple):
    state: State
    work: Work
    results: list[dict[str, Any]]


async def settled(backend: Backend, team: str, job_id: str, deadline: float, after: int | None = None) -> Snapshot:
    """The job when it ends, has more than `after` results or the deadline passes, without those first results."""

    def look(is_last: bool) -> Snapshot | None:
        state, work = backend.jobs.get(team, job_id)
        if is_last or state.finished or (after is not None and state.progress.completed > after):
            return Snapshot(state, work, backend.jobs.results(job_id, after or 0, state.progress.completed))
        return None

    with backend.changes.watch(job_id) as changed:
        while True:
            changed.clear()
            if snapshot := await run_in_threadpool(look, backend.changes.closed or deadline_in(0) >= deadline):
                return snapshot
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
