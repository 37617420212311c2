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
from gauge3d_workers.store.jobs import Change, JobNotFoundError, JobStore, record_loss
from gauge3d_workers.store.records import State

TIME_LIMIT = "time_limit"

log = logging.getLogger(__name__)


class SupersededError(Exception):
    """The attempt no longer holds its job: it was canceled, deleted or given to another worker."""


def attempt_name(worker: str, task_id: str) -> str:
    """What both a worker's processes call the attempt that one message started."""
    return f"{worker}/{task_id}"


class Leases:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.jobs = JobStore(redis)
        self._redis: Any = redis
        self._max_attempts = settings.max_attempts

    def held_by(self, attempt: str) -> dict[str, State]:
        return {job_id: state for job_id, state in self.jobs.running().items() if state.attempt == attempt}

    def lapsed(self) -> set[str]:
        """The attempts that hold a job but have no lease."""
        attempts = {state.attempt for state in self.jobs.running().values() if state.attempt}
        return {attempt for attempt in attempts if not self._redis.exists(keys.lease(attempt))}

    def abandon(self, attempt: str, code: str, cause: str) -> None:
        """Send the attempt's jobs to the back of their team's line.

        The file in hand fails with `cause` if it was the only one, and has run out of time or used up its attempts.
        """
        held = self.held_by(attempt)
        for job_id, state in held.items():
            with suppress(SupersededError):
                self._strike(job_id, attempt, code, cause, self.jobs.lines.last_round(state.team) + 1, len(held))
                log.warning("job %s lost its attempt: %s", job_id, cause, extra={"job": job_id, "code": code})

    def lose(self, attempt: str) -> None:
        self.abandon(attempt, "worker_lost", "the worker died on it, perhaps for lack of memory")

    def release(self, attempt: str) -> None:
        """Queue the attempt's jobs again, in their places and with no blame: they are not why it is being stopped."""

        def change(pipe: Pipeline, state: State) -> None:
            state.status, state.attempt = "queued", None

        for job_id in self.held_by(attempt):
            with suppress(SupersededError):
                self._update(job_id, attempt, change)

    def release_worker(self, worker: str) -> None:
        for state in self.jobs.running().values():
            if state.attempt and state.attempt.startswith(attempt_name(worker, "")):
                self.release(state.attempt)

    def _strike(self, job_id: str, attempt: str, code: str, cause: str, back: int, jobs_held: int) -> None:
        def change(pipe: Pipeline, state: State) -> None:
            is_pair = state.progress.total == 1
            is_last = jobs_held == 1 and state.progress.completed == state.progress.total - 1
            timed_out_alone = code == TIME_LIMIT and (state.suspect or (is_last and (state.prepared or is_pair)))
            used_up = state.suspect and state.strikes + 1 >= self._max_attempts
            record_loss(pipe, state, f"its attempt was given up ({code})")
            state.status, state.attempt, state.suspect, state.round = "queued", None, True, back
            state.strikes += 1
            pipe.hincrby(keys.STATS, f"lost_attempts:{code}")
            if not (timed_out_alone or used_up):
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
