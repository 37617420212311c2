"""Checks that come before any body is read: who is asking, and how much they send."""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gauge3d.connection import is_loopback
from gauge3d_service.problems import RequestError, respond

MAX_JSON_BYTES = 8 << 20


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


class Guard:
    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self.app = app
        self.max_upload_bytes = max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        is_upload = request.method == "PUT" or media_type(request) == "multipart/form-data"
        limit = self.max_upload_bytes if is_upload else MAX_JSON_BYTES
        try:
            _check_sender(request)
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except RequestError as error:
            return await respond(request, error)(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        await self.app(scope, receive_within_limit, send)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RequestError(413, "body_too_large", f"the request's body is over the limit of {limit} bytes")


def _check_sender(request: Request) -> None:
    """Keep out web pages, which can reach loopback through the user's browser or a rebound DNS name."""
    host = request.headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        raise RequestError(403, "foreign_host", f"this server answers only as localhost, not as {host!r}")
    origin = request.headers.get("origin")
    if origin not in (None, f"http://{host}"):
        raise RequestError(403, "foreign_origin", f"this server does not answer pages from {origin!r}")
