"""Submit and follow sweeps, and get their reports."""

import logging
from contextlib import suppress
from dataclasses import fields, replace
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import PydanticSerializationError, to_json

from gauge3d import InputError
from gauge3d.errors import check_choice
from gauge3d.sweep import outputs, report, summary
from gauge3d.sweep.analysis import analyse, anchors_of
from gauge3d.sweep.baseline import as_baseline
from gauge3d.sweep.plan import ROW_OPTIONS, Comparison, check_rows, grouped
from gauge3d.sweep.results import RULES, SweepResults
from gauge3d_service.admission import IdempotencyKey
from gauge3d_service.backend import Backend, Team, UseBackend
from gauge3d_service.guard import media_type
from gauge3d_service.listing import Page
from gauge3d_service.polling import Wait, deadline_in, settled
from gauge3d_service.problems import ProblemDocument, RequestError
from gauge3d_service.submission import NAME_FIELD, OPTION_FIELDS, FileReference, check_options, refuse_query
from gauge3d_workers.store.jobs import JobNotFoundError
from gauge3d_workers.store.records import Progress, Status
from gauge3d_workers.store.sweeps import Outline, Plan, SweepNotFoundError, split

router = APIRouter(prefix="/v1/sweeps", tags=["sweeps"])
log = logging.getLogger(__name__)

_Label = Annotated[str, Field(min_length=1, max_length=1024)]
_Count = Annotated[int, Field(ge=0, lt=2**63)]
_EXACT = ConfigDict(extra="forbid", strict=True)  # Otherwise pydantic would read `true` or "1" as the number 1.


class _RowFields(BaseModel):
    model_config = _EXACT

    content: _Label
    codec: _Label
    rate: _Label
    reference: FileReference
    distorted: FileReference
    bytes: _Count
    geometry_bytes: _Count | None = None
    attribute_bytes: _Count | None = None
    frame: _Count | None = None
    class_: _Label | None = Field(None, alias="class")
    fps: float | None = None
    encode_seconds: float | None = None
    decode_seconds: float | None = None


_ROW_OPTIONS: dict[str, Any] = {name: (kind | None, None) for name, (kind, _) in OPTION_FIELDS.items()}
RowRequest: Any = create_model(
    "RowRequest",
    __base__=_RowFields,
    __doc__="A row of a manifest, over stored files. Its scoring options win over the sweep's.",
    **_ROW_OPTIONS,
)

_COMPARISON: dict[str, Any] = {
    item.name: (get_type_hints(Comparison)[item.name], item.default) for item in fields(Comparison)
}
SweepRequest: Any = create_model(
    "SweepRequest",
    __config__=_EXACT,
    rows=Annotated[list[RowRequest], Field(min_length=1)],
    name=NAME_FIELD,
    **_COMPARISON,
    **OPTION_FIELDS,
)


class Sweep(BaseModel):
    """Once it has succeeded it also has the keys that `gauge3d sweep --json` prints, except in a list of sweeps."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str | None
    status: Status
    progress: Progress
    error: ProblemDocument | None = None
    jobs: list[str]
    contents: list[str]
    codecs: list[str]
    created_at: datetime
    passed: bool | None = Field(None, description="Whether all was scored and every gate met; null until it ends.")
    reason: str | None = Field(None, description="Why it has not passed.")


class SweepList(BaseModel):
    sweeps: list[Sweep]
    next_cursor: str | None


class Decode(BaseModel):
    """A row of a sweep, and which result of which job it is."""

    content: str
    codec: str
    rate: str
    frame: int | None
    job: str
    result: int


def _analysed(backend: Backend, sweep_id: str, comparison: Comparison | None = None) -> SweepResults:
    plan, outline = backend.sweeps.plan(sweep_id), backend.sweeps.outline(sweep_id)
    results = backend.sweeps.results(plan, outline, backend.jobs.states(list(outline.jobs)))
    if comparison is None:
        return analyse(plan.rows, results, plan.comparison, plan.rules)
    return analyse(plan.rows, results, replace(comparison, method=plan.comparison.method))


@lru_cache(maxsize=4)
def _analysis(backend: Backend, sweep_id: str) -> SweepResults:
    """The results of a sweep whose jobs have all ended, which never change."""
    return _analysed(backend, sweep_id)


@lru_cache(maxsize=4096)
def _verdict(backend: Backend, sweep_id: str) -> dict[str, Any]:
    """How a sweep whose jobs have all ended came out. It is small, so those of many pages of a list are kept."""
    try:
        results = _analysis(backend, sweep_id)
    except InputError as error:
        return {"status": "failed", "error": error.to_problem(), "passed": False, "reason": str(error)}
    return {"status": "succeeded", "passed": results["passed"], "reason": summary.why_failed(results)}


def _present(backend: Backend, sweep_id: str, outline: Outline, with_results: bool) -> Sweep:
    states = backend.jobs.states(list(outline.jobs))
    present = [state for state in states.values() if state]
    progress = Progress(
        total=sum(map(len, outline.jobs.values())),
        completed=sum(state.progress.total if state.error else state.progress.completed for state in present),
        failed=sum(state.progress.total if state.error else state.progress.failed for state in present),
    )
    about = outline.model_dump(include={"name", "contents", "codecs", "created_at"})
    about |= {"id": sweep_id, "progress": progress, "jobs": list(outline.jobs)}
    if not all(state.finished for state in present):
        return Sweep(status="running" if any(state.started_at for state in present) else "queued", **about)
    if any(state is None or state.status == "canceled" for state in states.values()):
        return Sweep(status="canceled", passed=False, reason="it was canceled", **about)
    about |= _verdict(backend, sweep_id)
    if with_results and about["status"] == "succeeded":
        about |= _analysis(backend, sweep_id)
    return Sweep(**about)


def _plan(request: BaseModel, backend: Backend) -> Plan:
    options = request.model_dump(exclude_none=True)
    rows, given = options.pop("rows"), {name: options.pop(name) for name in _COMPARISON if name in options}
    if "baseline" in given:
        given["baseline"] = as_baseline(given["baseline"])
        try:
            to_json(given["baseline"])
        except PydanticSerializationError:
            raise InputError("the baseline has text that is not valid Unicode", "invalid_baseline") from None
    title = options.pop("name", None) or None
    check_options(options, backend)
    for row in rows:
        row["options"] = {name: row.pop(name) for name in ROW_OPTIONS if name in row}
    plan = Plan(rows=rows, options=options, comparison=Comparison(**given), name=title, rules=RULES)
    check_rows(plan.rows)
    for own in {repr(row.options): row.options for row in plan.rows if row.options}.values():
        check_options(options | dict(own), backend)
    anchors_of(plan.rows, plan.comparison)
    return plan


async def _require_json(request: Request) -> None:
    if not media_type(request).endswith("json"):
        raise RequestError(415, "unsupported_media_type", "send a sweep with Content-Type: application/json")


@router.post("", status_code=202, dependencies=[Depends(refuse_query), Depends(_require_json)])
def create_sweep(
    request: SweepRequest, response: Response, backend: UseBackend, team: Team, key: IdempotencyKey = None
) -> Sweep:
    """Score the rows of a manifest across the workers, and compare its codecs."""
    plan = _plan(request, backend)
    shares = split(plan.rows, len(backend.roster.workers()), backend.settings.max_items)
    works = [plan.work(team, numbers) for numbers in shares]
    sweep_id = backend.admission.admit(works, lambda pipe: backend.sweeps.stage(pipe, plan, works, shares), key, plan)
    outline = backend.sweeps.get(team, sweep_id)
    backend.dispatcher.top_up()
    log.info("sweep %s accepted", sweep_id, extra={"sweep": sweep_id, "jobs": list(outline.jobs), "team": team})
    response.headers["Location"] = f"{router.prefix}/{sweep_id}"
    return _present(backend, sweep_id, outline, with_results=True)


@router.get("")
def list_sweeps(page: Annotated[Page, Query()], backend: UseBackend, team: Team) -> SweepList:
    """Sweeps, newest first. With `search`, a page may be short or empty although more follow."""

    def find(sweep_id: str) -> Sweep | None:
        with suppress(SweepNotFoundError):
            outline = backend.sweeps.outline(sweep_id)
            if page.matches([sweep_id, outline.name, *outline.contents, *outline.codecs]):
                return _present(backend, sweep_id, outline, with_results=False)
        return None

    sweeps, next_cursor = page.of(team, backend.sweeps.newest, find)
    return SweepList(sweeps=sweeps, next_cursor=next_cursor)


@router.get("/{id}")
async def get_sweep(id: str, poll: Annotated[Wait, Query()], backend: UseBackend, team: Team) -> Sweep:
    """The sweep as it is when it ends or the wait runs out, whichever comes first."""
    deadline, outline = deadline_in(poll.wait), await run_in_threadpool(backend.sweeps.get, team, id)
    for job_id, state in (await run_in_threadpool(backend.jobs.states, list(outline.jobs))).items():
        with suppress(JobNotFoundError):
            if state and not state.finished and not (await settled(backend, team, job_id, deadline)).state.finished:
                break
    return await run_in_threadpool(_present, backend, id, outline, True)


@router.get("/{id}/decodes")
def list_decodes(id: str, backend: UseBackend, team: Team) -> dict[str, list[Decode]]:
    """Where each row's result and error maps are, in the order of the sweep's points and their frames."""
    jobs, rows = backend.sweeps.get(team, id).jobs, backend.sweeps.plan(id).rows
    places = {number: (job, result) for job, numbers in jobs.items() for result, number in enumerate(numbers)}
    decodes = [
        Decode(content=row.content, codec=row.codec, rate=row.rate, frame=row.frame, job=job, result=result)
        for number, row in enumerate(rows)
        for job, result in [places[number]]
    ]
    points = grouped(decodes, lambda decode: (decode.content, decode.codec, decode.rate)).values()
    return {"decodes": [decode for own in points for decode in sorted(own, key=lambda each: each.frame or 0)]}


@router.get("/{id}/report", response_class=HTMLResponse)
def get_report(
    id: str,
    backend: UseBackend,
    team: Team,
    file: str = "report.html",
    baseline: Annotated[str | None, Query(description="The id of a sweep to compare with, without gates.")] = None,
    anchor: Annotated[str | None, Query(description="One codec of that sweep to compare every codec with.")] = None,
) -> Response:
    """The HTML report of a sweep that has succeeded, or another of the files that `gauge3d sweep` writes."""
    check_choice("file", file, list(outputs.SERVED))
    if anchor is not None and baseline is None:
        raise InputError("anchor: it names a codec of the baseline, so give baseline too", "invalid_request")
    for sweep_id in [id] if baseline is None else [id, baseline]:
        sweep = _present(backend, sweep_id, backend.sweeps.get(team, sweep_id), with_results=False)
        if sweep.status not in ("succeeded", "failed"):
            raise RequestError(409, "no_report", f"sweep {sweep_id} is {sweep.status}, so it has no report")
    if baseline is None:
        results = _analysis(backend, id)
    else:
        results = _analysed(backend, id, Comparison(anchor, baseline=_analysed(backend, baseline, Comparison())))
    content_type, write = outputs.SERVED[file]
    headers = {"Content-Security-Policy": report.POLICY, "X-Content-Type-Options": "nosniff"}
    return Response(write(results), headers=headers, media_type=content_type)


@router.post("/{id}/cancel")
def cancel_sweep(id: str, backend: UseBackend, team: Team) -> Sweep:
    """Cancel the sweep's jobs that have not ended."""
    backend.sweeps.cancel(outline := backend.sweeps.get(team, id))
    return _present(backend, id, outline, with_results=True)


@router.delete("/{id}", status_code=204)
def delete_sweep(id: str, backend: UseBackend, team: Team) -> None:
    """Forget the sweep and its jobs. Its files stay until they expire."""
    backend.sweeps.delete(id, backend.sweeps.get(team, id))
