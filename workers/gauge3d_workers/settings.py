"""The settings of the service, defined once as flags and as GAUGE3D_* variables."""

import argparse
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator
from redis.connection import parse_url

from gauge3d import InputError
from gauge3d.compute import DEVICES
from gauge3d.errors import check_choice

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]

DEFAULT_TEAM = "default"  # Whose jobs they are without a token, and with the generated one.
_DAY = 86400
_TOKEN = r"[a-z0-9][a-z0-9_-]{0,63}:[A-Za-z0-9._~+/=-]{16,}"


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "gauge3d")


def _variable(name: str) -> str:
    return f"GAUGE3D_{name.upper()}"


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _spellings(name: str) -> str:
    return _variable(name) if name == "tokens" else f"{_flag(name)} or {_variable(name)}"


def _teams(tokens: str) -> dict[str, str]:
    return {secret: team for team, secret in (pair.split(":") for pair in tokens.split(","))}


class Settings(BaseModel):
    """A flag wins over its variable. Child processes get every setting through their environment."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, allow_inf_nan=False)

    host: str = Field(default="127.0.0.1", description="the address to listen on; any but loopback needs a token")
    tokens: str | None = Field(default=None, repr=False, description="TEAM:SECRET pairs, separated by commas")
    port: int = Field(default=8000, ge=0, le=65535, description="the port to listen on; 0 picks a free one")
    data_dir: Folder = Field(
        default_factory=_default_data_dir, description="where jobs and files are kept (default: ~/.local/share/gauge3d)"
    )
    models_dir: Folder | None = Field(default=None, description="extra models (default: DATA_DIR/models)")
    redis_url: str | None = Field(default=None, description="a Redis to use (default: a private one in DATA_DIR)")
    store_url: str | None = Field(
        default=None, description="a shared folder or s3://BUCKET/PREFIX (default: DATA_DIR/files)"
    )
    workers: int | None = Field(default=None, ge=0, description="how many workers (default: one per GPU, or one)")
    device: str = Field(default="auto", description=f"where workers compute: {', '.join(DEVICES)}")
    max_upload_bytes: int = Field(default=4 << 30, gt=0, description="the largest body of one upload request")
    max_items: int = Field(default=1000, gt=0, description="the most distorted files in one job")
    max_queued: int = Field(default=25_000, gt=0, description="the most unfinished jobs of one team")
    min_free_bytes: int = Field(default=128 << 20, ge=0, description="how much of the disk uploads must leave free")
    team_bytes: int | None = Field(
        default=None, ge=0, description="each team's disk quota; 0 for none (default: a share, if there are several)"
    )
    stall_seconds: float = Field(default=60, gt=0, description="how long a request may go without arriving further")
    job_seconds: float = Field(default=30 * _DAY, gt=0, description="how long a job or sweep is kept after it ends")
    file_seconds: float = Field(default=7 * _DAY, gt=0, description="how long a file is kept once no job names it")
    batch_points: int = Field(default=20_000_000, gt=0, description="how many points a worker takes in one turn")
    reference_cache_bytes: int = Field(default=2 << 30, ge=0, description="a worker's memory for prepared references")
    file_cache_bytes: int = Field(default=10 << 30, ge=0, description="a worker's disk space for copies from S3")
    max_attempts: int = Field(default=3, gt=0, description="how often a file may stop a worker before it fails")
    reuse_seconds: int = Field(default=30 * _DAY, ge=0, description="how long a result is kept for reuse; 0 for never")
    item_seconds: float = Field(default=900, gt=0, description="how long a worker may go without giving a result")
    lease_seconds: float = Field(default=8, ge=1, description="how long a silent worker keeps its job")
    shutdown_seconds: float = Field(default=30, ge=0, description="how long running jobs may take to end on a stop")
    log_level: Literal["info", "warning"] = Field(default="info", description="info, which logs each job, or warning")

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

    @field_validator("store_url")
    @classmethod
    def _check_store_url(cls, url: str | None) -> str | None:
        if url is None or url.startswith("file:///"):
            return url
        if "://" not in url:
            return str(Path(url).expanduser().absolute())
        if not url.startswith("s3://") or "@" in urlsplit(url).netloc:
            raise ValueError(
                "must be a folder, file:///FOLDER or s3://BUCKET/PREFIX, with credentials in AWS_* variables"
            )
        return url

    @field_validator("tokens")
    @classmethod
    def _check_tokens(cls, tokens: str | None) -> str | None:
        if tokens is not None:
            if not re.fullmatch(f"{_TOKEN}(,{_TOKEN})*", tokens):
                raise ValueError(
                    "must be TEAM:SECRET pairs separated by commas, with teams in lower case and secrets of at least "
                    "16 letters, digits or ._~+/=-"
                )
            if len(_teams(tokens)) <= tokens.count(","):
                raise ValueError("a secret is given twice")
        return tokens

    @property
    def teams(self) -> dict[str, str]:
        """The team of each secret."""
        return _teams(self.tokens) if self.tokens else {}

    @property
    def models(self) -> Path:
        return self.models_dir or self.data_dir / "models"

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
        for name, field in cls.model_fields.items():
            if name not in (*without, "tokens"):  # Other users can read a command line.
                default = "" if field.default is None or field.default_factory else f" (default: {field.default})"
                parser.add_argument(_flag(name), help=f"{field.description}{default}")

    @classmethod
    def load(cls, flags: argparse.Namespace | None = None) -> Self:
        values = {name: getattr(flags, name, None) or os.environ.get(_variable(name)) for name in cls.model_fields}
        try:
            return cls.model_validate({name: value for name, value in values.items() if value})
        except ValidationError as error:
            faults = [(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()]
            detail = "; ".join(f"{_spellings(name)}: {message}" for name, message in faults)
            raise InputError(detail, "invalid_option") from None

    def to_environment(self) -> dict[str, str]:
        return {_variable(name): "" if value is None else str(value) for name, value in self}
