"""A container's health check for `gauge3d worker`: exits with 0 if a worker on this host is ready, or else says why."""

import socket
import sys
from contextlib import nullcontext

from redis import RedisError

from gauge3d import Gauge3dError
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.jobs import connect
from gauge3d_workers.store.roster import Roster
from gauge3d_workers.store.sockets import private_url


def fault() -> str | None:
    try:
        settings = Settings.load()
        with nullcontext(settings.redis_url) if settings.redis_url else private_url(settings.data_dir) as url:
            workers = Roster(connect(settings.model_copy(update={"redis_url": url}))).workers()
    except Gauge3dError as error:
        return str(error)
    except RedisError as error:
        return f"cannot reach the Redis of GAUGE3D_REDIS_URL or, without that, of GAUGE3D_DATA_DIR: {error}"
    hosts = [worker.name.partition("@")[2] for worker in workers if worker.status == "ready"]
    return None if socket.gethostname() in hosts else "no worker on this host is ready"


if __name__ == "__main__":
    sys.exit(fault())
