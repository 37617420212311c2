"""Jobs in Redis. Every change is one transaction, so a process may die at any point.

A job is a hash with the fields `format`, `work`, `state` and `result:N`. `lines` says in which order jobs are served.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any, cast

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.client import Pipeline
from redis.retry import Retry

from gauge3d import Gauge3dError, Result
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.identity import alias, identity
from gauge3d_workers.store.lines import Lines
from gauge3d_workers.store.records import FORMAT, Progress, State, Work

Change = Callable[[Pipeline, State], None]

_RESULT_DEFAULTS = Result({}, {}).to_dict()
_LOSS_SECONDS = 600  # A watchdog looks every second.


class JobNotFoundError(Gauge3dError):
    status = 404
    code = "job_not_found"

    def __init__(self, job_id: str) -> None:
        super().__init__(f"there is no job {job_id!r}")


class JobFinishedError(Gauge3dError):
    status = 409
    code = "job_finished"


def connect(settings: Settings, retries: int = 0) -> Redis:
    """A client that tries each command `retries` more times, half a second apart, while Redis is away."""
    assert settings.redis_url is not None
    retry = Retry(ConstantBackoff(0.5), retries)
    return Redis.from_url(settings.redis_url, decode_responses=True, retry=retry, socket_timeout=10)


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


class JobStore:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis  # redis-py's annotations do not tell its blocking client from its async one.
        self.lines = Lines(redis)
        self._number = 0
        self._numbering = threading.Lock()

    def new_id(self) -> tuple[str, int]:
        """An id that sorts after the earlier ones, and its number. A counter would show other teams' activity."""
        with self._numbering:
            self._number = number = max(self._number + 1, time.time_ns() // 1000)
        return f"{number:014x}{secrets.token_hex(9)}", number

    def stage(self, pipe: Pipeline, works: list[Work], in_sweep: bool = False) -> list[tuple[str, State]]:
        """Add the creation of a job for each of `works`, which are of one team, to a transaction."""
        created, now = [], time.time()
        for turn, work in enumerate(works, self.lines.current_round(works[0].team) + 1):
            job_id, number = self.new_id()
            group = identity(work.team, alias("reference", work.reference), work.options, work.drawing)
            progress = Progress(total=len(work.distorted))
            state = State(team=work.team, number=number, group=group, round=turn, progress=progress)
            pipe.hset(keys.job(job_id), mapping={"format": FORMAT, "work": work.model_dump_json()})
            if work.error_map is None:
                pipe.zadd(keys.jobs_of(work.team), {job_id: number})
            if not in_sweep:
                pipe.zadd(keys.LONE_JOBS if work.error_map is None else keys.DRAWINGS, {job_id: now})
            for file in work.files:
                pipe.sadd(keys.users_of(file), job_id)
            self._save(pipe, job_id, state)
            created.append((job_id, state))
        return created

    def states(self, job_ids: list[str]) -> dict[str, State | None]:
        """The states of several jobs at one moment; None for a job that is gone."""
        with self._redis.pipeline() as pipe:
            for job_id in job_ids:
                pipe.hget(keys.job(job_id), "state")
            texts = pipe.execute()
        return {job_id: text and State.model_validate_json(text) for job_id, text in zip(job_ids, texts, strict=True)}

    def running(self) -> dict[str, State]:
        states = self.states(self._redis.zrange(keys.RUNNING, 0, -1))
        return {job_id: state for job_id, state in states.items() if state and state.status == "running"}

    def get(self, team: str, job_id: str) -> tuple[State, Work]:
        """A job of this team. Another's cannot be told from one that does not exist."""
        state, work = self._read(self._redis, job_id, "state", "work")
        if (parsed := State.model_validate_json(state)).team != team:
            raise JobNotFoundError(job_id)
        return parsed, Work.model_validate_json(work)

    def work(self, job_id: str) -> Work:
        return Work.model_validate_json(self._read(self._redis, job_id, "work")[0])

    def results(self, job_id: str, start: int, stop: int) -> list[dict[str, Any]]:
        """As `Result.to_dict` gives them, even if an earlier release stored them with fewer fields."""
        fields = [f"result:{index}" for index in range(start, stop)]
        texts = self._read(self._redis, job_id, *fields) if fields else []
        return [_RESULT_DEFAULTS | json.loads(text) for text in texts]

    def newest(self, team: str, count: int, before: int | None) -> list[tuple[str, int]]:
        return newest(self._redis, keys.jobs_of(team), count, before)

    def count(self, index: str) -> int:
        return int(self._redis.zcard(index))

    def cancel(self, job_id: str) -> State:
        def change(pipe: Pipeline, state: State) -> None:
            if not state.finished:
                record_loss(pipe, state, "a job of its turn was canceled")
                state.finish("canceled")
            elif state.status != "canceled":
                raise JobFinishedError(f"job {job_id} has already {state.status}")

        return self.update(job_id, change)

    def delete(self, job_id: str) -> None:
        def transact(pipe: Pipeline) -> None:
            state_text, work_text = self._read(pipe, job_id, "state", "work")
            state, files = State.model_validate_json(state_text), Work.model_validate_json(work_text).files
            pipe.multi()
            record_loss(pipe, state, "a job of its turn was deleted")
            pipe.delete(keys.job(job_id))
            for index in (keys.jobs_of(state.team), keys.LONE_JOBS, keys.DRAWINGS, *_memberships(state)):
                pipe.zrem(index, job_id)
            for file in files:
                pipe.srem(keys.users_of(file), job_id)
            pipe.zadd(keys.FILES, dict.fromkeys(files, time.time()))
            pipe.publish(keys.CHANGES, job_id)

        self._redis.transaction(transact, keys.job(job_id))

    def update(self, job_id: str, change: Change) -> State:
        """Apply `change` to the job's state, starting again if someone else wrote first."""

        def transact(pipe: Pipeline) -> State:
            state = State.model_validate_json(self._read(pipe, job_id, "state")[0])
            pipe.multi()
            change(pipe, state)
            self._save(pipe, job_id, state)
            return state

        return cast(State, self._redis.transaction(transact, keys.job(job_id), value_from_callable=True))

    @staticmethod
    def _read(redis: Any, job_id: str, *fields: str) -> list[str]:
        if (values := read_record(redis, keys.job(job_id), *fields)) is None:
            raise JobNotFoundError(job_id)
        return values

    @staticmethod
    def _save(pipe: Pipeline, job_id: str, state: State) -> None:
        pipe.hset(keys.job(job_id), "state", state.model_dump_json())
        for index, belongs in _memberships(state).items():
            if belongs:
                pipe.zadd(index, {job_id: state.round})
            else:
                pipe.zrem(index, job_id)
        if state.status == "queued":
            pipe.zadd(keys.TEAMS, {state.team: 0}, nx=True)
        pipe.publish(keys.CHANGES, job_id)


def record_loss(pipe: Pipeline, state: State, reason: str) -> None:
    """Tell the watchdog of the attempt that holds a job, if one does, why the job is being taken from it."""
    if state.attempt is not None:
        pipe.set(keys.loss(state.attempt), reason, ex=_LOSS_SECONDS)


def _memberships(state: State) -> dict[str, bool]:
    """The indexes that follow a job's state, and whether it belongs in each."""
    return {
        keys.QUEUED: state.status == "queued",
        keys.queued_in(state.group): state.status == "queued" and not state.suspect,
        keys.RUNNING: state.status == "running",
        keys.unfinished_of(state.team): not state.finished,
    }
