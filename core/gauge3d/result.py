"""The outcome of scoring one distorted input, and its JSON form."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from gauge3d.errors import InputError, Problem
from gauge3d.notes import Note
from gauge3d.version import __version__


@dataclass(frozen=True)
class Result:
    """Scores for one distorted input, or the error that prevented them.

    `reference` and `distorted` hold `name`, `sha256` and `points`; the last two are None where unknown. `notes` say
    what a reader must know to trust the scores.
    """

    reference: dict[str, Any]
    distorted: dict[str, Any]
    scores: dict[str, float] = field(default_factory=dict)
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    error: Problem | None = None
    device: str | None = None
    version: str = __version__
    seconds: float = 0.0
    notes: list[Note] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values: an infinite PSNR becomes the string "Infinity"."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return values | {key: _replace(values[key], math.inf, "Infinity") for key in ("scores", "details")}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict`. Keys that a newer release added are ignored, and older ones may lack some."""
        values = {item.name: document[item.name] for item in fields(cls) if item.name in document}
        numbers = {key: _replace(values.get(key, {}), "Infinity", math.inf) for key in ("scores", "details")}
        return cls(**values | numbers)


class Results(list[Result]):
    """The result for each pair of a batch, in order. A pair that could not be scored has an `error`."""

    @property
    def scores(self) -> dict[str, float]:
        """The mean of each score that every pair has. It raises if a pair failed, lest that flatter the mean."""
        for result in self:
            if result.error:
                raise InputError(f"the batch has no mean score. {result.error['detail']}", result.error["code"])
        keys = [key for key in self[0].scores if all(key in result.scores for result in self)] if self else []
        return {key: math.fsum(result.scores[key] for result in self) / len(self) for key in keys}

    @property
    def notes(self) -> list[Note]:
        """Those of all the pairs, each once."""
        return list({note["detail"]: note for result in self for note in result.notes}.values())


def _replace(value: Any, old: object, new: object) -> Any:
    if isinstance(value, dict):
        return {key: _replace(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, old, new) for item in value]
    return new if value == old else value
