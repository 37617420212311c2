"""The process that scores: Celery's one child. It alone loads the numerical code and touches the GPU."""

import logging
import os
from functools import cache
from typing import Any

from celery import shared_task, signals

from gauge3d import Gauge3dError
from gauge3d.compute.malloc import keep_freed_memory
from gauge3d_workers.lifetime import end_with_parent, repeat
from gauge3d_workers.logs import log_as_json
from gauge3d_workers.runtime.stats import Stats
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.dispatch import TASK, Dispatcher
from gauge3d_workers.store.jobs import connect
from gauge3d_workers.store.leases import attempt_name
from gauge3d_workers.store.release import check_release
from gauge3d_workers.store.roster import Roster, WorkerInfo

log = logging.getLogger(__name__)


class ScoringProcess:
    def __init__(self) -> None:
        self.settings = Settings.load()
        self.redis = connect(self.settings, retries=20)  # A result should outlast a restart of Redis.
        self.roster = Roster(self.redis)
        self.dispatcher = Dispatcher(self.redis, self.settings)
        self.stats = Stats()

    def start(self, name: str) -> None:
        end_with_parent()
        self.info = WorkerInfo(name=name, pid=os.getpid())
        repeat(self.announce, self.settings.lease_seconds / 4)
        keep_freed_memory()
        try:
            from gauge3d.compute import get_device
            from gauge3d.scoring import warm_up
            from gauge3d_workers.runtime.execution import Executor

            self.executor = Executor(self.redis, self.settings, self.stats)
            self.info.device = get_device(self.settings.device).name
            warm_up(self.settings.device)
            self.info.status = "ready"
        except Exception as error:
            if not isinstance(error, Gauge3dError):
                log.exception("the worker could not start")
            self.info.error, self.info.status = str(error), "failed"
        self.announce()

    def announce(self) -> None:
        self._check_release()
        self.roster.announce(self.info, self.settings.lease_seconds)
        self.stats.flush(self.redis)

    def _check_release(self) -> None:
        """The service may have been started again in another release."""
        try:
            check_release(self.redis)
        except Gauge3dError as error:
            self.info.error, self.info.status = str(error), "failed"

    def score_next_job(self, task_id: str) -> None:
        self._check_release()
        if self.info.status != "ready":
            return
        try:
            self.executor.take_turn(attempt_name(self.info.name, task_id))
        finally:
            if self.executor.ruined:
                os._exit(1)  # Celery starts a new child.
        self.dispatcher.top_up()


_process = cache(ScoringProcess)


def _start(sender: str, **_: Any) -> None:
    _process().start(sender)


def _score_next_job(task: Any) -> None:
    _process().score_next_job(task.request.id)


signals.setup_logging.connect(lambda **_: log_as_json("worker", Settings.load().log_level), weak=False)
signals.worker_process_init.connect(_start)
shared_task(name=TASK, bind=True)(_score_next_job)
