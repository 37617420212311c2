"""Upload a file once, and name it by hash in any number of jobs."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from gauge3d_service.backend import Team, UseBackend
from gauge3d_service.problems import RequestError
from gauge3d_service.submission import SHA256

router = APIRouter(prefix="/v1/files", tags=["files"])

Hash = Annotated[str, Path(pattern=SHA256, description="The SHA-256 of the file, in lower-case hexadecimal.")]
_BODY = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.put(
    "/{sha256}",
    status_code=201,
    responses={200: {"description": "The file was already stored"}},
    openapi_extra={"requestBody": _BODY},
)
async def put_file(
    sha256: Hash, request: Request, response: Response, backend: UseBackend, team: Team
) -> dict[str, str]:
    """Store the request's body, if it has this hash."""
    backend.files.check_room(int(request.headers.get("content-length", 0)))
    with backend.files.upload(team) as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        if not await run_in_threadpool(upload.commit, sha256):
            response.status_code = 200
    return {"sha256": sha256}


@router.head("/{sha256}", response_class=Response)
def has_file(sha256: Hash, backend: UseBackend, team: Team) -> None:
    """200 if the file is stored, which also starts its time anew; otherwise 404."""
    if not backend.files.has(team, sha256):
        raise RequestError(404, "file_not_stored", f"there is no file {sha256}")
    backend.files.keep(team, sha256)
