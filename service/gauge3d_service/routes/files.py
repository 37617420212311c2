"""Upload a file once, and name it by hash in any number of jobs."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from gauge3d_service.backend import UseBackend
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
async def put_file(sha256: Hash, request: Request, response: Response, backend: UseBackend) -> dict[str, str]:
    """Store the request's body, if it has this hash."""
    if sha256 in backend.files:
        response.status_code = 200
    with backend.files.upload() as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        return {"sha256": await run_in_threadpool(upload.commit, sha256)}


@router.head("/{sha256}", response_class=Response)
def has_file(sha256: Hash, backend: UseBackend) -> None:
    """200 if the file is stored, otherwise 404."""
    if sha256 not in backend.files:
        raise RequestError(404, "file_not_stored", f"there is no file {sha256}")
