"""Score files and run sweeps on a gauge3d server. Imports no numerical code."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import BufferedReader, BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Self, cast
from uuid import uuid4

from gauge3d.client.connection import Connection, as_error, with_retries
from gauge3d.errors import Gauge3dError, InputError, blame
from gauge3d.formats.bundle import bundle, bundle_with_image
from gauge3d.formats.limits import unreadable
from gauge3d.formats.source import NamedFile, Source, Textured
from gauge3d.options import OPTIONS, Options
from gauge3d.pictures import MEDIA_TYPES, formats_of, options_for
from gauge3d.result import Result
from gauge3d.sweep.analysis import anchors_of
from gauge3d.sweep.baseline import as_baseline
from gauge3d.sweep.plan import Comparison, Row, check_rows
from gauge3d.sweep.results import SweepResults

_UPLOADS_AT_ONCE = 4
_UPLOAD_PAUSES = (0.25, 1, 3)
_SUBMIT_PAUSES = (0.25, 1, 3, 5, 5, 5, 5, 5)
_POLL_PAUSES = (1,) * 30  # An accepted job outlasts a restart of the server.
_POLL_SECONDS = 30
_ABOUT_A_SWEEP = ("id", "name", "status", "progress", "error", "jobs", "contents", "codecs", "created_at", "reason")

Stored = dict[str, str]
Progress = Callable[[int], None]


class Client:
    """A connection to the server at `url`, such as http://127.0.0.1:8000. Use it as a context manager.

    `on_upload` is told how many of a call's files the server has so far, and how many there are. `token`
    defaults to the variable GAUGE3D_TOKEN.
    """

    def __init__(self, url: str, on_upload: Callable[[int, int], None] | None = None, token: str | None = None) -> None:
        self._server = Connection(url, token or os.environ.get("GAUGE3D_TOKEN", "").strip())
        self._on_upload = on_upload or (lambda done, total: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.http.close()

    def score(
        self,
        reference: Source,
        distorted: Iterable[Source],
        options: Options | None = None,
        on_progress: Progress | None = None,
        name: str | None = None,
    ) -> list[Result]:
        """One result for each file of `distorted`, in order; a bad one gets a result with an `error`.

        `on_progress` is told how many have been done so far. A bad reference or option raises InputError.
        `name`, such as a commit, is what the server's lists call the job.
        """
        sources = [distorted] if isinstance(distorted, str | PathLike | Textured) else list(distorted)
        first, *others = self._upload_all([reference, *sources])
        request: dict[str, Any] = self._fields(options) | {"reference": _sent(first), "name": name}
        files = [file for file in others if not isinstance(file, InputError)]

        # With nothing else to send, the reference stands in, so that it is still checked and described.
        job = self._submit("/v1/jobs", request | {"distorted": files or [request["reference"]]})
        scored: list[Result] = []
        with self._canceled_on_interrupt(path := f"/v1/jobs/{job['id']}"):
            while True:  # The answer to a repeated submission may have results already.
                scored += map(Result.from_dict, job["results"])
                if on_progress is not None:
                    on_progress(min(len(scored) + len(others) - len(files), len(others)))
                if job["status"] not in ("queued", "running"):
                    break
                job = self._poll(path, wait=_POLL_SECONDS, after=len(scored))
        if len(scored) < job["progress"]["total"]:
            raise _failure("job", job)

        results = scored[: len(files)]
        for index, file in enumerate(others):
            if isinstance(file, InputError):
                unknown = {"name": _file(sources[index]).name, "sha256": None, "points": None}
                results.insert(
                    index, Result(scored[0].reference, unknown, error=file.to_problem(), device=scored[0].device)
                )
        return results

    def sweep(
        self,
        rows: Sequence[Row[Path]],
        options: Options | None = None,
        comparison: Comparison | None = None,
        on_progress: Progress | None = None,
        name: str | None = None,
    ) -> SweepResults:
        """The results of a sweep over the rows of `read_manifest`, as `run_sweep` gives them."""
        comparison = comparison or Comparison()
        check_rows(rows)
        anchors_of(rows, comparison)
        paths = list(dict.fromkeys(path for row in rows for path in _files_of(row).values()))
        stored = dict(zip(paths, map(_sent, self._upload_all(paths)), strict=True))
        request = self._fields(options) | vars(comparison) | {"name": name}
        request["baseline"] = comparison.baseline and as_baseline(comparison.baseline)
        request["rows"] = [_row_fields(row, stored) for row in rows]
        sweep = self._submit("/v1/sweeps", request)
        with self._canceled_on_interrupt(path := f"/v1/sweeps/{sweep['id']}"):
            while True:
                if on_progress is not None:
                    on_progress(sweep["progress"]["completed"])
                if sweep["status"] not in ("queued", "running"):
                    break
                sweep = self._poll(path, wait=_POLL_SECONDS if on_progress is None else 1)
        if sweep["status"] != "succeeded":
            raise _failure("sweep", sweep)
        return cast(SweepResults, {key: sweep[key] for key in sweep if key not in _ABOUT_A_SWEEP})

    def error_map(
        self, reference: Source, distorted: Source, kind: str = "d1", options: Options | None = None
    ) -> dict[str, bytes]:
        """Where a decode is damaged: the contents of a `png` file and, but for `views`, a `ply` file."""
        request = self._fields(options_for(kind, options or Options()))
        request |= {"reference": self.upload(reference), "distorted": [self.upload(distorted)]}
        job = f"/v1/jobs/{self._submit('/v1/jobs', request)['id']}"
        try:
            path = f"{job}/results/0/error-map"
            return {
                form: self._server.fetch("GET", path, MEDIA_TYPES[form], params={"kind": kind, "format": form}).content
                for form in formats_of(kind)
            }
        finally:
            with suppress(Gauge3dError):
                self._server.send("DELETE", job, timeout=2)

    def upload(self, source: Source) -> Stored:
        """Send a file unless the server has it, and return the `name` and `sha256` by which a job refers to it."""
        file = _file(source)
        with blame(file.name):
            try:
                with _open(source) as content:
                    sha256 = hashlib.file_digest(content, "sha256").hexdigest()
                    with_retries(lambda: self._put(sha256, content), _UPLOAD_PAUSES)
            except OSError as error:
                raise unreadable(error) from None
        return {"name": file.name.encode(errors="replace").decode(), "sha256": sha256}

    def _put(self, sha256: str, content: BinaryIO) -> None:
        if not self._server.send("HEAD", f"/v1/files/{sha256}").is_success:
            content.seek(0)
            self._server.ask("PUT", f"/v1/files/{sha256}", content=content)

    def _upload_all(self, sources: Sequence[Source]) -> list[Stored | InputError]:
        outcomes: list[Stored | InputError] = []
        pool = ThreadPoolExecutor(_UPLOADS_AT_ONCE)
        try:
            for upload in [pool.submit(self.upload, source) for source in sources]:
                try:
                    outcomes.append(upload.result())
                except InputError as error:
                    outcomes.append(error)
                self._on_upload(len(outcomes), len(sources))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return outcomes

    def _fields(self, options: Options | None) -> dict[str, Any]:
        request = dict(vars(options or Options()))
        for name, value in request.items():
            if value is not None and OPTIONS[name].type is Path:
                request[name] = self.upload(value)
            elif OPTIONS[name].repeatable and isinstance(value, tuple):
                request[name] = list(map(str, value))
            elif isinstance(value, PathLike):  # The library also takes a model's Path, which JSON does not.
                request[name] = str(value)
        return request

    def _submit(self, path: str, request: dict[str, Any]) -> Any:
        headers = {"Idempotency-Key": uuid4().hex}
        return with_retries(lambda: self._server.ask("POST", path, json=request, headers=headers), _SUBMIT_PAUSES)

    def _poll(self, path: str, **query: int) -> Any:
        return with_retries(lambda: self._server.ask("GET", path, params=query), _POLL_PAUSES)

    @contextmanager
    def _canceled_on_interrupt(self, path: str) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(Gauge3dError):
                self._server.send("POST", f"{path}/cancel", timeout=2)
            raise


def _files_of(row: Row[Path]) -> dict[str, Path]:
    options = {name: file for name, file in row.own_options.items() if OPTIONS[name].type is Path}
    return {"reference": row.reference, "distorted": row.distorted, **options}


def _row_fields(row: Row[Path], stored: dict[Path, Stored]) -> dict[str, Any]:
    fields = {name.rstrip("_"): value for name, value in vars(row).items() if name != "options" and value is not None}
    fields |= {name: OPTIONS[name].checked(value) for name, value in row.own_options.items()}
    return fields | {name: stored[file] for name, file in _files_of(row).items()}


def _file(source: Source) -> NamedFile:
    if isinstance(source, Textured):
        return _file(source.mesh)
    if isinstance(source, NamedFile):
        return source
    if isinstance(source, str | PathLike):
        return NamedFile(Path(source), Path(source).name)
    raise TypeError(f"a server scores files, not a {type(source).__name__}; write it to one first")


def _open(source: Source) -> BytesIO | BufferedReader:
    """What the server gets for a file: a zip if it names textures, otherwise its own bytes."""
    path = _file(source).path
    if isinstance(source, Textured):
        return BytesIO(bundle_with_image(path, _file(source.image).path))
    content = path.read_bytes() if path.is_fifo() else bundle(path)
    return path.open("rb") if content is None else BytesIO(content)


def _sent(outcome: Stored | InputError) -> Stored:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _failure(kind: str, ended: dict[str, Any]) -> Gauge3dError:
    if ended["error"] is not None:
        return as_error(ended["error"])
    return Gauge3dError(f"{kind} {ended['id']} was canceled on the server", "job_canceled")
