"""The keys of a recipe, and their types."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from gauge3d.options import OPTIONS
from gauge3d.sweep.frames import MOST_FRAMES


def _value(value: object) -> object:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise ValueError("must be a text, a number or a list of them")
    return value


def _commands(value: object) -> object:
    """One argument list, or several."""
    if not isinstance(value, list) or not value:
        raise ValueError('must be a list of arguments, such as ["tmc3", "--mode=1"]; there is no shell to split a text')
    commands = value if all(isinstance(item, list) for item in value) else [value]
    return [[str(item) if type(item) in (int, float) else item for item in command] for command in commands]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Values = dict[str, Annotated[Any, BeforeValidator(_value)]]
Commands = Annotated[list[Annotated[list[str], Field(min_length=1)]], BeforeValidator(_commands)]
Texts = Annotated[list[str], BeforeValidator(_listed)]
Label = Annotated[str, Field(min_length=1, max_length=1024)]
Suffix = Annotated[str, Field(pattern=r"^(\.[A-Za-z0-9]+)+$")]
Seconds = Annotated[float, Field(gt=0, lt=1e9)]


def _check_keys(table: object, known: list[str]) -> None:
    faults = []
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            meant = get_close_matches(key, known, 1)
            faults.append(
                f"unknown key {key!r}; " + (f"did you mean {meant[0]!r}?" if meant else f"use {', '.join(known)}")
            )
    if faults:
        raise ValueError("\n".join(faults))


class _Table(BaseModel):
    model_config = ConfigDict(strict=True)

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _has_no_typo(cls, table: object) -> object:
        _check_keys(table, cls.keys())
        return table


class _WithOptions(_Table):
    """A table that may also hold any scoring option."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def keys(cls) -> list[str]:
        return [*super().keys(), *OPTIONS]

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Frames(_Table):
    first: int = Field(0, ge=0)
    count: int = Field(ge=1, le=MOST_FRAMES)
    fps: float | None = Field(None, gt=0, lt=1e9)


class Content(_WithOptions):
    reference: str
    frames: Frames | None = None
    class_: Label | None = Field(None, alias="class")
    values: Values = {}
    rates: dict[str, dict[str, Any]] = {}  # By rate point, or by codec and then by rate point.


class Log(_Table):
    geometry_bytes: str | None = None
    attribute_bytes: str | None = None

    @field_validator("*")
    @classmethod
    def _has_one_group(cls, pattern: str) -> str:
        try:
            if re.compile(pattern).groups != 1:
                raise ValueError(r"needs one group, round the number, such as 'size (\d+) B'")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern


class Codec(_WithOptions):
    encode: Commands
    decode: Commands = []
    rates: dict[Label, Values] = Field({"r01": {}}, min_length=1)
    values: Values = {}
    log: Log = Log()
    whole_sequence: bool = False
    bitstream_suffix: Suffix = ".bin"
    decoded_suffix: Suffix = ".ply"
    depends: Texts = []
    timeout: Seconds | None = None


class Document(_WithOptions):
    contents: dict[Label, Content] = Field(min_length=1)
    codecs: dict[Label, Codec] = Field(min_length=1)
    values: Values = {}
    timeout: Seconds | None = None
    anchor: str | None = None
    method: str | None = None
    max_bd_rate: Texts = []
    min_score: Texts = []
    max_score: Texts = []
    max_time_ratio: Texts = []
    max_bits_ratio: Texts = []
    lossless: bool = False


def faults_in(error: ValidationError) -> Iterator[str]:
    """Each fault after the dotted key at which it is."""
    for fault in error.errors():
        where, text = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        for line in ("is missing" if fault["type"] == "missing" else text).splitlines():
            yield f"{where}: " * bool(where) + line[0].lower() + line[1:]
