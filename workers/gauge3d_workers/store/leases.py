"""Which attempt holds which jobs, and how jobs are taken back from an attempt that has died.

An attempt holds its jobs while its lease is renewed, and only it may write to them.
"""

import json
import logging
from contextlib import suppress
from typing import Any

from redis import Redis
from redis.client import Pipeline

from gauge3d import Result
from gauge3d.errors import problem
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.jobs import Change, JobNotFoundError, JobStore
from gauge3d_workers.store.records import State

log = logging.getLogger(__name__)


class SupersededError(Exception):
    """The attempt no longer holds its job: it was canceled, deleted or given to another worker."""


class Leases:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.jobs = JobStore(redis)
        self._redis: Any = redis
        self._max_attempts = settings.max_attempts

    def held_by(self, attempt: str) -> dict[str, State]:
        return {job_id: state for job_id, state in self._running().items() if state.attempt == attempt}

    def lapsed(self) -> set[str]:
        """The attempts that hold a job but have no lease."""
        attempts = {state.attempt for state in self._running().values() if state.attempt}
        return {attempt for attempt in attempts if not self._redis.exists(keys.lease(attempt))}

    def abandon(self, attempt: str, code: str, cause: str) -> None:
        """Queue the attempt's jobs again. The file in hand fails with `cause` once it has used up its attempts."""
        for job_id in self.held_by(attempt):
            with suppress(SupersededError):
                self._strike(job_id, attempt, code, cause)
                log.warning("job %s lost its attempt: %s", job_id, cause, extra={"job": job_id, "code": code})

    def lose(self, attempt: str) -> None:
        self.abandon(attempt, "worker_lost", "the worker died on it, perhaps for lack of memory")

    def _strike(self, job_id: str, attempt: str, code: str, cause: str) -> None:
        def change(pipe: Pipeline, state: State) -> None:
            was_alone = state.suspect
            state.status, state.attempt, state.suspect = "queued", None, True
            state.strikes += 1
            pipe.hincrby(keys.STATS, f"lost_attempts:{code}")
            if state.strikes < self._max_attempts or not was_alone:
                return
            work = self.jobs.work(job_id)
            item = work.distorted[state.progress.completed]
            name = item.name if state.prepared else work.reference.name
            error = problem(500, code, f"{name}: {cause} (attempts: {state.strikes})")
            if state.prepared:
                reference, distorted = (file.model_dump() | {"points": None} for file in (work.reference, item))
                append_result(pipe, job_id, state, Result(reference, distorted, error=error))
            else:
                state.finish("failed", error)

        self._update(job_id, attempt, change)

    def _running(self) -> dict[str, State]:
        states = self.jobs.states(self._redis.zrange(keys.RUNNING, 0, -1))
        return {job_id: state for job_id, state in states.items() if state}

    def _update(self, job_id: str, attempt: str, change: Change) -> State:
        def checked(pipe: Pipeline, state: State) -> None:
            if state.attempt != attempt:
                raise SupersededError
            change(pipe, state)

        try:
            state = self.jobs.update(job_id, checked)
        except JobNotFoundError:
            raise SupersededError from None
        if state.finished:
            log.info("job %s %s", job_id, state.status, extra={"job": job_id, "team": state.team})
        return state


def append_result(pipe: Pipeline, job_id: str, state: State, result: Result) -> None:
    pipe.hset(keys.job(job_id), f"result:{state.progress.completed}", json.dumps(result.to_dict(), allow_nan=False))
    state.count(result.error)
