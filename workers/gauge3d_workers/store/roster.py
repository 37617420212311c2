"""Which workers there are. An entry lasts one lease unless its worker announces it again."""

import socket
from typing import Any, Literal

from pydantic import BaseModel
from redis import Redis

from gauge3d import __version__
from gauge3d_workers.store import keys
from gauge3d_workers.store.release import mismatch


class WorkerInfo(BaseModel):
    """One worker. `pid` is the process that scores; `error` says why it cannot work."""

    name: str
    pid: int
    status: Literal["starting", "ready", "failed"] = "starting"
    device: str | None = None
    error: str | None = None
    version: str = __version__


def worker_name(pid: int) -> str:
    """The name of the worker whose main process on this machine is `pid`."""
    return f"{pid}@{socket.gethostname()}"


class Roster:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def announce(self, worker: WorkerInfo, seconds: float) -> None:
        with self._redis.pipeline() as pipe:
            pipe.set(keys.worker(worker.name), worker.model_dump_json(), px=round(seconds * 1000))
            pipe.sadd(keys.WORKERS, worker.name)
            pipe.execute()

    def remove(self, name: str) -> None:
        self._redis.delete(keys.worker(name))

    def get(self, name: str) -> WorkerInfo | None:
        text = self._redis.get(keys.worker(name))
        return None if text is None else WorkerInfo.model_validate_json(text)

    def workers(self) -> list[WorkerInfo]:
        found = []
        for name in sorted(self._redis.smembers(keys.WORKERS)):
            if worker := self.get(name):
                if worker.version != __version__:  # Before 0.3.0, a worker did not check this itself.
                    worker.status, worker.error = "failed", mismatch(worker.version, __version__)
                found.append(worker)
            else:
                self._redis.srem(keys.WORKERS, name)
        return found
