"""Score files on a gauge3d server. Imports no numerical code."""

import hashlib
import ipaddress
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, Self

import httpx

from gauge3d.errors import Gauge3dError, InputError, Problem, blame
from gauge3d.options import Options
from gauge3d.result import Result
from gauge3d.source import NamedFile, Source

_POLL_SECONDS = 30
_POLL_RETRIES = 30  # A second apart: an accepted job outlasts a restart of the server.


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Client:
    """A connection to the server at `url`, such as http://127.0.0.1:8000. Use it as a context manager."""

    def __init__(self, url: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise InputError(f"{url!r} is not a server's URL: {error}", "invalid_option") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError(f"a server's URL starts with http:// or https://, unlike {url!r}", "invalid_option")
        timeout = httpx.Timeout(_POLL_SECONDS + 90, connect=10)
        # A proxy named in the environment could not reach this machine's loopback.
        self._http = httpx.Client(base_url=address, timeout=timeout, trust_env=not is_loopback(address.host))
        self._url = address.copy_with(userinfo=b"")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def score(
        self,
        reference: Source,
        distorted: Iterable[Source],
        options: Options | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> list[Result]:
        """One result for each file of `distorted`, in order; a bad one gets a result with an `error`.

        `on_progress` is told how many have been done so far. A bad reference or option raises InputError.
        """
        options = options or Options()
        request = {option.name: getattr(options, option.name) for option in fields(options)}
        request["reference"] = self.upload(reference)
        if options.normals is not None:
            request["normals"] = self.upload(options.normals)

        sources = [distorted] if isinstance(distorted, str | PathLike) else list(distorted)
        files: list[dict[str, str]] = []
        unsent: dict[int, Problem] = {}
        for index, source in enumerate(sources):
            try:
                files.append(self.upload(source))
            except InputError as error:
                unsent[index] = error.to_problem()

        def report(done: int) -> None:
            if on_progress is not None:
                on_progress(min(done + len(unsent), len(sources)))

        # With nothing else to send, the reference stands in, so that it is still checked and described.
        scored = self._run(request | {"distorted": files or [request["reference"]]}, report)
        results = scored[: len(files)]
        for index, problem in unsent.items():
            unknown = {"name": _file(sources[index]).name, "sha256": None, "points": None}
            results.insert(index, Result(scored[0].reference, unknown, error=problem, device=scored[0].device))
        return results

    def upload(self, source: Source) -> dict[str, str]:
        """Send a file unless the server has it, and return the `name` and `sha256` by which a job refers to it."""
        file = _file(source)
        with blame(file.name):
            try:
                with BytesIO(file.path.read_bytes()) if file.path.is_fifo() else file.path.open("rb") as content:
                    sha256 = hashlib.file_digest(content, "sha256").hexdigest()
                    if not self._send("HEAD", f"/v1/files/{sha256}").is_success:
                        content.seek(0)
                        _document(self._send("PUT", f"/v1/files/{sha256}", content=content))
            except OSError as error:
                raise InputError(f"cannot be read: {error.strerror}", "unreadable_file") from None
        return {"name": file.name.encode(errors="replace").decode(), "sha256": sha256}

    def _run(self, request: dict[str, Any], report: Callable[[int], None]) -> list[Result]:
        job = _document(self._send("POST", "/v1/jobs", json=request))
        path = f"/v1/jobs/{job['id']}"
        results: list[Result] = []
        try:
            while job["status"] in ("queued", "running"):
                job = self._poll(path, len(results))
                results += map(Result.from_dict, job["results"])
                report(len(results))
        except KeyboardInterrupt:
            with suppress(Gauge3dError):
                self._send("POST", f"{path}/cancel", timeout=2)
            raise
        if len(results) == job["progress"]["total"]:
            return results
        if job["error"] is not None:
            raise _error(job["error"])
        raise Gauge3dError(f"job {job['id']} was canceled on the server", "job_canceled")

    def _poll(self, path: str, seen: int) -> Any:
        def ask() -> Any:
            return _document(self._send("GET", path, params={"wait": _POLL_SECONDS, "after": seen}))

        for _ in range(_POLL_RETRIES):
            try:
                return ask()
            except Gauge3dError as error:
                if error.code not in ("server_unreachable", "redis_unavailable"):
                    raise
            time.sleep(1)
        return ask()

    def _send(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **arguments)
        except httpx.TransportError as error:
            raise Gauge3dError(f"cannot reach the server at {self._url}: {error}", "server_unreachable") from None


def _file(source: Source) -> NamedFile:
    if isinstance(source, NamedFile):
        return source
    if isinstance(source, str | PathLike):
        return NamedFile(Path(source), Path(source).name)
    raise TypeError(f"a server scores files, not a {type(source).__name__}; write it to one first")


def _document(response: httpx.Response) -> Any:
    kind = response.headers.get("content-type")
    if kind == "application/problem+json":
        raise _error(response.json())
    if kind != "application/json" or not response.is_success:
        address = response.url.copy_with(userinfo=b"")
        raise Gauge3dError(f"{address} gave status {response.status_code}, and not as a gauge3d server would")
    return response.json()


def _error(problem: Problem) -> Gauge3dError:
    kind = InputError if problem["status"] in (413, 422) else Gauge3dError
    return kind(problem["detail"], problem["code"])
