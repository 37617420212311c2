"""What workers do to jobs. An attempt holds its jobs while its lease is renewed, and only it may write to them."""

import json
import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from redis import Redis
from redis.client import Pipeline

from gauge3d import Result
from gauge3d.errors import Problem, problem
from gauge3d_workers import keys
from gauge3d_workers.jobs import Change, JobNotFoundError, JobStore
from gauge3d_workers.records import State
from gauge3d_workers.settings import Settings

log = logging.getLogger(__name__)


class SupersededError(Exception):
    """The attempt no longer holds its job: it was canceled, deleted or given to another worker."""


class Attempts:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.jobs = JobStore(redis)
        self._redis: Any = redis
        self._lease_ms = round(settings.lease_seconds * 1000)
        self._max_attempts = settings.max_attempts

    def claim(self, attempt: str, group: str | None = None) -> tuple[str, State] | None:
        """Give `attempt` the first queued job, or the first of a group."""

        def change(pipe: Pipeline, state: State) -> None:
            if state.status != "queued" and state.attempt != attempt:
                raise SupersededError
            state.status, state.attempt, state.prepared = "running", attempt, False
            state.started_at = state.started_at or datetime.now(UTC)
            pipe.set(keys.lease(attempt), 1, px=self._lease_ms)

        queue = keys.QUEUED if group is None else keys.queued_in(group)
        while first := self._redis.zrange(queue, 0, 0):
            try:
                return first[0], self.jobs.update(first[0], change)
            except SupersededError:
                continue
            except JobNotFoundError:
                self._redis.zrem(queue, first[0])
        return None

    def renew(self, attempt: str) -> None:
        self._redis.set(keys.lease(attempt), 1, px=self._lease_ms)

    def held_by(self, attempt: str) -> dict[str, State]:
        return {job_id: state for job_id, state in self._running().items() if state.attempt == attempt}

    def lapsed(self) -> set[str]:
        """The attempts that hold a job but have no lease."""
        attempts = {state.attempt for state in self._running().values() if state.attempt}
        return {attempt for attempt in attempts if not self._redis.exists(keys.lease(attempt))}

    def mark_prepared(self, job_id: str, attempt: str) -> None:
        def change(pipe: Pipeline, state: State) -> None:
            state.prepared = True

        self._update(job_id, attempt, change)

    def add_result(self, job_id: str, attempt: str, index: int, result: Result) -> State:
        def change(pipe: Pipeline, state: State) -> None:
            if index == state.progress.completed:  # Otherwise a write whose reply was lost is being repeated.
                _append(pipe, job_id, state, result)

        return self._update(job_id, attempt, change)

    def fail(self, job_id: str, attempt: str, error: Problem) -> None:
        self._update(job_id, attempt, lambda pipe, state: state.finish("failed", error))

    def give_back(self, job_id: str, attempt: str) -> None:
        """Queue the rest of a job, with no blame, behind those that arrived during its turn."""
        behind = self.jobs.current_round() + 2

        def change(pipe: Pipeline, state: State) -> None:
            state.status, state.attempt, state.round = "queued", None, behind

        self._update(job_id, attempt, change)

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
                _append(pipe, job_id, state, Result(reference, distorted, error=error))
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


def _append(pipe: Pipeline, job_id: str, state: State, result: Result) -> None:
    pipe.hset(keys.job(job_id), f"result:{state.progress.completed}", json.dumps(result.to_dict(), allow_nan=False))
    state.count(result.error)
