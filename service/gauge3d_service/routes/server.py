"""What this server has, and whether it is well."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import APIRouter

from gauge3d import __version__
from gauge3d.metrics import ERROR_MAPS, MAPS, METRICS, SCORES
from gauge3d.options import OPTIONS
from gauge3d.sweep.outputs import SERVED
from gauge3d_models.catalog import DEFAULT_MODELS, list_models
from gauge3d_service.backend import UseBackend
from gauge3d_service.problems import RequestError
from gauge3d_workers.store.roster import WorkerInfo

router = APIRouter(tags=["server"])


@router.get("/v1/workers")
def get_workers(backend: UseBackend) -> dict[str, list[WorkerInfo]]:
    """The workers that are alive."""
    return {"workers": backend.roster.workers()}


@router.get("/v1/metrics")
def get_metrics() -> dict[str, Any]:
    """The metrics, the facts about each score and option, each error map's metric, and the files of a sweep."""
    metrics = [
        {"name": name, "version": info.version, "needs": info.needs, "default": info.default}
        | {"scores": [score.key for score in info.scores], "options": [option.name for option in info.options]}
        | {"better": next((score for score in info.scores if score.main), info.scores[0]).better}
        for name, info in METRICS.items()
    ]
    scores = {key: asdict(score) for key, score in SCORES.items()}
    options = {
        name: {"type": "file" if option.type is Path else option.type.__name__}
        | {fact: getattr(option, fact) for fact in ("help", "default", "choices", "repeatable")}
        for name, option in OPTIONS.items()
    }
    lists = {"error_maps": ERROR_MAPS, "maps": MAPS, "sweep_files": list(SERVED)}
    return {"metrics": metrics, "scores": scores, "options": options, **lists}


@router.get("/v1/models")
def get_models(backend: UseBackend) -> dict[str, Any]:
    """The models that a job may name, and the default of each metric that takes one. `default` is MS-ISSM's."""
    return {
        "default": DEFAULT_MODELS["msissm"],
        "defaults": DEFAULT_MODELS,
        "models": list_models(backend.settings.models),
    }


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """200 while the API answers at all."""
    return {"status": "ok", "version": __version__}


@router.get("/readyz")
def ready(backend: UseBackend) -> dict[str, str]:
    """200 when Redis answers and a worker can score, otherwise 503."""
    if not any(worker.status == "ready" for worker in backend.roster.workers()):
        raise RequestError(503, "no_worker", "no worker is ready; jobs are accepted and wait for one")
    return {"status": "ready"}
