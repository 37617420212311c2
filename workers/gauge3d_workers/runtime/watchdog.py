"""Watches the scoring process from its parent, where no kernel can hold up a lease or a time limit."""

import logging
import os
import signal
import time
from contextlib import suppress

from celery.worker import state as celery_state

from gauge3d_workers.runtime.attempts import Attempts
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.jobs import connect
from gauge3d_workers.store.leases import TIME_LIMIT, attempt_name
from gauge3d_workers.store.roster import Roster

_MAX_STARTS = 3
_GRACE_SECONDS = 2  # How long work that nobody wants may go on, since a new process takes longer than that to start.

log = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, name: str, settings: Settings) -> None:
        redis = connect(settings)
        self.name = name
        self.roster = Roster(redis)
        self.failure: str | None = None
        self._attempts = Attempts(redis, settings)
        self._limit = settings.item_seconds
        self._starters: set[int] = set()  # The children seen since one was last ready.
        self._watched: set[str] = set()
        self._stopped: str | None = None  # The attempt whose process was killed last.
        self._position: tuple[object, ...] = ()
        self._since = time.monotonic()

    def check(self) -> None:
        """Renew the running attempt's lease, and stop the worker if its child cannot work."""
        running = {attempt_name(self.name, task.id): task.worker_pid for task in list(celery_state.active_requests)}
        for attempt, pid in running.items():
            if attempt != self._stopped:
                self._check_attempt(attempt, pid)
        # Celery takes some seconds to give up on a dead child, during which its lease was renewed.
        for attempt in self._watched - running.keys():
            self._attempts.lose(attempt)
        self._watched = set(running)
        if self.failure is None and (worker := self.roster.get(self.name)):
            self._starters = self._starters | {worker.pid} if worker.status == "starting" else set()
            self.failure = "it keeps dying while it loads" if len(self._starters) > _MAX_STARTS else worker.error
            if self.failure is not None:
                os.kill(os.getpid(), signal.SIGTERM)

    def give_up(self) -> None:
        """Hand the worker's jobs to others, because it is about to be killed."""
        self._attempts.release_worker(self.name)
        self.roster.remove(self.name)

    def _check_attempt(self, attempt: str, pid: int) -> None:
        self._attempts.renew(attempt)
        held, loss = self._attempts.held_by(attempt), self._attempts.loss(attempt)
        position = (attempt, *((job_id, state.prepared, state.progress.completed) for job_id, state in held.items()))
        if position != self._position:
            self._position, self._since = position, time.monotonic()
        waited = time.monotonic() - self._since
        if (loss or not held) and waited > _GRACE_SECONDS:
            # The file in hand may be that of the lost job, so the turn's other jobs must not wait for it.
            log.warning("replacing the scoring process, which is still busy although %s", loss or "it has no job")
            self._attempts.release(attempt)
        elif held and not loss and waited > self._limit:
            log.warning("replacing the scoring process, whose work ran out of time")
            self._attempts.abandon(attempt, TIME_LIMIT, f"not scored within {self._limit:g} s")
        else:
            return
        self._stopped = attempt
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
