"""Workers must be of the API's release, since another may give other scores or store them in another way."""

from typing import Any

from gauge3d import Gauge3dError, __version__
from gauge3d_workers.store import keys


def announce_release(redis: Any) -> None:
    """Make this the service's release, and drop the messages that would wake the workers of any other."""
    redis.set(keys.RELEASE, __version__)
    for queue in redis.scan_iter(f"{keys.WAKEUPS.rpartition(':')[0]}*", count=10_000):
        if queue != keys.WAKEUPS:
            redis.delete(queue)


def mismatch(worker: str, service: str) -> str:
    return f"this worker has gauge3d {worker} and the service has {service}; install the same release on both"


def check_release(redis: Any) -> None:
    release, store = redis.mget(keys.RELEASE, keys.STORE)
    if release != __version__ and (release or store):  # With neither, Redis has lost its data, and nothing is known.
        raise Gauge3dError(mismatch(__version__, release or "0.2.0 or earlier"), "release_mismatch")
