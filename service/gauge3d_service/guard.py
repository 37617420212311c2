"""Checks that come before any body is read: who is asking, how much they send, and how slowly."""

import hashlib
import re
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gauge3d.client.connection import is_loopback
from gauge3d_service.problems import RequestError, respond
from gauge3d_service.stalls import within_time
from gauge3d_workers.settings import DEFAULT_TEAM, Settings

MAX_JSON_BYTES = 8 << 20
# What is the same for everyone, and so needs no token.
_OPEN_PATHS = ("/", "/healthz", "/readyz", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/page/", "/docs/static/")


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.max_upload_bytes = settings.max_upload_bytes
        self.stall_seconds = settings.stall_seconds
        self.teams = {_digest(secret): team for secret, team in settings.teams.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        is_form = scope["path"] == "/v1/jobs" and media_type(request) == "multipart/form-data"
        is_upload = request.method == "PUT" or is_form
        limit = self.max_upload_bytes if is_upload else MAX_JSON_BYTES
        try:
            _check_sender(request, only_loopback=not self.teams)
            if scope["path"] not in _OPEN_PATHS and not scope["path"].startswith(_OPEN_FOLDERS):
                request.state.team = self._team(request)
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except RequestError as error:
            page = _page_for(request) if error.status == 401 else None
            return await (RedirectResponse(page, 303) if page else respond(request, error))(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        await self.app(scope, within_time(receive_within_limit, self.stall_seconds), send)

    def _team(self, request: Request) -> str:
        if not self.teams:
            return DEFAULT_TEAM
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or (team := self.teams.get(_digest(secret.strip()))) is None:
            detail = (
                "this server needs a valid token: set GAUGE3D_TOKEN, or send the header Authorization: Bearer TOKEN"
            )
            raise RequestError(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        return team


def _page_for(request: Request) -> str | None:
    """A browser that follows a link sends no token, so it goes to the job's or the sweep's page, which asks for one."""
    found = re.fullmatch(r"/v1/(job|sweep)s/([0-9a-f]+)(/[\w/-]+)?", request.scope["path"])
    headers = request.headers
    if not found or request.method != "GET" or "authorization" in headers:
        return None
    if not headers.get("accept", "").startswith("text/html"):
        return None
    kept = [(name, value) for name, value in request.query_params.items() if name in ("baseline", "anchor")]
    return "../" * (found[0].count("/") - 1) + "#" + urlencode([(found[1], found[2]), *kept])


def _digest(secret: str) -> bytes:
    """Secrets are looked up by their digests, so that the time it takes tells nothing of them."""
    return hashlib.sha256(secret.encode()).digest()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RequestError(413, "body_too_large", f"the request's body is over the limit of {limit} bytes")


def _check_sender(request: Request, only_loopback: bool) -> None:
    """Keep out web pages, which can reach loopback through the user's browser or a rebound DNS name."""
    host = request.headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if only_loopback and not local:
        raise RequestError(403, "foreign_host", f"this server answers only as localhost, not as {host!r}")
    origin = request.headers.get("origin")
    if origin not in (None, f"http://{host}", f"https://{host}"):
        raise RequestError(403, "foreign_origin", f"this server does not answer pages from {origin!r}")
