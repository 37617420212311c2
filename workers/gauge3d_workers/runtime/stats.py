"""Counts for Prometheus. A worker gathers them in memory and adds them to Redis beside its work, not within it."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis

from gauge3d_workers.store import keys


class Stats:
    def __init__(self) -> None:
        self._counts: dict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    def add(self, counter: str, label: str, amount: float = 1) -> None:
        with self._lock:
            self._counts[f"{counter}:{label}"] += amount

    def looked_up(self, cache: str, found: bool) -> None:
        self.add("cache_hits" if found else "cache_misses", cache)

    def spent(self, stage: str, seconds: float) -> None:
        self.add("stage_seconds", stage, seconds)
        self.add("stage_runs", stage)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.spent(stage, time.perf_counter() - start)

    def flush(self, redis: Redis) -> None:
        with self._lock:
            counts, self._counts = self._counts, defaultdict(float)
        with redis.pipeline() as pipe:
            for field, amount in counts.items():
                pipe.hincrbyfloat(keys.STATS, field, amount)
            pipe.execute()
