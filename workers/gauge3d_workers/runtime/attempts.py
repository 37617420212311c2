"""What a worker's attempt does to jobs: claim them, add results, and give back what is left."""

from datetime import UTC, datetime

from redis import Redis
from redis.client import Pipeline

from gauge3d import Result
from gauge3d.errors import Problem
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.jobs import JobNotFoundError
from gauge3d_workers.store.leases import Leases, SupersededError, append_result
from gauge3d_workers.store.records import State


class Attempts(Leases):
    def __init__(self, redis: Redis, settings: Settings) -> None:
        super().__init__(redis, settings)
        self._lease_ms = round(settings.lease_seconds * 1000)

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

    def mark_prepared(self, job_id: str, attempt: str) -> None:
        def change(pipe: Pipeline, state: State) -> None:
            state.prepared = True

        self._update(job_id, attempt, change)

    def add_result(self, job_id: str, attempt: str, index: int, result: Result) -> State:
        def change(pipe: Pipeline, state: State) -> None:
            if index == state.progress.completed:  # Otherwise a write whose reply was lost is being repeated.
                append_result(pipe, job_id, state, result)

        return self._update(job_id, attempt, change)

    def fail(self, job_id: str, attempt: str, error: Problem) -> None:
        self._update(job_id, attempt, lambda pipe, state: state.finish("failed", error))

    def give_back(self, job_id: str, attempt: str) -> None:
        """Queue the rest of a job, with no blame, behind those that arrived during its turn."""
        behind = self.jobs.current_round() + 2

        def change(pipe: Pipeline, state: State) -> None:
            state.status, state.attempt, state.round = "queued", None, behind

        self._update(job_id, attempt, change)
