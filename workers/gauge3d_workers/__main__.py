"""The main process of one worker, as the supervisor starts it."""

import os
import sys
import warnings
from contextlib import suppress

from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from redis import RedisError

from gauge3d_workers.lifetime import repeat, stop_with_supervisor
from gauge3d_workers.runtime.watchdog import Watchdog
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.dispatch import create_celery
from gauge3d_workers.store.roster import worker_name


def main() -> None:
    for advice in (SecurityWarning, CPendingDeprecationWarning):  # About Celery options that users cannot set here.
        warnings.simplefilter("ignore", advice)
    settings = Settings.load()
    watchdog = Watchdog(worker_name(os.getpid()), settings)
    stop_with_supervisor(watchdog.give_up)
    worker = create_celery(settings, "gauge3d_workers.runtime.tasks").Worker(
        hostname=watchdog.name,
        loglevel="WARNING",
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    repeat(watchdog.check, min(settings.lease_seconds / 4, 1))
    try:
        worker.start()
    finally:
        with suppress(RedisError):
            watchdog.roster.remove(watchdog.name)
    if watchdog.failure is not None:
        print(f"gauge3d: a worker cannot run: {watchdog.failure}", file=sys.__stderr__)
        sys.exit(1)
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    main()
