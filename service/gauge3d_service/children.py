"""Child processes that are started again when they die."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gauge3d import Gauge3dError

log = logging.getLogger(__name__)


@dataclass
class Child:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] | None = None
    folder: Path | None = None
    descriptors: Sequence[int] = ()
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self) -> None:
        # A session of its own keeps Ctrl-C from stopping Redis before the workers. Standard input is a pipe that
        # is never written to: its end tells the child that the supervisor has gone.
        self.process = subprocess.Popen(
            self.command,
            env=self.environment,
            cwd=self.folder,
            pass_fds=self.descriptors,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def kill(self) -> None:
        """End the child and whatever it started, unless that has been done."""
        assert self.process.stdin is not None
        if self.process.stdin.closed:
            return
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that holds only zombies.
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdin.close()


@contextmanager
def supervise(children: Sequence[Child], is_ready: Callable[[], bool], grace: float) -> Iterator[None]:
    """Run `children` from when they are ready until the block ends, then give them `grace` seconds to stop."""
    stopping = threading.Event()
    keeper = threading.Thread(target=_keep_alive, args=(children, stopping), daemon=True)
    started = []
    try:
        for child in children:
            child.start()
            started.append(child)
        while not is_ready():
            for child in children:
                if (status := child.process.poll()) is not None:
                    raise Gauge3dError(f"{child.name} ended with status {status} while starting")
            time.sleep(0.05)
        keeper.start()
        yield
    finally:
        stopping.set()
        if keeper.is_alive():
            keeper.join()
        _stop(started, grace if keeper.ident else min(grace, 3))


def _keep_alive(children: Sequence[Child], stopping: threading.Event) -> None:
    while not stopping.wait(1):
        for child in children:
            if (status := child.process.poll()) is not None:
                log.warning("%s ended with status %d; starting it again", child.name, status)
                child.kill()
                try:
                    child.start()
                except OSError as error:
                    log.error("%s could not be started: %s", child.name, error)


def _stop(children: Sequence[Child], grace: float) -> None:
    deadline = time.monotonic() + grace
    for child in children:
        child.process.terminate()
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):  # A second Ctrl-C cuts the wait short.
        for child in children:
            child.process.wait(max(0, deadline - time.monotonic()))
    for child in children:
        child.kill()
