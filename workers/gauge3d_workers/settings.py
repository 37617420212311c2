"""The settings of the service, defined once as flags and as GAUGE3D_* variables."""

import argparse
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator
from redis.connection import parse_url

from gauge3d import InputError
from gauge3d.options import DEVICES, check_choice

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "gauge3d")


def _variable(name: str) -> str:
    return f"GAUGE3D_{name.upper()}"


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class Settings(BaseModel):
    """A flag wins over its variable. Child processes get every setting through their environment."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, allow_inf_nan=False)

    host: str = Field(default="127.0.0.1", description="the loopback address to listen on")
    port: int = Field(default=8000, ge=0, le=65535, description="the port to listen on; 0 picks a free one")
    data_dir: Folder = Field(
        default_factory=_default_data_dir, description="where jobs and files are kept (default: ~/.local/share/gauge3d)"
    )
    models_dir: Folder | None = Field(default=None, description="extra models (default: DATA_DIR/models)")
    redis_url: str | None = Field(default=None, description="a Redis to use (default: a private one in DATA_DIR)")
    workers: int | None = Field(default=None, ge=0, description="how many workers (default: one per GPU, or one)")
    device: str = Field(default="auto", description=f"where workers compute: {', '.join(DEVICES)}")
    max_upload_bytes: int = Field(default=4 << 30, gt=0, description="the largest body of one upload request")
    max_items: int = Field(default=1000, gt=0, description="the most distorted files in one job")
    max_attempts: int = Field(default=3, gt=0, description="how often a file may stop a worker before it fails")
    reuse_seconds: int = Field(default=30 * 86400, ge=0, description="how long a result is kept for reuse; 0 for never")
    item_seconds: float = Field(default=900, gt=0, description="how long a worker may go without giving a result")
    lease_seconds: float = Field(default=8, ge=1, description="how long a silent worker keeps its job")
    shutdown_seconds: float = Field(default=30, ge=0, description="how long running jobs may take to end on a stop")

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        check_choice("device", device, DEVICES)
        return device

    @field_validator("redis_url")
    @classmethod
    def _check_redis_url(cls, url: str | None) -> str | None:
        if url is not None:
            parse_url(url)  # type: ignore[no-untyped-call]
        return url

    @property
    def models(self) -> Path:
        return self.models_dir or self.data_dir / "models"

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
        for name, field in cls.model_fields.items():
            if name not in without:
                default = "" if field.default is None or field.default_factory else f" (default: {field.default})"
                parser.add_argument(_flag(name), help=f"{field.description}{default}")

    @classmethod
    def load(cls, flags: argparse.Namespace | None = None) -> Self:
        values = {name: getattr(flags, name, None) or os.environ.get(_variable(name)) for name in cls.model_fields}
        try:
            return cls.model_validate({name: value for name, value in values.items() if value})
        except ValidationError as error:
            faults = [(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()]
            detail = "; ".join(f"{_flag(name)} or {_variable(name)}: {message}" for name, message in faults)
            raise InputError(detail, "invalid_option") from None

    def to_environment(self) -> dict[str, str]:
        return {_variable(name): "" if value is None else str(value) for name, value in self}
