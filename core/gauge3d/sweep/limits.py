"""Gates as users write them, such as d1_psnr:geometry=0.5."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from gauge3d.errors import InputError, check_choice
from gauge3d.metrics import SCORES

# Each rate, and the field of a row that holds its bytes.
RATES = {"total": "bytes", "geometry": "geometry_bytes", "attributes": "attribute_bytes"}
# Each stage of a codec, and the field that holds its time.
STAGES = {"encode": "encode_seconds", "decode": "decode_seconds"}
ALL = "all"

Kind = Literal["bd_rate", "score", "time_ratio", "bits_ratio", "lossless"]

_PERCENT = r"\s*([+-]?(?:\d{1,9}\.?\d*|\.\d+))\s*%?\s*"
_VALUE = r"\s*([+-]?(?:\d{1,20}\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?|inf(?:inity)?)\s*"


@dataclass(frozen=True)
class Gate:
    """A limit that every content of every codec under test must keep to.

    Args:
        score: of a gate on a BD-rate, where it may be `all`, or on a score.
        rate: one of `RATES` for a BD-rate or a ratio of bits; for a score, the label of the only rate point to check.
        stage: one of `STAGES`, for a ratio of times.
    """

    kind: Kind
    limit: float | None = None
    score: str | None = None
    rate: str | None = None
    stage: str | None = None


def bd_rate_gate(text: str) -> Gate:
    score, rate, limit = _parts(rf"\s*(\w+)(?::(\w+))?\s*={_PERCENT}", text, "SCORE[:RATE]=PERCENT, such as all=0.5")
    check_choice("score", score, [ALL, *SCORES])
    check_choice("rate", rate or "total", list(RATES))
    return Gate("bd_rate", float(limit), score, rate or "total")


def min_score_gate(text: str) -> Gate:
    """The worst value that a score may have, whichever way it runs."""
    score, point, limit = _parts(rf"\s*(\w+)(?::(.+))?={_VALUE}", text, "SCORE[:POINT]=VALUE, such as y_psnr:r06=40")
    check_choice("score", score, list(SCORES))
    if math.isinf(float(limit)) and SCORES[score].unit != "dB":
        raise InputError(f"only a PSNR can be infinite, not {score}", "invalid_option")
    return Gate("score", float(limit), score, point.strip() or None)


def max_score_gate(text: str) -> Gate:
    gate = min_score_gate(text)
    if SCORES[str(gate.score)].better == "higher":
        raise InputError(f"a higher {gate.score} is better, so give it a minimum, not a maximum", "invalid_option")
    return gate


def time_ratio_gate(text: str) -> Gate:
    stage, limit = _parts(rf"\s*(\w+)\s*={_PERCENT}", text, "STAGE=PERCENT, such as decode=110")
    check_choice("stage", stage, list(STAGES))
    return Gate("time_ratio", float(limit), stage=stage)


def bits_ratio_gate(text: str) -> Gate:
    rate, limit = _parts(rf"(?:\s*(\w+)\s*=)?{_PERCENT}", text, "[RATE=]PERCENT, such as total=100.5")
    check_choice("rate", rate or "total", list(RATES))
    return Gate("bits_ratio", float(limit), rate=rate or "total")


# Each field of a comparison that lists gates, and the reader of one.
GATE_FIELDS = {
    "max_bd_rate": bd_rate_gate,
    "min_score": min_score_gate,
    "max_score": max_score_gate,
    "max_time_ratio": time_ratio_gate,
    "max_bits_ratio": bits_ratio_gate,
}


def _parts(pattern: str, text: str, form: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(pattern, text, re.IGNORECASE)):
        raise InputError(f"a gate is {form}, not {text!r}", "invalid_option")
    return match.groups("")
