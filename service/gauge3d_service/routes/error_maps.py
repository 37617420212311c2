"""The local distortion of one decode of a job. A worker draws it, in a job of its own that is not listed."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from gauge3d import Options
from gauge3d.errors import check_choice
from gauge3d.metrics import ERROR_MAPS
from gauge3d.pictures import MEDIA_TYPES, options_for
from gauge3d_service.backend import Backend, Team, UseBackend
from gauge3d_service.polling import MAX_WAIT_SECONDS, deadline_in, settled
from gauge3d_service.problems import RequestError
from gauge3d_service.routes.jobs import submit
from gauge3d_workers.store.records import file_name

router = APIRouter(tags=["jobs"])


class MapQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: str = Field("d1", description=f"One of {', '.join(ERROR_MAPS)}.")
    format: str = Field("ply", description=f"One of {', '.join(MEDIA_TYPES)}.")


def _queue(backend: Backend, team: str, job_id: str, number: int, kind: str) -> str:
    _, work = backend.jobs.get(team, job_id)
    if number >= len(work.distorted):
        raise RequestError(404, "result_not_found", f"job {job_id} has results 0 to {len(work.distorted) - 1}")
    options = work.options | {"metrics": options_for(kind, Options()).metrics}
    changes = {"distorted": [work.distorted[number]], "options": options, "error_map": kind}
    return submit(backend, work.model_copy(update=changes)).id


@router.get("/v1/jobs/{id}/results/{n}/error-map", response_class=StreamingResponse)
async def get_error_map(
    id: str, n: Annotated[int, Path(ge=0)], query: Annotated[MapQuery, Query()], backend: UseBackend, team: Team
) -> StreamingResponse:
    """The reference coloured by the damage in decode `n`, counted from 0: as PLY, or as a PNG beside both."""
    check_choice("format", query.format, list(MEDIA_TYPES))
    drawing_id = await run_in_threadpool(_queue, backend, team, id, n, query.kind)
    try:
        state, _, results = await settled(backend, team, drawing_id, deadline_in(MAX_WAIT_SECONDS))
        if state.error:
            raise RequestError(state.error["status"], state.error["code"], state.error["detail"])
        if state.status != "succeeded":
            raise RequestError(503, "no_worker", "no worker drew the error map in time; try again later")
    finally:
        await run_in_threadpool(backend.jobs.delete, drawing_id)
    return StreamingResponse(
        backend.files.store.read(file_name(team, results[0]["details"]["error_map"][query.format])),
        media_type=MEDIA_TYPES[query.format],
        headers={"Content-Disposition": f'inline; filename="error-map-{n}.{query.kind}.{query.format}"'},
    )
