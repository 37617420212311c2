"""Starts Redis, the workers and the API in that order, and stops them in reverse."""

import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from redis import RedisError
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterError

from gauge3d import DeviceError, Gauge3dError, InputError
from gauge3d.client.connection import is_loopback
from gauge3d.compute import gpu_count, why_no_gpu
from gauge3d.compute.threads import thread_count
from gauge3d_service.children import Child, supervise
from gauge3d_service.health import fault, local_url
from gauge3d_service.private_redis import private_redis
from gauge3d_workers.lifetime import try_lock
from gauge3d_workers.logs import log_as_json
from gauge3d_workers.settings import DEFAULT_TEAM, Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.files import is_paired, is_prepared, pair, prepare_store
from gauge3d_workers.store.jobs import connect
from gauge3d_workers.store.leases import Leases
from gauge3d_workers.store.lines import Lines
from gauge3d_workers.store.release import announce_release, check_release
from gauge3d_workers.store.roster import Roster, worker_name
from gauge3d_workers.store.sockets import private_url
from gauge3d_workers.store.stores import StoreError, open_store

T = TypeVar("T")

# What sizes the thread pools of OpenMP, the kinds of BLAS and the LAZ reader. Each is read when its library loads.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "RAYON_NUM_THREADS",
)


@contextmanager
def run_service(settings: Settings) -> Iterator[str]:
    """Run the whole service for the length of the block, and give its URL once it can score."""
    placements = _place_workers(settings)
    with ExitStack() as stack:
        stack.enter_context(_own_data_folder(settings.data_dir))
        with _reaching_the_store():
            prepare_store(store := open_store(settings))
        listener = stack.enter_context(_listen(settings.host, settings.port))
        settings = with_token(settings)
        settings = stack.enter_context(_with_redis(settings, private_redis(settings.data_dir)))
        with _reaching_the_store(), connect(settings) as redis:
            announce_release(redis)
            pair(store, redis)
            Lines(redis).enrol_teams()
        stack.enter_context(_workers(settings, placements))
        yield stack.enter_context(_api(settings, listener))


@contextmanager
def run_workers(settings: Settings) -> Iterator[int]:
    """Run workers for the service that has the same Redis and store, and give their number once they can score."""
    if not (placements := _place_workers(settings)):
        raise InputError("--workers or GAUGE3D_WORKERS: gauge3d worker needs at least 1", "invalid_option")
    url, folder = settings.store_url, settings.data_dir
    wrong = f"{url} is not the store" if url else f"{folder} is not the data folder"
    with _reaching_the_store():
        if not is_prepared(store := open_store(settings)):
            raise InputError(f"{wrong} of a service; start gauge3d serve on it first", "invalid_option")
    with _with_redis(settings, private_url(folder)) as settings:
        with _reaching_the_store(), connect(settings) as redis:
            if not is_paired(store, redis):
                raise InputError(f"{wrong} of the service on this Redis; give its --store-url", "invalid_option")
            check_release(redis)
        with _workers(settings, placements):
            yield len(placements)


def with_token(settings: Settings) -> Settings:
    """Beyond loopback there is always a token. If none is set, one is generated, printed once and kept."""
    if settings.tokens or is_loopback(settings.host):
        return settings
    file = settings.data_dir / "token"
    file.touch(0o600)
    if not (secret := file.read_text().strip()):
        file.write_text(secret := secrets.token_urlsafe(32))
        print(f"Clients need this token, which is kept in {file} and not shown again: {secret}", file=sys.stderr)
    return settings.model_copy(update={"tokens": f"{DEFAULT_TEAM}:{secret}"})


def run_until_stopped(processes: AbstractContextManager[T], on_ready: Callable[[T], None]) -> None:
    log_as_json("supervisor")
    interrupt_on_termination()
    with suppress(KeyboardInterrupt), processes as started:
        on_ready(started)
        # The system may hand a signal to any thread. Python acts on it only when this one runs, so it keeps waking.
        while True:
            time.sleep(0.2)


def interrupt_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind as Ctrl-C does, so that every child is stopped."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def assign_devices(settings: Settings, gpus: int) -> list[dict[str, str]]:
    """For each worker, the variables that give it one of `gpus` GPUs and its share of the cores."""
    count = max(gpus, 1) if settings.workers is None else settings.workers
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(gpus)]
    placements = []
    for index in range(count):
        placement = _share_of_threads(count)
        if gpus:
            placement["CUDA_VISIBLE_DEVICES"] = names[index % gpus].strip()
        placements.append(placement)
    return placements


def _share_of_threads(workers: int) -> dict[str, str]:
    """The variables that hold a worker to its share. A lower limit that the user set for the libraries is kept."""
    share = thread_count() if os.environ.get("GAUGE3D_THREADS") else max(1, thread_count() // workers)
    given = [int(text) for name in _THREAD_LIMITS if (text := os.environ.get(name, "")).isdecimal()]
    return {"GAUGE3D_THREADS": str(share)} | dict.fromkeys(_THREAD_LIMITS, str(min([share, *filter(None, given)])))


def _place_workers(settings: Settings) -> list[dict[str, str]]:
    gpus = 0 if settings.device == "cpu" else gpu_count()
    if settings.device == "cuda" and not gpus:
        raise DeviceError(f"device 'cuda' was asked for, but {why_no_gpu()}")
    return assign_devices(settings, gpus)


@contextmanager
def _own_data_folder(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not try_lock(stack.enter_context((folder / "serve.lock").open("ab"))):
                raise InputError(f"another gauge3d serve is using {folder}; choose another --data-dir", "folder_in_use")
        except OSError as error:
            raise InputError(f"cannot use {folder} as the data folder: {error.strerror}", "invalid_option") from None
        yield


@contextmanager
def _reaching_the_store() -> Iterator[None]:
    try:
        yield
    except (StoreError, OSError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise Gauge3dError(f"cannot use the file store: {cause}", "store_unavailable") from None


def _listen(host: str, port: int) -> socket.socket:
    """The supervisor holds the socket, so connections wait while the API is started again."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Gauge3dError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _with_redis(settings: Settings, private: AbstractContextManager[str]) -> Iterator[Settings]:
    """The settings with the URL of a Redis that answers: the one they name, or else `private`."""
    with nullcontext(settings.redis_url) if settings.redis_url else private as url:
        settings = settings.model_copy(update={"redis_url": url})
        try:
            with connect(settings) as redis:
                redis.exists(keys.QUEUED, keys.RUNNING)  # A cluster refuses this, as the keys are in different slots.
        except (AskError, ClusterCrossSlotError, ClusterError):
            detail = "that is a Redis Cluster, which cannot run the service's transactions; give a single Redis"
            raise InputError(f"--redis-url or GAUGE3D_REDIS_URL: {detail}", "invalid_option") from None
        except RedisError as error:
            raise Gauge3dError(f"cannot reach the service's Redis: {error}", "redis_unavailable") from None
        yield settings


def _environment(settings: Settings) -> dict[str, str]:
    # Celery would let variables meant for another application override its broker. PYTHONSAFEPATH keeps modules in
    # the current folder from being imported.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    return inherited | settings.to_environment() | {"PYTHONSAFEPATH": "1"}


@contextmanager
def _workers(settings: Settings, placements: list[dict[str, str]]) -> Iterator[None]:
    command = [sys.executable, "-m", "gauge3d_workers"]
    environment = _environment(settings.model_copy(update={"tokens": None}))
    children = [Child("a worker", command, environment | placement) for placement in placements]
    with connect(settings, retries=20) as redis:

        def are_ready() -> bool:
            workers = (Roster(redis).get(worker_name(child.process.pid)) for child in children)
            return all(worker is not None and worker.status == "ready" for worker in workers)

        try:
            with supervise(children, are_ready, settings.shutdown_seconds):
                yield
        finally:
            _release_jobs(settings, children)


def _release_jobs(settings: Settings, workers: list[Child]) -> None:
    """A stop that cuts a turn short is no fault of its files, and must not use up their attempts."""
    with suppress(RedisError), connect(settings) as redis:
        for worker in workers:
            if hasattr(worker, "process"):
                Leases(redis, settings).release_worker(worker_name(worker.process.pid))


@contextmanager
def _api(settings: Settings, listener: socket.socket) -> Iterator[str]:
    url = local_url(*listener.getsockname()[:2])
    command = [sys.executable, "-m", "gauge3d_service", str(listener.fileno())]
    api = Child("the API", command, _environment(settings), descriptors=[listener.fileno()])
    with supervise([api], lambda: fault(url, 1) is None, 10):
        yield url
