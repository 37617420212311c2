"""What a sweep is asked to do: its rows, and how to compare its codecs."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from gauge3d.errors import InputError, Problem, check_choice
from gauge3d.metrics import SCORES
from gauge3d.result import Result
from gauge3d.sweep.bd import LEAST_POINTS

# Each rate, and the field of a row that holds its bytes.
RATES = {"total": "bytes", "geometry": "geometry_bytes", "attributes": "attribute_bytes"}

File = TypeVar("File", bound=Hashable)
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Row(Generic[File]):
    """One decode: a rate point, or one frame of it. `rate` is a label such as r01."""

    content: str
    codec: str
    rate: str
    reference: File
    distorted: File
    bytes: int
    geometry_bytes: int | None = None
    attribute_bytes: int | None = None
    frame: int | None = None
    peak: float | None = None


@dataclass(frozen=True)
class Gate:
    """The largest BD-rate, in percent, that any content may have."""

    score: str
    rate: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*(\w+)(?::(\w+))?\s*=\s*([+-]?(?:\d{1,9}\.?\d*|\.\d+))\s*%?\s*", text)
        if not match:
            raise InputError(f"a gate is SCORE[:RATE]=PERCENT, such as d1_psnr=0.5, not {text!r}", "invalid_option")
        gate = cls(match[1], match[2] or "total", float(match[3]))
        check_choice("score", gate.score, list(SCORES))
        check_choice("rate", gate.rate, list(RATES))
        return gate


@dataclass(frozen=True)
class Comparison:
    """How codecs are compared.

    Args:
        anchor: the codec that the others are measured against; by default the first. With a baseline it names a codec
            there, and by default each codec meets its namesake, or the baseline's only codec.
        method: `pchip` or `cubic`.
        max_bd_rate: gates, each as SCORE[:RATE]=PERCENT.
        baseline: the results of an earlier sweep.
    """

    anchor: str | None = None
    method: str = "pchip"
    max_bd_rate: Sequence[str] = ()
    baseline: Mapping[str, Any] | None = None

    @property
    def gates(self) -> list[Gate]:
        return list(dict.fromkeys(map(Gate.parse, self.max_bd_rate)))

    def __post_init__(self) -> None:
        check_choice("method", self.method, list(LEAST_POINTS))
        gates = self.max_bd_rate  # Checking would use up an iterator, and leave no gate to miss.
        object.__setattr__(self, "max_bd_rate", (gates,) if isinstance(gates, str) else tuple(gates))
        for text in self.max_bd_rate:
            Gate.parse(text)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_reference(rows: Sequence[Row[Any]]) -> list[list[int]]:
    """The numbers of the rows that one prepared reference can score."""
    return list(grouped(range(len(rows)), lambda number: (rows[number].reference, rows[number].peak)).values())


def find_faults(rows: Sequence[Row[Any]]) -> Iterator[tuple[int, str]]:
    """What is wrong with the rows' values, each with its row's number."""
    for number, row in enumerate(rows):
        if row.bytes < 1:
            yield number, "bytes must be at least 1"
        elif (parts := (row.geometry_bytes or 0) + (row.attribute_bytes or 0)) > row.bytes:
            yield number, f"geometry and attribute bytes add up to {parts}, more than the total of {row.bytes}"
        if row.peak is not None and not 0 < row.peak < math.inf:
            yield number, f"peak must be a positive number, not {row.peak:g}"

    for column in ("content", "codec"):
        spellings: dict[str, str] = {}
        for number, label in enumerate(getattr(row, column) for row in rows):
            if (first := spellings.setdefault(" ".join(label.casefold().split()), label)) != label:
                yield (
                    number,
                    f"{column} is {label!r}, but {first!r} in an earlier row; spell them alike or set them apart",
                )

    frames = {name: {row.frame for row in own} for name, own in grouped(rows, lambda row: row.content).items()}
    points = grouped(range(len(rows)), lambda number: (rows[number].content, rows[number].codec, rows[number].rate))
    for labels, numbers in points.items():
        if not all(labels):
            continue
        name, expected, seen = "/".join(labels), frames[labels[0]] - {None}, set()
        for number in numbers:
            frame = rows[number].frame
            if frame is None and expected:
                yield number, f"frame is empty, but other rows of {labels[0]} have one"
            elif frame in seen:
                yield number, f"{name} is repeated" + ("" if frame is None else f" for frame {frame}")
            seen.add(frame)
        if (missing := sorted(expected - seen, key=str)) and None not in seen:
            yield numbers[0], f"{name} lacks {len(missing)} of its content's frames, such as {missing[0]}"


def check_rows(rows: Sequence[Row[Any]]) -> None:
    """Raise one `InputError` for all the faults of rows that came from no file."""
    if faults := [f"rows.{number}: {message}" for number, message in sorted(find_faults(rows))]:
        raise InputError("\n".join(faults), "invalid_manifest")


def unscored(row: Row[Any], error: Problem) -> Result:
    """The result of a row whose decode was never reached."""
    reference, distorted = (
        {"name": file.name, "sha256": None, "points": None} for file in (row.reference, row.distorted)
    )
    return Result(reference, distorted, error=error)
