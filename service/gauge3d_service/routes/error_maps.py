"""Drawings of one decode of a job. A worker makes each, in a job of its own that is not listed."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from gauge3d import Options
from gauge3d.errors import check_choice
from gauge3d.metrics import MAPS
from gauge3d.pictures import MEDIA_TYPES, formats_of, options_for
from gauge3d_service.backend import Backend, Team, UseBackend
from gauge3d_service.downloads import disposition, stem
from gauge3d_service.polling import MAX_WAIT_SECONDS, deadline_in, settled
from gauge3d_service.problems import RequestError
from gauge3d_service.routes.jobs import submit
from gauge3d_workers.store.records import ROLES, Work, file_name

router = APIRouter(prefix="/v1/jobs/{id}/results/{n}", tags=["jobs"])

Number = Annotated[int, Path(ge=0)]


class MapQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: str = Field("d1", description=f"One of {', '.join(MAPS)}.")
    format: str | None = Field(None, description="ply, the default, or png. The views map is only a png.")


def _drawing(backend: Backend, team: str, job_id: str, number: int, kind: str, for_viewer: bool) -> Work:
    _, work = backend.jobs.get(team, job_id)
    if number >= len(work.distorted):
        raise RequestError(404, "result_not_found", f"job {job_id} has results 0 to {len(work.distorted) - 1}")
    changes: dict[str, Any] = {"error_map": kind, "for_viewer": for_viewer}
    changes["distorted"] = [work.reference if for_viewer and kind == "reference" else work.distorted[number]]
    if not (for_viewer and kind in ROLES):
        changes["options"] = work.options | {"metrics": options_for(kind, Options()).metrics}
    return work.model_copy(update=changes)


async def _drawn(backend: Backend, work: Work, form: str, headers: dict[str, str]) -> StreamingResponse:
    drawing_id = (await run_in_threadpool(submit, backend, work)).id
    try:
        state, _, results = await settled(backend, work.team, drawing_id, deadline_in(MAX_WAIT_SECONDS))
        if state.error:
            raise RequestError(state.error["status"], state.error["code"], state.error["detail"])
        if state.status != "succeeded":
            raise RequestError(503, "no_worker", "no worker drew the error map in time; try again later")
    finally:
        await run_in_threadpool(backend.jobs.delete, drawing_id)
    if form not in (stored := results[0]["details"]["error_map"]):
        raise RequestError(422, "invalid_option", f"the {work.error_map} map comes only as {', '.join(stored)}")
    content = backend.files.store.read(file_name(work.team, stored[form]))
    return StreamingResponse(content, headers=headers, media_type=MEDIA_TYPES.get(form, "application/octet-stream"))


@router.get("/error-map", response_class=StreamingResponse)
async def get_error_map(
    id: str, n: Number, query: Annotated[MapQuery, Query()], backend: UseBackend, team: Team
) -> StreamingResponse:
    """The reference coloured by the damage in decode `n`, counted from 0: as PLY, or as a PNG beside both."""
    form = formats_of(query.kind)[-1] if query.format is None else query.format
    check_choice("format", form, formats_of(query.kind))
    work = await run_in_threadpool(_drawing, backend, team, id, n, query.kind, False)
    name = f"{stem(work.distorted[0].name)}.{query.kind}.{form}"
    return await _drawn(backend, work, form, disposition(name))


@router.get("/shapes/{kind}", include_in_schema=False)
async def get_shape(id: str, n: Number, kind: str, backend: UseBackend, team: Team) -> StreamingResponse:
    """The `reference`, the `distorted` file or an error map, for the viewer. `pictures/shapes.py` has the format."""
    return await _drawn(backend, await run_in_threadpool(_drawing, backend, team, id, n, kind, True), "shape", {})
