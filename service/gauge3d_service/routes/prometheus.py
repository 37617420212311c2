"""The service's figures for Prometheus. They are totals, and name no team."""

from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gauge3d_service.backend import Backend, UseBackend
from gauge3d_workers.store import keys

router = APIRouter(tags=["server"])

_COUNTERS = {
    "stage_seconds": ("stage", "Time spent in each stage."),
    "stage_runs": ("stage", "How often each stage ran."),
    "cache_hits": ("cache", "Lookups that found a result, a prepared reference or a copy of a file."),
    "cache_misses": ("cache", "Lookups that did not."),
    "lost_attempts": ("code", "How often a job was queued again after a fault."),
}


class _Figures(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("gauge3d_jobs", "Unfinished jobs.", labels=["status"])
        for status, index in ("queued", keys.QUEUED), ("running", keys.RUNNING):
            jobs.add_metric([status], self._backend.jobs.count(index))
        yield jobs

        workers = GaugeMetricFamily("gauge3d_workers", "Live workers.", labels=["status"])
        statuses = [worker.status for worker in self._backend.roster.workers()]
        for status in "starting", "ready", "failed":
            workers.add_metric([status], sum(other == status for other in statuses))
        yield workers

        counts: Any = self._backend.redis.hgetall(keys.STATS)
        for name, (label, meaning) in _COUNTERS.items():
            counter = CounterMetricFamily(f"gauge3d_{name}", meaning, labels=[label])
            for field, value in sorted(counts.items()):
                if field.startswith(f"{name}:"):
                    counter.add_metric([field.partition(":")[2]], float(value))
            yield counter


@router.get("/metrics", response_class=PlainTextResponse)
def get_figures(backend: UseBackend) -> Response:
    """Queue depth, workers, stage times and cache hits, in Prometheus's text format."""
    return Response(generate_latest(_Figures(backend)), media_type=CONTENT_TYPE_LATEST)
