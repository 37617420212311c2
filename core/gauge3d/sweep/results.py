"""The shape of a sweep's results. They are plain dictionaries of strict JSON values: `results.json` as it is."""

from typing import Any, Literal, TypedDict

from gauge3d.errors import Problem
from gauge3d.notes import Note

FORMAT = 1  # Later releases must keep reading every earlier one.

ScoreValue = float | Literal["Infinity"]


class FrameResult(TypedDict):
    """One row of the manifest: its sizes, and its `Result`."""

    frame: int | None
    bytes: int
    geometry_bytes: int | None
    attribute_bytes: int | None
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
    scores: dict[str, ScoreValue]
    error: Problem | None
    conditions: dict[str, str]  # What two points must share for their scores to be comparable.


class Point(CurvePoint):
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


class BdAverage(_Compared):
    contents: int


class Verdict(TypedDict):
    """Of one gate, on one content of one codec."""

    content: str
    codec: str
    anchor: str | None
    score: str
    rate: str
    limit: float
    percent: float | None
    reason: str | None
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
    gates: list[Verdict]
