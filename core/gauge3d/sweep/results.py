"""The shape of a sweep's results. They are plain dictionaries of strict JSON values: `results.json` as it is."""

from typing import Any, Literal, NotRequired, TypedDict

from gauge3d.errors import Problem
from gauge3d.notes import Note
from gauge3d.sweep.limits import Kind

FORMAT = 1  # Later releases must keep reading every earlier one.
# The edition of the rules that turn scores into a verdict. A server analyses a stored sweep by the edition under which
# it was submitted, so that an upgrade changes no verdict. Under the first, each frame keeps its own default peak, any
# turn of a curve leaves it without a number, and a gate looks at the number alone.
RULES = 2

ScoreValue = float | Literal["Infinity"]


class FrameResult(TypedDict):
    """One row of the manifest: its sizes, and its `Result`."""

    frame: int | None
    bytes: int
    geometry_bytes: int | None
    attribute_bytes: int | None
    encode_seconds: float | None
    decode_seconds: float | None
    bits_per_point: dict[str, float]
    reference: dict[str, Any]
    distorted: dict[str, Any]
    scores: dict[str, ScoreValue]
    details: dict[str, dict[str, Any]]
    skipped: dict[str, str]
    error: Problem | None
    device: str | None
    version: str
    seconds: float
    notes: list[Note]


class CurvePoint(TypedDict):
    """What a comparison reads of a rate point, and so all that a baseline needs."""

    content: str
    codec: str
    rate: str  # A label, such as r01.
    bits_per_point: dict[str, float]  # By `total`, `geometry` and `attributes`.
    mbit_per_second: dict[str, float]  # Likewise, if the frame rate is known.
    seconds: dict[str, float]  # By `encode` and `decode`, for all the frames.
    exact: bool
    scores: dict[str, ScoreValue]
    error: Problem | None
    conditions: dict[str, str]  # What two points must share for their scores to be comparable.


_Classed = TypedDict("_Classed", {"class": str | None})


class Point(CurvePoint, _Classed):
    frames: list[FrameResult]


class Baseline(TypedDict):
    format: int
    points: list[CurvePoint]


class Deltas(TypedDict):
    """The BD-rate and the BD-quality of one curve against another. Each has a number and an overlap, or a reason."""

    percent: float | None
    overlap: float | None
    reason: str | None
    quality: float | None
    quality_overlap: float | None
    quality_reason: str | None


class _Compared(Deltas):
    codec: str
    anchor: str
    score: str
    rate: str  # `total`, `geometry` or `attributes`


class BdRate(_Compared):
    content: str
    note: str | None  # What was left out of the curves.


class BdAverage(_Compared):
    contents: int


class BdClassAverage(BdAverage, _Classed):
    pass


class Ratio(_Classed):
    """A codec's lossless bits or its time over its anchor's: of a content, of a class, or with neither of them all."""

    content: str | None
    codec: str
    anchor: str
    of: str  # `total`, `geometry` or `attributes` for bits; `encode` or `decode` for times.
    percent: float | None
    reason: str | None


class Verdict(TypedDict):
    """Of one gate, on one content of one codec."""

    content: str
    codec: str
    anchor: str | None
    kind: Kind
    score: str | None
    rate: str | None
    stage: str | None
    limit: ScoreValue | None
    percent: float | None  # The BD-rate or the ratio.
    value: ScoreValue | None  # The worst score.
    reason: str | None  # Why it fails, unless `percent` is simply over the limit.
    note: str | None
    passed: bool


class SweepResults(TypedDict):
    format: int
    version: str
    method: str
    passed: bool
    points: list[Point]
    baseline_points: list[CurvePoint] | None
    bd_rate: list[BdRate]
    bd_rate_average: list[BdAverage]
    bd_rate_by_class: list[BdClassAverage]
    ratios: list[Ratio]
    gates: list[Verdict]
    programs: NotRequired[dict[str, dict[str, str]]]  # Of a recipe: for each codec, the SHA-256 of each executable.
