"""Sweeps in Redis. A sweep is a plan and the jobs that score its rows; its state and results follow from theirs.

It is the hash `gauge3d:sweep:ID`, with the fields `format`, `outline` and `plan`, and never changes once written.
"""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, Field
from redis import Redis

from gauge3d import Gauge3dError, Result
from gauge3d.errors import problem
from gauge3d.sweep.plan import Comparison, Row, by_reference, unscored
from gauge3d_workers.jobs import JobFinishedError, JobNotFoundError, JobStore, newest, read_record
from gauge3d_workers.records import FORMAT, State, StoredFile, Work

_COUNTER = "gauge3d:sweep_counter"
_ALL = "gauge3d:sweeps"


class SweepNotFoundError(Gauge3dError):
    status = 404
    code = "sweep_not_found"


class Plan(BaseModel):
    rows: list[Row[StoredFile]]
    options: dict[str, Any]
    comparison: Comparison


class Outline(BaseModel):
    """What is needed to follow a sweep. `jobs` gives the numbers of each job's rows."""

    jobs: dict[str, list[int]]
    contents: list[str]
    codecs: list[str]
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


def _key(sweep_id: str) -> str:
    return f"gauge3d:sweep:{sweep_id}"


def split(rows: list[Row[StoredFile]], workers: int, max_items: int) -> list[list[int]]:
    """The rows of each job: those of one reference, divided only so far that every worker has some."""
    size = min(math.ceil(len(rows) / max(workers, 1)), max_items)
    groups = [(numbers, math.ceil(len(numbers) / size)) for numbers in by_reference(rows)]
    return [numbers[start::parts] for numbers, parts in groups for start in range(parts)]


class SweepStore:
    def __init__(self, redis: Redis, jobs: JobStore) -> None:
        self._redis: Any = redis
        self._jobs = jobs

    def create(self, plan: Plan, shares: list[list[int]]) -> tuple[str, Outline]:
        """Store the sweep and queue a job for each share of its rows, all or nothing."""
        sweep_id = uuid4().hex
        with self._redis.pipeline() as pipe:
            works = []
            for rows in ([plan.rows[number] for number in numbers] for numbers in shares):
                options = plan.options | ({"peak": rows[0].peak} if rows[0].peak else {})
                works.append(
                    Work(reference=rows[0].reference, distorted=[row.distorted for row in rows], options=options)
                )
            jobs = {job_id: numbers for (job_id, _), numbers in zip(self._jobs.stage(pipe, works), shares, strict=True)}
            outline = Outline(
                jobs=jobs,
                contents=list(dict.fromkeys(row.content for row in plan.rows)),
                codecs=list(dict.fromkeys(row.codec for row in plan.rows)),
            )
            fields = {"format": FORMAT, "outline": outline.model_dump_json(), "plan": plan.model_dump_json()}
            pipe.hset(_key(sweep_id), mapping=fields)
            pipe.zadd(_ALL, {sweep_id: self._redis.incr(_COUNTER)})
            pipe.execute()
        return sweep_id, outline

    def outline(self, sweep_id: str) -> Outline:
        return Outline.model_validate_json(self._read(sweep_id, "outline"))

    def plan(self, sweep_id: str) -> Plan:
        return Plan.model_validate_json(self._read(sweep_id, "plan"))

    def newest(self, count: int, before: int | None) -> list[tuple[str, int]]:
        return newest(self._redis, _ALL, count, before)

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

    def cancel(self, sweep_id: str) -> None:
        for job_id in self.outline(sweep_id).jobs:
            with suppress(JobNotFoundError, JobFinishedError):
                self._jobs.cancel(job_id)

    def delete(self, sweep_id: str) -> None:
        for job_id in self.outline(sweep_id).jobs:
            with suppress(JobNotFoundError):
                self._jobs.delete(job_id)
        self._redis.pipeline().delete(_key(sweep_id)).zrem(_ALL, sweep_id).execute()

    def _read(self, sweep_id: str, field: str) -> str:
        if (values := read_record(self._redis, _key(sweep_id), field)) is None:
            raise SweepNotFoundError(f"there is no sweep {sweep_id!r}")
        return values[0]
