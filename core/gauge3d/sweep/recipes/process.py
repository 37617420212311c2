"""Run a codec's commands without a shell, within a time limit, and leave no process of theirs behind."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple


class StoppedError(Exception):
    """The whole run is ending."""


class Ending(NamedTuple):
    """How a command went. The CPU times include those of the children that it waited for."""

    failure: str | None
    user_seconds: float = 0.0
    system_seconds: float = 0.0
    wall_seconds: float = 0.0


class Processes:
    """The commands of a run, from any thread. Each inherits the descriptor `lock`, and so holds it while it lives."""

    def __init__(self, lock: int) -> None:
        self._lock = lock
        self._running: set[int] = set()
        self._stopped = False
        self._changing = threading.Lock()

    def run(self, arguments: list[str], folder: Path, log: BinaryIO, timeout: float | None) -> Ending:
        start = time.monotonic()
        with self._changing:
            if self._stopped:
                raise StoppedError
            try:
                process = subprocess.Popen(
                    arguments,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=folder,
                    start_new_session=True,
                    pass_fds=[self._lock],
                )
            except OSError as error:
                return Ending(f"could not be started ({error.strerror})")
            self._running.add(process.pid)
        timer = threading.Timer(timeout or threading.TIMEOUT_MAX, _kill, [process.pid])
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)  # Popen's own wait would not give the CPU time.
        timer.cancel()
        process.returncode, seconds = os.waitstatus_to_exitcode(status), time.monotonic() - start
        with self._changing:
            self._running.remove(process.pid)
            _kill(process.pid)
            if self._stopped and process.returncode:
                raise StoppedError
        return Ending(_failure(process.returncode, seconds, timeout), usage.ru_utime, usage.ru_stime, seconds)

    def stop(self) -> None:
        with self._changing:
            self._stopped = True
            for pid in self._running:
                _kill(pid)


def _kill(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _failure(status: int, seconds: float, timeout: float | None) -> str | None:
    if status == -signal.SIGKILL and timeout and seconds >= timeout:
        return f"ran past its time limit of {timeout:g} s"
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}" if status else None
