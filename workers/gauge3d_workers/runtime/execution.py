"""Runs a worker's turns, and decides what follows when one goes wrong."""

import gc
import logging
import time
from contextlib import suppress

from redis import Redis, RedisError

from gauge3d.compute import get_device, is_device_fault, is_out_of_memory
from gauge3d_workers.runtime.attempts import Attempts
from gauge3d_workers.runtime.downloads import Downloads
from gauge3d_workers.runtime.references import References
from gauge3d_workers.runtime.reuse import ResultCache
from gauge3d_workers.runtime.stats import Stats
from gauge3d_workers.runtime.turn import Equipment, Turn
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.files import FileStore
from gauge3d_workers.store.jobs import JobNotFoundError
from gauge3d_workers.store.leases import SupersededError
from gauge3d_workers.store.stores import StoreError

log = logging.getLogger(__name__)


class Executor:
    def __init__(self, redis: Redis, settings: Settings, stats: Stats) -> None:
        self.ruined = False  # After a CUDA error the process may never use its GPU again.
        files = FileStore(redis, settings)
        self._kit = Equipment(
            settings,
            Attempts(redis, settings),
            files,
            Downloads(files.store, settings, stats),
            References(settings.reference_cache_bytes, stats),
            ResultCache(redis, settings.reuse_seconds),
            stats,
        )

    def take_turn(self, attempt: str) -> None:
        """Work on the job whose turn it is, if there is one."""
        if (claimed := self._kit.attempts.claim(attempt)) is None:
            return
        about, short_of_memory = {"job": claimed[0]}, False
        try:
            with suppress(SupersededError, JobNotFoundError):
                Turn(self._kit, attempt, *claimed).run()
        except RedisError as error:
            log.warning("the turn will start again when its lease runs out: %s", error, extra=about)
        except StoreError as error:
            log.warning("the file store is unavailable: %s", error.__cause__, extra=about)
            time.sleep(1)
        except Exception as error:
            # An abandoned job comes back alone and one file at a time, which is what splits a batch.
            if short_of_memory := is_out_of_memory(error):
                self._kit.attempts.abandon(attempt, "out_of_memory", "the worker has too little memory for it")
            else:
                self.ruined = is_device_fault(error)
                log.exception("scoring met an unexpected error", extra=about)
                cause = f"scoring raised {type(error).__name__}; the server's log has the details"
                self._kit.attempts.abandon(attempt, "internal_error", cause)
        if short_of_memory:  # Only now has the traceback let go of the turn's arrays.
            self._kit.references.clear()
            gc.collect()
            get_device(self._kit.settings.device).release()
        self._kit.references.trim()
        self._kit.downloads.trim()
