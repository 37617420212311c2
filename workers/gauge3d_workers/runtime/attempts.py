"""What a worker's attempt does to jobs: claim them, add results, and give back what is left."""

from datetime import UTC, datetime
from typing import cast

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

    def claim(self, attempt: str, group: str | None = None, prepared: bool = False) -> tuple[str, State] | None:
        """Start a turn with the first job of the team whose turn it is, or add to a turn the first job of a group."""
        if group is None:
            while place := self.jobs.lines.next(self.jobs.running()):
                if claimed := self._take(attempt, place.job_id, keys.unfinished_of(place.team), turn=place.turn):
                    return claimed
        else:
            while first := self._redis.zrange(keys.queued_in(group), 0, 0):
                if claimed := self._take(attempt, first[0], keys.queued_in(group), prepared=prepared):
                    return claimed
        return None

    def _take(
        self, attempt: str, job_id: str, index: str, turn: int | None = None, prepared: bool = False
    ) -> tuple[str, State] | None:
        """The job that was found in `index`, unless another attempt was quicker."""

        def change(pipe: Pipeline, state: State) -> None:
            if state.status != "queued" and state.attempt != attempt:
                raise SupersededError
            state.status, state.attempt, state.prepared = "running", attempt, prepared
            state.started_at = state.started_at or datetime.now(UTC)
            pipe.set(keys.lease(attempt), 1, px=self._lease_ms)
            if turn is not None:
                pipe.zadd(keys.TEAMS, {state.team: turn})

        try:
            return job_id, self.jobs.update(job_id, change)
        except SupersededError:
            return None
        except JobNotFoundError:
            self._redis.zrem(index, job_id)
            self._redis.zrem(keys.QUEUED, job_id)
            return None

    def loss(self, attempt: str) -> str | None:
        """Why the attempt has lost a job, if it has."""
        return cast(str | None, self._redis.get(keys.loss(attempt)))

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
        """Queue the rest of a job, with no blame, behind those of its team that arrived during its turn."""

        def change(pipe: Pipeline, state: State) -> None:
            behind = self.jobs.lines.current_round(state.team) + 2
            state.status, state.attempt, state.round = "queued", None, behind

        self._update(job_id, attempt, change)
