"""Every error leaves the API as an RFC 9457 problem document with a `code`."""

import json
import logging
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gauge3d import Gauge3dError
from gauge3d.errors import problem
from gauge3d_workers.store.files import NO_ROOM
from gauge3d_workers.store.stores import StoreError

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger(__name__)


class ProblemDocument(BaseModel):
    """An error. Programs match on `code`; `detail` is for people."""

    type: str
    title: str
    status: int
    detail: str
    code: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "default": {"description": "An error", "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}}}
}


class RequestError(Gauge3dError):
    """A refusal with a status of its own."""

    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail, code)
        self.status, self.headers = status, headers


def _describe(faults: Iterable[Mapping[str, Any]]) -> str:
    def describe(fault: Mapping[str, Any]) -> str:
        message = "unknown field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        return f"{'.'.join(map(str, fault['loc'])) or 'body'}: {message}"

    return "; ".join(describe(fault) for fault in list(faults)[:20])


def respond(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    match error:
        case RequestError():
            document, headers = error.to_problem(), error.headers
        case StoreError():
            log.warning("the file store is unavailable: %s", error.__cause__)
            document, headers = error.to_problem(), {"Retry-After": "1"}
        case Gauge3dError():
            document = error.to_problem()
        case RequestValidationError():
            document = problem(422, "invalid_request", _describe(error.errors()))
        case HTTPException(__cause__=RequestError() as refusal):  # FastAPI hides what the guard raises in a JSON body.
            return respond(request, refusal)
        case HTTPException():
            document = problem(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail)
            headers = error.headers
        case ClientDisconnect():
            document = problem(400, "bad_request", "the request ended before its body did")
        case RedisError():
            document = problem(503, "redis_unavailable", "the job store is unavailable; try again shortly")
            headers = {"Retry-After": "1"}
        case OSError() if error.errno in NO_ROOM:
            document = problem(507, "disk_full", "the server has no room for the upload")
        case _:
            if isinstance(error, OSError):
                log.error("a request failed", exc_info=error)
            document = problem(500, "internal_error", "the server met an unexpected error; its log has the details")
    return Response(json.dumps(document), document["status"], headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    # Starlette also logs what reaches the handler for Exception.
    expected = (Gauge3dError, RequestValidationError, HTTPException, ClientDisconnect, RedisError, OSError)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, respond)
