"""The errors that gauge3d raises on purpose, and their form as RFC 9457 problem documents."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

Problem = dict[str, Any]


def problem(status: int, code: str, detail: str) -> Problem:
    """An RFC 9457 problem document. Programs match on `code`; `detail` is for people."""
    return {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail, "code": code}


class Gauge3dError(Exception):
    """A failure whose message is fit to show to a user."""

    status = 500
    code = "internal_error"

    def __init__(self, detail: str, code: str | None = None) -> None:
        super().__init__(detail)
        if code is not None:
            self.code = code

    def to_problem(self) -> Problem:
        return problem(self.status, self.code, str(self))


class InputError(Gauge3dError, ValueError):
    """A file, array or option that cannot be scored. The message names it and the cause."""

    status = 422
    code = "invalid_input"


class DeviceError(Gauge3dError):
    """The device that was asked for is missing, or does not give the CPU's results."""

    code = "device_unavailable"


def check_choice(option: str, value: object, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"unknown {option} {value!r}; choose from {', '.join(allowed)}", "invalid_option")


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Put the name of an input before the message of any `InputError` raised within, unless an option is at fault."""
    try:
        yield
    except InputError as error:
        if error.code == "invalid_option":
            raise
        raise InputError(f"{name}: {error}", error.code) from None
