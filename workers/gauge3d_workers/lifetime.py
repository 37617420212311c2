"""Threads and locks that last as long as a process of the service."""

import fcntl
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import IO

from redis import RedisError

_ORPHAN_SECONDS = 0.5

log = logging.getLogger(__name__)


def repeat(action: Callable[[], None], seconds: float) -> None:
    """Call `action` now and then every `seconds`, whatever it raises."""

    def loop() -> None:
        while True:
            try:
                action()
            except RedisError as error:
                log.warning("Redis is unavailable: %s", error)
            except Exception:
                log.exception("%s failed", action.__qualname__)
            time.sleep(seconds)

    threading.Thread(target=loop, daemon=True).start()


def try_lock(file: IO[bytes]) -> bool:
    """Lock `file` until every process that has it open closes it or dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def stop_with_supervisor(last_words: Callable[[], None] = lambda: None) -> None:
    """Stop when the supervisor's end of standard input closes, as it does even on SIGKILL.

    Nobody is left to cut a slow stop short. So after a moment this calls `last_words`, for which it waits no longer
    than that again, and kills the process with all that it started.
    """

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_ORPHAN_SECONDS)
        (speaker := threading.Thread(target=last_words, daemon=True)).start()
        speaker.join(_ORPHAN_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()


def end_with_parent() -> None:
    """For a process whose work is worth nothing without its parent."""
    parent = os.getppid()
    repeat(lambda: None if os.getppid() == parent else os._exit(1), _ORPHAN_SECONDS)
