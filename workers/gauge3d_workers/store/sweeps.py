"""Sweeps in Redis. A sweep is a plan and the jobs that score its rows; its state and results follow from theirs.

It is the hash `gauge3d:sweep:ID`, with the fields `format`, `outline` and `plan`, and never changes once written.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic import BaseModel, Field
from redis import Redis
from redis.client import Pipeline

from gauge3d import Gauge3dError, Result
from gauge3d.errors import problem
from gauge3d.sweep.plan import Comparison, Row, by_reference, unscored
from gauge3d_workers.store import keys
from gauge3d_workers.store.jobs import JobFinishedError, JobNotFoundError, JobStore, newest, read_record
from gauge3d_workers.store.records import FORMAT, State, StoredFile, Work


class SweepNotFoundError(Gauge3dError):
    status = 404
    code = "sweep_not_found"

    def __init__(self, sweep_id: str) -> None:
        super().__init__(f"there is no sweep {sweep_id!r}")


class Plan(BaseModel):
    rows: list[Row[StoredFile]]
    options: dict[str, Any]
    comparison: Comparison
    name: str | None = None
    rules: int = 1  # The edition to analyse it by; see `results.RULES`. The first is not written in the record.

    def work(self, team: str, numbers: list[int]) -> Work:
        """The job for some rows that have the same reference and options."""
        first, distorted = self.rows[numbers[0]], [self.rows[number].distorted for number in numbers]
        return Work(team=team, reference=first.reference, distorted=distorted, options=self.options | first.own_options)


class Outline(BaseModel):
    """What is needed to follow a sweep. `jobs` gives the numbers of each job's rows."""

    team: str
    name: str | None = None
    jobs: dict[str, list[int]]
    contents: list[str]
    codecs: list[str]
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


def split(rows: list[Row[StoredFile]], workers: int, max_items: int) -> list[list[int]]:
    """The rows of each job: those of one reference, divided only so far that every worker has some."""
    size = min(math.ceil(len(rows) / max(workers, 1)), max_items)
    groups = [(numbers, math.ceil(len(numbers) / size)) for numbers in by_reference(rows)]
    return [numbers[start::parts] for numbers, parts in groups for start in range(parts)]


class SweepStore:
    def __init__(self, redis: Redis, jobs: JobStore) -> None:
        self._redis: Any = redis
        self._jobs = jobs

    def stage(self, pipe: Pipeline, plan: Plan, works: list[Work], shares: list[list[int]]) -> str:
        """Add the creation of the sweep, and of a job for each share of its rows, to a transaction."""
        team = works[0].team
        job_ids = [job_id for job_id, _ in self._jobs.stage(pipe, works, in_sweep=True)]
        outline = Outline(
            team=team,
            name=plan.name,
            jobs=dict(zip(job_ids, shares, strict=True)),
            contents=list(dict.fromkeys(row.content for row in plan.rows)),
            codecs=list(dict.fromkeys(row.codec for row in plan.rows)),
        )
        sweep_id, number = self._jobs.new_id()
        fields: dict[Any, Any] = {"outline": outline.model_dump_json(), "plan": plan.model_dump_json()}
        pipe.hset(keys.sweep(sweep_id), mapping=fields | {"format": FORMAT})
        pipe.zadd(keys.sweeps_of(team), {sweep_id: number})
        pipe.zadd(keys.SWEEPS, {sweep_id: time.time()})
        return sweep_id

    def get(self, team: str, sweep_id: str) -> Outline:
        """A sweep of this team. Another's cannot be told from one that does not exist."""
        if (outline := self.outline(sweep_id)).team != team:
            raise SweepNotFoundError(sweep_id)
        return outline

    def outline(self, sweep_id: str) -> Outline:
        return Outline.model_validate_json(self._read(sweep_id, "outline"))

    def plan(self, sweep_id: str) -> Plan:
        return Plan.model_validate_json(self._read(sweep_id, "plan"))

    def newest(self, team: str, count: int, before: int | None) -> list[tuple[str, int]]:
        return newest(self._redis, keys.sweeps_of(team), count, before)

    def owners(self, team: str) -> Callable[[str, int], str | None]:
        """A function from a job's id and number to its sweep, which took its own number just after its jobs."""
        jobs_of = cache(lambda sweep_id: self.outline(sweep_id).jobs)

        def owner(job_id: str, number: int) -> str | None:
            if self._redis.zscore(keys.LONE_JOBS, job_id) is None:
                for sweep_id in self._redis.zrangebyscore(keys.sweeps_of(team), number, "+inf", start=0, num=8):
                    with suppress(SweepNotFoundError):
                        if job_id in jobs_of(sweep_id):
                            return str(sweep_id)
            return None

        return owner

    def results(self, plan: Plan, outline: Outline, states: dict[str, State | None]) -> list[Result]:
        """A result for each row of a sweep whose jobs have ended."""
        found: dict[int, Result] = {}
        for job_id, numbers in outline.jobs.items():
            state, documents = states[job_id], []
            with suppress(JobNotFoundError):
                documents = self._jobs.results(job_id, 0, state.progress.completed if state else 0)
            error = (state and state.error) or problem(409, "job_canceled", f"job {job_id} was canceled or deleted")
            found |= {number: unscored(plan.rows[number], error) for number in numbers[len(documents) :]}
            found |= zip(numbers, map(Result.from_dict, documents), strict=False)
        return [found[number] for number in range(len(plan.rows))]

    def cancel(self, outline: Outline) -> None:
        for job_id in outline.jobs:
            with suppress(JobNotFoundError, JobFinishedError):
                self._jobs.cancel(job_id)

    def delete(self, sweep_id: str, outline: Outline) -> None:
        for job_id in outline.jobs:
            with suppress(JobNotFoundError):
                self._jobs.delete(job_id)
        with self._redis.pipeline() as pipe:
            pipe.delete(keys.sweep(sweep_id))
            for index in (keys.SWEEPS, keys.sweeps_of(outline.team)):
                pipe.zrem(index, sweep_id)
            pipe.execute()

    def _read(self, sweep_id: str, field: str) -> str:
        if (values := read_record(self._redis, keys.sweep(sweep_id), field)) is None:
            raise SweepNotFoundError(sweep_id)
        return values[0]
