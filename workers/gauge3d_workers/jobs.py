"""Jobs in Redis. Every change is one transaction, so a process may die at any point.

A job is the hash `gauge3d:job:ID`, with the fields `format`, `work`, `state` and `result:N`. Sorted sets index all,
queued and running jobs by their number. An attempt holds a job for as long as its lease key is renewed.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, cast
from uuid import uuid4

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.client import Pipeline
from redis.retry import Retry

from gauge3d import Gauge3dError, Result
from gauge3d.errors import Problem, problem
from gauge3d_workers.records import FORMAT, Progress, State, Work
from gauge3d_workers.settings import Settings

CHANGES = "gauge3d:changes"  # The channel that announces the id of each job that changed.
_COUNTER = "gauge3d:counter"
_ALL = "gauge3d:jobs"
_INDEXES = {"queued": "gauge3d:queued", "running": "gauge3d:running"}


class JobNotFoundError(Gauge3dError):
    status = 404
    code = "job_not_found"


class JobFinishedError(Gauge3dError):
    status = 409
    code = "job_finished"


class SupersededError(Exception):
    """The attempt no longer holds its job: it was canceled, deleted or given to another worker."""


def connect(settings: Settings, retries: int = 0) -> Redis:
    """A client that tries each command `retries` more times, half a second apart, while Redis is away."""
    assert settings.redis_url is not None
    return Redis.from_url(settings.redis_url, decode_responses=True, retry=Retry(ConstantBackoff(0.5), retries))


def read_record(redis: Any, key: str, *fields: str) -> list[str] | None:
    """Fields of a versioned hash, or None if there is no such hash."""
    version, *values = redis.hmget(key, ["format", *fields])
    if version is not None and int(version) > FORMAT:
        name = key.removeprefix("gauge3d:").replace(":", " ")
        detail = f"{name} has format {version}, from a newer gauge3d; this one reads up to {FORMAT}"
        raise Gauge3dError(detail, "unsupported_format")
    return None if version is None else values


def newest(redis: Any, index: str, count: int, before: int | None) -> list[tuple[str, int]]:
    """The ids and numbers of the `count` latest members of an index with a number below `before`."""
    top = "+inf" if before is None else f"({before}"
    rows = redis.zrevrangebyscore(index, top, "-inf", start=0, num=count, withscores=True)
    return [(member, int(number)) for member, number in rows]


def _key(job_id: str) -> str:
    return f"gauge3d:job:{job_id}"


def _lease(attempt: str | None) -> str:
    return f"gauge3d:lease:{attempt}"


class JobStore:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis: Any = redis  # redis-py's annotations do not tell its blocking client from its async one.
        self._lease_ms = round(settings.lease_seconds * 1000)
        self._max_attempts = settings.max_attempts

    def create(self, work: Work) -> tuple[str, State]:
        with self._redis.pipeline() as pipe:
            (created,) = self.stage(pipe, [work])
            pipe.execute()
        return created

    def stage(self, pipe: Pipeline, works: list[Work]) -> list[tuple[str, State]]:
        """Add the creation of a job for each of `works` to a transaction."""
        created = []
        for number, work in enumerate(works, self._redis.incr(_COUNTER, len(works)) - len(works) + 1):
            job_id, state = uuid4().hex, State(number=number, progress=Progress(total=len(work.distorted)))
            pipe.hset(_key(job_id), mapping={"format": FORMAT, "work": work.model_dump_json()})
            if work.error_map is None:
                pipe.zadd(_ALL, {job_id: number})
            self._save(pipe, job_id, state)
            created.append((job_id, state))
        return created

    def states(self, job_ids: list[str]) -> dict[str, State | None]:
        """The states of several jobs at one moment; None for a job that is gone."""
        with self._redis.pipeline() as pipe:
            for job_id in job_ids:
                pipe.hget(_key(job_id), "state")
            texts = pipe.execute()
        return {job_id: text and State.model_validate_json(text) for job_id, text in zip(job_ids, texts, strict=True)}

    def state(self, job_id: str) -> State:
        return State.model_validate_json(self._read(self._redis, job_id, "state")[0])

    def work(self, job_id: str) -> Work:
        return Work.model_validate_json(self._read(self._redis, job_id, "work")[0])

    def results(self, job_id: str, start: int, stop: int) -> list[dict[str, Any]]:
        texts = self._read(self._redis, job_id, *(f"result:{index}" for index in range(start, stop)))
        return [json.loads(text) for text in texts]

    def newest(self, count: int, before: int | None) -> list[tuple[str, int]]:
        return newest(self._redis, _ALL, count, before)

    def queued(self) -> int:
        return int(self._redis.zcard(_INDEXES["queued"]))

    def cancel(self, job_id: str) -> State:
        def change(pipe: Pipeline, state: State) -> None:
            if not state.finished:
                state.finish("canceled")
            elif state.status != "canceled":
                raise JobFinishedError(f"job {job_id} has already {state.status}")

        return self._update(job_id, change)

    def delete(self, job_id: str) -> None:
        self._read(self._redis, job_id)
        with self._redis.pipeline() as pipe:
            pipe.delete(_key(job_id))
            for index in (_ALL, *_INDEXES.values()):
                pipe.zrem(index, job_id)
            pipe.publish(CHANGES, job_id)
            pipe.execute()

    def claim(self, attempt: str) -> tuple[str, State] | None:
        """Give the oldest queued job to `attempt`, with a lease."""

        def change(pipe: Pipeline, state: State) -> None:
            if state.status != "queued" and state.attempt != attempt:
                raise SupersededError
            state.status, state.attempt, state.prepared = "running", attempt, False
            state.attempts += 1
            state.started_at = state.started_at or datetime.now(UTC)
            pipe.set(_lease(attempt), job_id, px=self._lease_ms)

        while oldest := self._redis.zrange(_INDEXES["queued"], 0, 0):
            job_id = oldest[0]
            try:
                return job_id, self._update(job_id, change)
            except SupersededError:
                continue
            except JobNotFoundError:
                self._redis.zrem(_INDEXES["queued"], job_id)
        return None

    def renew(self, attempt: str) -> str | None:
        """Extend the lease of `attempt` and return its job's id, unless it has run out."""
        return cast(str | None, self._redis.getex(_lease(attempt), px=self._lease_ms))

    def mark_prepared(self, job_id: str, attempt: str) -> None:
        def change(pipe: Pipeline, state: State) -> None:
            state.prepared = True

        self._update_as(attempt, job_id, change)

    def add_result(self, job_id: str, attempt: str, index: int, result: Result) -> None:
        def change(pipe: Pipeline, state: State) -> None:
            if index == state.progress.completed:  # Otherwise a write whose reply was lost is being repeated.
                self._append(pipe, job_id, state, result)

        self._update_as(attempt, job_id, change)

    def fail(self, job_id: str, attempt: str, error: Problem) -> None:
        self._update_as(attempt, job_id, lambda pipe, state: state.finish("failed", error))

    def abandon(self, job_id: str, attempt: str, code: str, cause: str) -> None:
        """Queue the rest of the job again. The file in hand fails with `cause` once it has used up its attempts."""

        def change(pipe: Pipeline, state: State) -> None:
            state.status, state.attempt = "queued", None
            state.strikes += 1
            if state.strikes < self._max_attempts or (state.prepared and state.batched):
                return
            work = self.work(job_id)
            item = work.distorted[state.progress.completed]
            name = item.name if state.prepared else work.reference.name
            error = problem(500, code, f"{name}: {cause} (attempts: {state.strikes})")
            if state.prepared:
                reference, distorted = (file.model_dump() | {"points": None} for file in (work.reference, item))
                self._append(pipe, job_id, state, Result(reference, distorted, error=error))
            else:
                state.finish("failed", error)

        self._update_as(attempt, job_id, change)

    def lapsed(self) -> list[tuple[str, str]]:
        """The running jobs whose lease has run out, each with its attempt."""
        found = []
        for job_id in self._redis.zrange(_INDEXES["running"], 0, -1):
            try:
                attempt = self.state(job_id).attempt
            except JobNotFoundError:
                continue
            if attempt is not None and self._redis.get(_lease(attempt)) != job_id:
                found.append((job_id, attempt))
        return found

    def _update_as(self, attempt: str, job_id: str, change: Callable[[Pipeline, State], None]) -> None:
        def checked(pipe: Pipeline, state: State) -> None:
            if state.attempt != attempt:
                raise SupersededError
            change(pipe, state)

        try:
            self._update(job_id, checked)
        except JobNotFoundError:
            raise SupersededError from None

    def _update(self, job_id: str, change: Callable[[Pipeline, State], None]) -> State:
        """Apply `change` to the job's state, starting again if someone else wrote first."""

        def transact(pipe: Pipeline) -> State:
            state = State.model_validate_json(self._read(pipe, job_id, "state")[0])
            pipe.multi()
            change(pipe, state)
            self._save(pipe, job_id, state)
            return state

        return cast(State, self._redis.transaction(transact, _key(job_id), value_from_callable=True))

    @staticmethod
    def _read(redis: Any, job_id: str, *fields: str) -> list[str]:
        if (values := read_record(redis, _key(job_id), *fields)) is None:
            raise JobNotFoundError(f"there is no job {job_id!r}")
        return values

    @staticmethod
    def _append(pipe: Pipeline, job_id: str, state: State, result: Result) -> None:
        pipe.hset(_key(job_id), f"result:{state.progress.completed}", json.dumps(result.to_dict(), allow_nan=False))
        state.count(result.error)

    @staticmethod
    def _save(pipe: Pipeline, job_id: str, state: State) -> None:
        pipe.hset(_key(job_id), "state", state.model_dump_json())
        for status, index in _INDEXES.items():
            if status == state.status:
                pipe.zadd(index, {job_id: state.number})
            else:
                pipe.zrem(index, job_id)
        pipe.publish(CHANGES, job_id)
