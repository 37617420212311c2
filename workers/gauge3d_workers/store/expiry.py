"""Forgets jobs and sweeps some time after they end, and then the files that nothing names."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from redis import Redis

from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.files import FileStore
from gauge3d_workers.store.jobs import JobNotFoundError, JobStore
from gauge3d_workers.store.sweeps import SweepNotFoundError, SweepStore

DRAWING_SECONDS = 600  # Longer than any request waits for its error map.


class Expiry:
    def __init__(self, redis: Redis, files: FileStore, settings: Settings) -> None:
        self._redis: Any = redis
        self._jobs = JobStore(redis)
        self._sweeps = SweepStore(redis, self._jobs)
        self._files, self._settings = files, settings

    def run(self, now: float | None = None) -> None:
        now = now or time.time()
        before = now - self._settings.job_seconds
        ended = [job_id for job_id in self._older(keys.LONE_JOBS, before) if self._ended([job_id], before)]
        for job_id in ended + self._older(keys.DRAWINGS, now - DRAWING_SECONDS):
            with suppress(JobNotFoundError):
                self._jobs.delete(job_id)
        for sweep_id in self._older(keys.SWEEPS, before):
            with suppress(SweepNotFoundError):
                if self._ended((outline := self._sweeps.outline(sweep_id)).jobs, before):
                    self._sweeps.delete(sweep_id, outline)
        self._files.expire(now - self._settings.file_seconds)

    def _older(self, index: str, before: float) -> list[str]:
        return list(self._redis.zrangebyscore(index, "-inf", before))

    def _ended(self, job_ids: Iterable[str], before: float) -> bool:
        states = filter(None, self._jobs.states(list(job_ids)).values())
        return all(state.finished_at and state.finished_at.timestamp() <= before for state in states)
