"""How workers hear of jobs.

A Celery message names no job: it tells one worker to claim the job whose turn it is. A repeated message therefore does
no harm and a lost one is replaced by counting, so Celery's own redelivery is switched off.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError
from redis.connection import parse_url

from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.leases import Leases

TASK = "gauge3d.score_next_job"
_MOST_MESSAGES = 64  # Each turn ends by topping them up, so a long queue needs no more.


def _broker(redis_url: str) -> dict[str, Any]:
    """Celery's settings for the URL as redis-py reads it. Celery itself would drop `?db=` and trust any certificate."""
    parts = parse_url(redis_url)  # type: ignore[no-untyped-call]
    login = ":".join(quote(parts.get(name, ""), safe="") for name in ("username", "password"))
    host, database = parts.get("host", "localhost"), parts.get("db", 0)
    if redis_url.startswith("unix:"):
        return {"broker_url": f"redis+socket://{login}@{quote(parts['path'])}?virtual_host={database}"}
    address = f"{f'[{host}]' if ':' in host else host}:{parts.get('port', 6379)}"
    tls = {"ssl_cert_reqs": "required"} | {name: value for name, value in parts.items() if name.startswith("ssl_")}
    return {
        "broker_url": f"redis://{login}@{address}/{database}",
        "broker_use_ssl": redis_url.startswith("rediss:") and tls,
    }


def create_celery(settings: Settings, *task_modules: str) -> Celery:
    assert settings.redis_url is not None
    app = Celery("gauge3d", include=list(task_modules), fixups=[])
    app.conf.update(
        **_broker(settings.redis_url),
        broker_transport_options={"ack_emulation": False},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_default_queue=keys.WAKEUPS,
        task_ignore_result=True,
        task_publish_retry=False,
        task_acks_late=True,  # With a prefetch of one, a busy worker leaves messages to the others.
        worker_prefetch_multiplier=1,
        worker_concurrency=1,
        worker_pool="prefork",
        worker_pool_start_method="spawn",  # A forked child cannot use CUDA.
        worker_proc_alive_timeout=3600,  # The first child ever compiles the kernels.
        worker_redirect_stdouts=False,
        worker_lost_wait=0.5,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


class Dispatcher:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._leases = Leases(redis, settings)
        self._celery = create_celery(settings)

    def wake(self) -> None:
        """Tell one worker that a job is queued. If Redis is away, `reap` makes up for it later."""
        with suppress(OperationalError, RedisError):
            self._celery.send_task(TASK, ignore_result=True)

    def top_up(self) -> None:
        """See that there are messages for the queued jobs."""
        with suppress(RedisError):
            for _ in range(min(self._leases.jobs.count(keys.QUEUED), _MOST_MESSAGES) - self._redis.llen(keys.WAKEUPS)):
                self.wake()

    def reap(self) -> None:
        """Take jobs back from dead workers, and replace lost messages."""
        for attempt in self._leases.lapsed():
            self._leases.lose(attempt)
        self.top_up()
