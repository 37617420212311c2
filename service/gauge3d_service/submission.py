"""Turns a job request, multipart or JSON, into checked work over stored files."""

import re
import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator
from python_multipart.multipart import parse_options_header
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from gauge3d import InputError, Options
from gauge3d.metrics.facts import Option
from gauge3d.options import OPTIONS
from gauge3d_models.catalog import ModelError, find_models
from gauge3d_service.admission import check_stored
from gauge3d_service.backend import Backend
from gauge3d_service.guard import media_type
from gauge3d_service.problems import RequestError
from gauge3d_workers.store.records import FILE_OPTIONS, Work

SHA256 = "^[0-9a-f]{64}$"


class FileReference(BaseModel):
    """A stored file, and what results call it. Its SHA-256 alone will also do."""

    model_config = ConfigDict(extra="forbid")

    sha256: str = Field(pattern=SHA256)
    name: str = Field(default="", max_length=1024)

    @model_validator(mode="before")
    @classmethod
    def _accept_hash(cls, value: object) -> object:
        if isinstance(value, str) and not re.fullmatch(SHA256, value):
            raise ValueError("must be an uploaded file (with curl, @PATH) or the SHA-256 of a stored one")
        return {"sha256": value} if isinstance(value, str) else value

    def model_post_init(self, context: object) -> None:
        self.name = self.name or self.sha256


_AS_SENT: dict[type, Any] = {list: Sequence[str], Path: FileReference}


def _field(option: Option) -> tuple[Any, Any]:
    """An option as a field of a request."""
    kind = _AS_SENT.get(option.type, option.type)
    if option.repeatable:
        kind |= GenericAlias(list, kind)
    return kind | None if option.default is None else kind, Field(option.default, description=option.help)


OPTION_FIELDS: dict[str, Any] = {name: _field(option) for name, option in OPTIONS.items()}
_FILES = ("reference", "distorted", *FILE_OPTIONS)
_LISTS = [name for name, option in OPTIONS.items() if option.type is list or option.repeatable]
_SINGULARS = {option.word: name for name, option in OPTIONS.items()}

NAME_FIELD: Any = (str | None, Field(None, max_length=200, description="What to call it in lists, such as a commit."))

JobRequest: type[BaseModel] = create_model(
    "JobRequest",
    __config__=ConfigDict(extra="forbid"),
    reference=FileReference,
    distorted=Annotated[list[FileReference], Field(min_length=1)],
    name=NAME_FIELD,
    **OPTION_FIELDS,
)


def request_body_schema() -> dict[str, Any]:
    """The OpenAPI description of both forms of the request."""
    schema = JobRequest.model_json_schema()
    stored_file = schema.pop("$defs")[FileReference.__name__]

    def with_files(file: dict[str, Any]) -> dict[str, Any]:
        files = dict.fromkeys(_FILES, file) | {"distorted": {"type": "array", "items": file, "minItems": 1}}
        return {"schema": schema | {"properties": schema["properties"] | files}}

    form = with_files({"type": "string", "format": "binary"})
    for name, field in form["schema"]["properties"].items():
        if "anyOf" in field:  # Swagger UI would otherwise fill it with a value of its own, such as "string".
            blank: object = [] if field["anyOf"][0]["type"] == "array" else ""
            form["schema"]["properties"][name] = field | {"examples": [blank]}
    content = {
        "multipart/form-data": form,
        "application/json": with_files({"anyOf": [stored_file, {"type": "string", "pattern": SHA256}]}),
    }
    return {"required": True, "content": content}


async def refuse_query(request: Request) -> None:
    """An option in the URL would otherwise be ignored, and the scores be those of its default."""
    if name := next(iter(request.query_params), None):
        raise InputError(f"{name}: a submission's fields belong in its body, not in the URL", "invalid_request")


async def read_work(request: Request, backend: Backend, team: str) -> Work:
    try:
        if media_type(request) == "application/json":
            return await run_in_threadpool(_from_json, await request.body(), backend, team)
        if media_type(request) == "multipart/form-data":
            most = backend.settings.max_items + len(_FILES) - 1
            parser = MultiPartParser(
                request.headers, _whole_form(request, backend), max_files=most, max_fields=most + 100
            )
            form = await parser.parse()
            try:
                # A browser sends the fields that were left blank. In a script's form, one is likely an unset variable.
                filled = [item for item in form.multi_items() if item[1] != "" or "origin" not in request.headers]
                return await run_in_threadpool(_from_form, FormData(filled), backend, team)
            finally:
                await form.close()
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    except MultiPartException as error:
        if error.message.startswith("Too many"):  # Of files, or of fields that name stored ones.
            raise _too_many(backend) from None
        raise RequestError(400, "bad_request", error.message) from None
    raise RequestError(415, "unsupported_media_type", "send a job as multipart/form-data or application/json")


async def _whole_form(request: Request, backend: Backend) -> AsyncGenerator[bytes, None]:
    """The body. Starlette's parser would take one that was cut short, and silently drop its last file."""
    tail = b""
    async for chunk in request.stream():
        backend.files.check_room(len(chunk))
        tail = (tail + chunk[-1024:])[-1024:]
        yield chunk
    if b"--%s--" % parse_options_header(request.headers["content-type"])[1][b"boundary"] not in tail:
        raise MultiPartException("the form ends without its closing boundary")


def _from_json(body: bytes, backend: Backend, team: str) -> Work:
    return _check(JobRequest.model_validate_json(body, strict=True), backend, team)


def _from_form(form: FormData, backend: Backend, team: str) -> Work:
    """Store the form's uploads, but only once the rest of it has proved sound."""
    pending = secrets.token_hex(32)  # Stands for the hash of each upload.
    work = _check(_parse_form(form, lambda upload: pending), backend, team)
    check_stored(backend.files, team, [file for file in work.named_files if file.sha256 != pending])
    return _check(_parse_form(form, lambda upload: backend.files.add(team, upload.file)), backend, team)


def _parse_form(form: FormData, store: Callable[[UploadFile], str]) -> BaseModel:
    document: dict[str, Any] = {}
    for field, part in form.multi_items():
        name = _SINGULARS.get(field, field)
        value: object = part
        if isinstance(part, UploadFile) and name in _FILES:
            value = {"sha256": store(part), "name": part.filename or ""}
        if name in ("distorted", *_LISTS):
            document.setdefault(name, []).append(value)
        elif name in document:
            raise InputError(f"{name}: given more than once", "invalid_request")
        else:
            document[name] = value
    return JobRequest.model_validate(document)


def _check(request: BaseModel, backend: Backend, team: str) -> Work:
    options = request.model_dump(exclude_none=True)
    reference, distorted, name = options.pop("reference"), options.pop("distorted"), options.pop("name", None)
    if len(distorted) > backend.settings.max_items:
        raise _too_many(backend)
    check_options(options, backend)
    return Work(team=team, reference=reference, distorted=distorted, options=options, name=name or None)


def check_options(options: dict[str, Any], backend: Backend) -> None:
    """Check that the options are sound, and that this server has their models."""
    if model := Options(**options).model:
        options["model"] = model  # A form gives even one model as a list.
    try:
        find_models(model, backend.settings.models)
    except ModelError as error:
        raise InputError(str(error), "invalid_option") from None


def _too_many(backend: Backend) -> RequestError:
    return RequestError(413, "too_many_items", f"a job takes at most {backend.settings.max_items} distorted files")
