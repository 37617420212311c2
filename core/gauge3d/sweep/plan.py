"""What a sweep is asked to do: its rows, and how to compare its codecs."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from gauge3d.errors import InputError, Problem, check_choice
from gauge3d.options import OPTIONS, Options
from gauge3d.result import Result
from gauge3d.sweep.bd import LEAST_POINTS
from gauge3d.sweep.frames import share_bytes
from gauge3d.sweep.limits import GATE_FIELDS, RATES, STAGES, Gate

# What a row's `options` may hold. The peak has a field of its own.
ROW_OPTIONS = {name: option for name, option in OPTIONS.items() if name != "peak"}

File = TypeVar("File", bound=Hashable)
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
# Scores decodes against a reference, as `Client.score` does.
Score = Callable[[Path, list[Path], Options], Iterable[Result]]


def label(text: str) -> str:
    """One spelling for the Unicode forms of a label, such as the composed and the decomposed é."""
    return unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class Row(Generic[File]):
    """One decode: a rate point, or one frame of it.

    `rate` is a label such as r01. `peak` and `options` are this row's own values of scoring options, which win over the
    sweep's.
    """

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
    class_: str | None = None
    fps: float | None = None
    encode_seconds: float | None = None
    decode_seconds: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in "content", "codec", "rate", "class_":
            object.__setattr__(self, name, getattr(self, name) and label(getattr(self, name)))

    @property
    def own_options(self) -> dict[str, Any]:
        return {name: value for name, value in {"peak": self.peak, **self.options}.items() if value is not None}

    def share(self, number: int, frames: int) -> Self:
        """One frame's even share of this row's bytes and seconds, which stand for so many frames."""
        changes: dict[str, Any] = {}
        for name in RATES.values():
            if (size := getattr(self, name)) is not None:
                start = self.geometry_bytes if name == "attribute_bytes" else None
                changes[name] = share_bytes(size, frames, number, start or 0)
        for name in STAGES.values():
            changes[name] = getattr(self, name) and getattr(self, name) / frames
        return replace(self, **changes)


@dataclass(frozen=True)
class Comparison:
    """How codecs are compared.

    Args:
        anchor: the codec that the others are measured against; by default the first. With a baseline it names a codec
            there, and by default each codec meets its namesake, or the baseline's only codec.
        method: `pchip` or `cubic`.
        max_bd_rate: gates, each as SCORE[:RATE]=PERCENT. The score `all` stands for every main one.
        baseline: the results of an earlier sweep.
        min_score: gates on every decode, or on one rate point's, each as SCORE[:POINT]=VALUE.
        max_score: the same, for scores where lower is better.
        max_time_ratio: gates on the time over the anchor's, each as encode=PERCENT or decode=PERCENT.
        max_bits_ratio: gates on the bits of an exact decode over the anchor's, each as [RATE=]PERCENT.
        lossless: a gate that every decode is exact.
    """

    anchor: str | None = None
    method: str = "pchip"
    max_bd_rate: Sequence[str] = ()
    baseline: Mapping[str, Any] | None = None
    min_score: Sequence[str] = ()
    max_score: Sequence[str] = ()
    max_time_ratio: Sequence[str] = ()
    max_bits_ratio: Sequence[str] = ()
    lossless: bool = False

    @property
    def gates(self) -> list[Gate]:
        listed = [read(label(text)) for name, read in GATE_FIELDS.items() for text in getattr(self, name)]
        return list(dict.fromkeys([Gate("lossless")] * self.lossless + listed))

    def __post_init__(self) -> None:
        check_choice("method", self.method, list(LEAST_POINTS))
        object.__setattr__(self, "anchor", self.anchor and label(self.anchor))
        for name, read in GATE_FIELDS.items():
            texts = getattr(self, name)  # Checking would use up an iterator, and leave no gate to miss.
            object.__setattr__(self, name, (texts,) if isinstance(texts, str) else tuple(texts))
            for text in getattr(self, name):
                read(text)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_reference(rows: Sequence[Row[Any]]) -> list[list[int]]:
    """The numbers of the rows that one prepared reference can score."""
    setups = [(row.reference, repr(sorted(row.own_options.items()))) for row in rows]
    return list(grouped(range(len(rows)), setups.__getitem__).values())


def _faults_of(row: Row[Any]) -> Iterator[str]:
    if row.bytes < 1:
        yield "bytes must be at least 1 for each frame"
    elif (parts := (row.geometry_bytes or 0) + (row.attribute_bytes or 0)) > row.bytes:
        yield f"geometry and attribute bytes add up to {parts}, more than the total of {row.bytes}"
    for name, most in ("peak", 1e100), ("fps", 1e9):
        if (value := getattr(row, name)) is not None and not 1e-100 <= value <= most:
            yield f"{name} must be a positive number up to {most:g}, not {value:g}"
    for name in STAGES.values():
        if (value := getattr(row, name)) is not None and not 0 <= value <= 1e12:
            yield f"{name} must be a number from 0 to 1e12, not {value:g}"
    for name, value in row.options.items():
        try:
            check_choice("option", name, list(OPTIONS))
            OPTIONS[name].checked(value)
        except InputError as error:
            yield str(error)


def find_faults(rows: Sequence[Row[Any]]) -> Iterator[tuple[int, str]]:
    """What is wrong with the rows' values, each with its row's number."""
    firsts: dict[str, Row[Any]] = {}
    for number, row in enumerate(rows):
        yield from ((number, fault) for fault in _faults_of(row))
        for name in "class_", "fps":
            if (value := getattr(row, name)) != (earlier := getattr(firsts.setdefault(row.content, row), name)):
                value, earlier = ("empty" if each is None else repr(each) for each in (value, earlier))
                yield number, f"{name.rstrip('_')} is {value}, but {earlier} in an earlier row of {row.content}"

    for column in ("content", "codec", "class_"):
        spellings: dict[str, str] = {}
        for number, text in enumerate(getattr(row, column) or "" for row in rows):
            if (first := spellings.setdefault(" ".join(text.casefold().split()), text)) != text:
                found = f"{column.rstrip('_')} is {text!r}, but {first!r} in an earlier row"
                yield number, f"{found}; spell them alike or set them apart"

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


def score_rows(rows: Sequence[Row[Path]], options: Options, score: Score) -> Iterable[Result]:
    """A result for each of some rows that share a reference and options. A bad reference gives each its error."""
    try:
        return score(rows[0].reference, [row.distorted for row in rows], options.changed(**rows[0].own_options))
    except InputError as error:
        if error.code == "invalid_option":
            raise
        return [unscored(row, error.to_problem()) for row in rows]
