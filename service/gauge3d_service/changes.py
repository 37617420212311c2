"""Wakes long polls when their job changes, all through one subscription to Redis."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from redis import RedisError
from redis.asyncio import Redis

from gauge3d_workers.store.keys import CHANGES


class Changes:
    def __init__(self, redis_url: str) -> None:
        self.closed = False
        self._redis_url = redis_url
        self._watchers: dict[asyncio.Event, str] = {}

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever the job may have changed."""
        event = asyncio.Event()
        self._watchers[event] = job_id
        try:
            yield event
        finally:
            del self._watchers[event]

    def close(self) -> None:
        """Let every long poll answer now, because the server is stopping."""
        self.closed = True
        self._wake(None)

    async def listen(self) -> None:
        while True:
            try:
                async with Redis.from_url(self._redis_url, decode_responses=True) as redis, redis.pubsub() as channel:
                    await channel.subscribe(CHANGES)
                    while True:
                        if message := await channel.get_message(timeout=60):
                            # A new subscription may have missed changes, so its confirmation wakes everyone.
                            self._wake(message["data"] if message["type"] == "message" else None)
            except RedisError:
                await asyncio.sleep(0.5)

    def _wake(self, job_id: str | None) -> None:
        for event, watched in self._watchers.items():
            if job_id in (None, watched):
                event.set()
