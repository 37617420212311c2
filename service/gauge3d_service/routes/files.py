"""Upload a file once, and name it by hash in any number of jobs."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from gauge3d_service.backend import Team, UseBackend
from gauge3d_service.problems import RequestError
from gauge3d_service.submission import SHA256
from gauge3d_workers.store.quota import Usage

router = APIRouter(prefix="/v1", tags=["files"])

Hash = Annotated[str, Path(pattern=SHA256, description="The SHA-256 of the file, in lower-case hexadecimal.")]
_BODY = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.put(
    "/files/{sha256}",
    status_code=201,
    responses={200: {"description": "The file was already stored"}},
    openapi_extra={"requestBody": _BODY},
)
async def put_file(
    sha256: Hash, request: Request, response: Response, backend: UseBackend, team: Team
) -> dict[str, str]:
    """Store the request's body, if it has this hash."""
    backend.files.check_room(size := int(request.headers.get("content-length", 0)))
    await run_in_threadpool(backend.files.quota.check, team, sha256, size)
    with backend.files.upload(team) as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        if not await run_in_threadpool(upload.commit, sha256):
            response.status_code = 200
    return {"sha256": sha256}


@router.head("/files/{sha256}", response_class=Response)
def has_file(sha256: Hash, backend: UseBackend, team: Team) -> None:
    """200 if the file is stored, which also starts its time anew; otherwise 404."""
    if not backend.files.has(team, sha256):
        raise RequestError(404, "file_not_stored", f"there is no file {sha256}")
    backend.files.keep(team, sha256)


@router.delete("/files")
def delete_unused_files(backend: UseBackend, team: Team) -> Usage:
    """Delete the team's files that no job names, now and not when they expire."""
    backend.files.delete_unused(team)
    return backend.files.quota.usage(team)


@router.get("/usage")
def get_usage(backend: UseBackend, team: Team) -> Usage:
    """How much of the store the team uses, and may use."""
    return backend.files.quota.usage(team)
