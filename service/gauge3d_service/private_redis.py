"""A Redis of the service's own: no TCP port, a socket in the data folder, and every write on disk."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from redis import Redis, RedisError

from gauge3d import Gauge3dError
from gauge3d_service.children import Child, supervise
from gauge3d_workers.lifetime import try_lock
from gauge3d_workers.store.sockets import SOCKET, private_url

_CONFIGURATION = {
    "port": "0",
    "unixsocket": SOCKET,
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    "logfile": "redis.log",
}
_HOW_TO_INSTALL = """neither redis-server nor valkey-server is on PATH. Install one:
  Debian, Ubuntu:  sudo apt-get install redis-server
  Fedora:          sudo dnf install valkey
  macOS:           brew install redis
  conda:           conda install -c conda-forge redis-server
or set GAUGE3D_REDIS_URL to a running Redis."""


def find_redis() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise Gauge3dError(_HOW_TO_INSTALL, "redis_missing")
    return str(Path(program).absolute())


def answers(redis: Redis) -> bool:
    try:
        return bool(redis.ping())
    except RedisError:
        return False


@contextmanager
def private_redis(data_dir: Path) -> Iterator[str]:
    """Run the data folder's Redis and give its URL. The caller holds the lock on the data folder."""
    program = find_redis()
    folder = data_dir / "redis"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    arguments = [text for name, value in _CONFIGURATION.items() for text in (f"--{name}", value)]
    with private_url(data_dir) as url, Redis.from_url(url) as redis, (folder / "redis.lock").open("ab") as lock:
        _stop_orphan(redis, lock)
        name = f"Redis (log: {folder / _CONFIGURATION['logfile']})"
        child = Child(name, [program, *arguments], folder=folder, descriptors=[lock.fileno()])
        with supervise([child], lambda: answers(redis), grace=30):
            yield url


def _stop_orphan(redis: Redis, lock: IO[bytes]) -> None:
    """Redis inherits the lock, so one that outlived a killed supervisor still holds it."""
    deadline = time.monotonic() + 60
    while not try_lock(lock):
        if time.monotonic() > deadline:
            raise Gauge3dError(f"an earlier Redis holds {lock.name} and does not answer; stop it")
        with suppress(RedisError):
            redis.shutdown()
        time.sleep(0.05)
