"""The process that scores: Celery's one child. It alone loads the numerical code and touches the GPU."""

import logging
import os
from contextlib import suppress
from functools import cache
from typing import Any

from celery import shared_task, signals
from redis import RedisError

from gauge3d import Gauge3dError
from gauge3d_workers.dispatch import TASK
from gauge3d_workers.jobs import JobStore, SupersededError, connect
from gauge3d_workers.lifetime import repeat
from gauge3d_workers.reuse import ResultCache
from gauge3d_workers.roster import Roster, WorkerInfo
from gauge3d_workers.settings import Settings

log = logging.getLogger(__name__)


def attempt_name(worker: str, task_id: str) -> str:
    """What both a worker's processes call the attempt that one message started."""
    return f"{worker}/{task_id}"


class ScoringProcess:
    def __init__(self) -> None:
        self.settings = Settings.load()
        redis = connect(self.settings, retries=20)  # A result should outlast a restart of Redis.
        self.jobs = JobStore(redis, self.settings)
        self.roster = Roster(redis)
        self.cache = ResultCache(redis, self.settings.reuse_seconds)

    def start(self, name: str) -> None:
        self.info = WorkerInfo(name=name, pid=os.getpid())
        repeat(self.announce, self.settings.lease_seconds / 4)
        try:
            from gauge3d.compute import get_device
            from gauge3d.scoring import warm_up
            from gauge3d_workers.execution import Executor

            self.executor = Executor(self.jobs, self.cache, self.settings)
            self.info.device = get_device(self.settings.device).name
            warm_up(self.settings.device)
            self.info.status = "ready"
        except Exception as error:
            if not isinstance(error, Gauge3dError):
                log.exception("the worker could not start")
            self.info.error, self.info.status = str(error), "failed"
        self.announce()

    def announce(self) -> None:
        self.roster.announce(self.info, self.settings.lease_seconds)

    def score_next_job(self, task_id: str) -> None:
        attempt = attempt_name(self.info.name, task_id)
        if self.info.status != "ready" or (claimed := self.jobs.claim(attempt)) is None:
            return
        job_id, state = claimed
        try:
            self.executor.run(job_id, attempt, state)
        except SupersededError:
            pass
        except RedisError as error:
            log.warning("job %s will start again when its lease runs out: %s", job_id, error)
        except Exception as error:
            log.exception("job %s met an unexpected error", job_id)
            with suppress(SupersededError):
                cause = f"scoring raised {type(error).__name__}; the server's log has the details"
                self.jobs.abandon(job_id, attempt, "internal_error", cause)
            if self.info.device == "cuda":
                os._exit(1)  # A CUDA error can ruin the context for good. Celery starts a new child.


_process = cache(ScoringProcess)


def _start(sender: str, **_: Any) -> None:
    _process().start(sender)


def _score_next_job(task: Any) -> None:
    _process().score_next_job(task.request.id)


signals.worker_process_init.connect(_start)
shared_task(name=TASK, bind=True)(_score_next_job)
