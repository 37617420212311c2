"""A Redis of the service's own: no TCP port, a socket in the data folder, and every write on disk."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from redis import Redis, RedisError

from gauge3d import Gauge3dError
from gauge3d_service.children import Child, supervise
from gauge3d_workers.lifetime import try_lock

_SOCKET = "redis.sock"
_MAX_SOCKET_PATH = 100  # Unix allows 104 to 108 bytes.
_CONFIGURATION = {
    "port": "0",
    "unixsocket": _SOCKET,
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
def private_url(data_dir: Path) -> Iterator[str]:
    """The URL of the data folder's Redis, by way of a short link if its path is too long for a socket."""
    socket = data_dir / "redis" / _SOCKET
    if len(os.fsencode(socket)) <= _MAX_SOCKET_PATH:
        yield f"unix://{quote(str(socket))}"
        return
    with tempfile.TemporaryDirectory(prefix="gauge3d-", dir="/tmp") as folder:
        Path(folder, _SOCKET).symlink_to(socket)
        yield f"unix://{folder}/{_SOCKET}"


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
