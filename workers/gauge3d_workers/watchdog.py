"""Watches the scoring process from its parent, where no kernel can hold up a lease or a time limit."""

import logging
import os
import signal
import time
from contextlib import suppress

from celery.worker import state as celery_state

from gauge3d_workers.jobs import JobNotFoundError, JobStore, SupersededError, connect
from gauge3d_workers.roster import Roster
from gauge3d_workers.settings import Settings
from gauge3d_workers.tasks import attempt_name

_MAX_STARTS = 3

log = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, name: str, settings: Settings) -> None:
        redis = connect(settings)
        self.name = name
        self.roster = Roster(redis)
        self.failure: str | None = None
        self._jobs = JobStore(redis, settings)
        self._limit = settings.item_seconds
        self._starters: set[int] = set()  # The children seen since one was last ready.
        self._position: tuple[object, ...] = ()
        self._since = time.monotonic()

    def check(self) -> None:
        """Renew the running attempt's lease, and stop the worker if its child could not start."""
        for request in list(celery_state.active_requests):
            self._check_attempt(attempt_name(self.name, request.id), request.worker_pid)
        if self.failure is None and (worker := self.roster.get(self.name)):
            self._starters = self._starters | {worker.pid} if worker.status == "starting" else set()
            self.failure = "it keeps dying while it loads" if len(self._starters) > _MAX_STARTS else worker.error
            if self.failure is not None:
                os.kill(os.getpid(), signal.SIGTERM)

    def _check_attempt(self, attempt: str, pid: int) -> None:
        job_id = self._jobs.renew(attempt)
        position: tuple[object, ...] = (attempt,)
        if job_id is not None:
            with suppress(JobNotFoundError):
                state = self._jobs.state(job_id)
                position += (state.prepared, state.progress.completed)
        if position != self._position:
            self._position, self._since = position, time.monotonic()
        elif time.monotonic() - self._since > self._limit:
            log.warning("job %s gave no result in %g s; replacing the scoring process", job_id, self._limit)
            self._position = ()
            if job_id is not None:
                with suppress(SupersededError):
                    self._jobs.abandon(job_id, attempt, "time_limit", f"not scored within {self._limit:g} s")
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
