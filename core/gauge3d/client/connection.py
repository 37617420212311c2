"""HTTP requests to a gauge3d server, with its problem documents as errors."""

import ipaddress
import re
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import httpx

from gauge3d.errors import Gauge3dError, InputError, Problem

_LONGEST_WAIT_SECONDS = 330  # More than the server holds any answer.
_PASSING = ("server_unreachable", "redis_unavailable", "store_unavailable", "queue_full")

Outcome = TypeVar("Outcome")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Connection:
    def __init__(self, url: str, token: str | None = None) -> None:
        if token and not re.fullmatch("[!-~]+", token):
            raise InputError("a token has only ASCII letters, digits and punctuation", "invalid_option")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise InputError(f"{url!r} is not a server's URL: {error}", "invalid_option") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError(f"a server's URL starts with http:// or https://, unlike {url!r}", "invalid_option")
        timeout = httpx.Timeout(_LONGEST_WAIT_SECONDS, connect=10)
        # A proxy named in the environment could not reach this machine's loopback.
        self.http = httpx.Client(base_url=address, timeout=timeout, trust_env=not is_loopback(address.host))
        if token:
            self.http.headers["Authorization"] = f"Bearer {token}"
        self._url = address.copy_with(userinfo=b"")

    def send(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        try:
            response = self.http.request(method, path, **arguments)
        except httpx.TransportError as error:
            raise Gauge3dError(f"cannot reach the server at {self._url}: {error}", "server_unreachable") from None
        if response.status_code == 401 and method == "HEAD":  # It has no body to say so, and no upload should follow.
            raise Gauge3dError(f"the server at {self._url} needs a valid token: set GAUGE3D_TOKEN", "unauthorized")
        if response.status_code in (502, 503, 504) and not _is_problem(response):
            detail = f"cannot reach the server at {self._url}: a proxy gave status {response.status_code}"
            raise Gauge3dError(detail, "server_unreachable")
        return response

    def fetch(self, method: str, path: str, media_type: str, **arguments: Any) -> httpx.Response:
        """A successful answer of this type. Any other is raised as an error."""
        response = self.send(method, path, **arguments)
        if _is_problem(response):
            raise as_error(response.json())
        if response.headers.get("content-type") != media_type or not response.is_success:
            address = response.url.copy_with(userinfo=b"")
            raise Gauge3dError(f"{address} gave status {response.status_code}, and not as a gauge3d server would")
        return response

    def ask(self, method: str, path: str, **arguments: Any) -> Any:
        return self.fetch(method, path, "application/json", **arguments).json()


def _is_problem(response: httpx.Response) -> bool:
    return bool(response.headers.get("content-type") == "application/problem+json")


def as_error(problem: Problem) -> Gauge3dError:
    kind = InputError if problem["status"] in (413, 422) else Gauge3dError
    return kind(problem["detail"], problem["code"])


def with_retries(work: Callable[[], Outcome], pauses: Iterable[float]) -> Outcome:
    """Do work that is safe to repeat, again after each pause while the server is away or busy."""
    for pause in pauses:
        try:
            return work()
        except Gauge3dError as error:
            if error.code not in _PASSING:
                raise
        time.sleep(pause)
    return work()
