"""The scoring options, defined once for the library, the command and the service."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING

from gauge3d.errors import InputError
from gauge3d.metrics import METRICS

if TYPE_CHECKING:
    from gauge3d.source import Source

DEVICES = ("auto", "cpu", "cuda")
SOLVERS = ("fused", "qr")
SALIENCIES = ("ms", "mssp", "mslce")
DEFAULT_SALIENCY = ("ms", "mslce")


@dataclass(frozen=True)
class Options:
    """What to compute. Each field is also a flag of the command and a field of a job request."""

    metrics: Sequence[str] | None = field(
        default=None, metadata={"help": "a metric to compute (default: the usual ones that the input supports)"}
    )
    peak: float | None = field(
        default=None,
        metadata={"help": "peak of the geometry PSNRs (default: 2^bits - 1 if voxelised, else the box diagonal)"},
    )
    model: str | None = field(default=None, metadata={"help": "the model that turns MS-ISSM features into a score"})
    saliency: Sequence[str] | None = field(
        default=None, metadata={"help": "a saliency method for tpdmvs: ms, mssp or mslce (default: ms and mslce)"}
    )
    normals: "Source | None" = field(
        default=None, metadata={"help": "a cloud with the reference's positions and its normals, for d2"}
    )
    solver: str = field(default="fused", metadata={"help": "how MS-ISSM solves its patches"})
    any_frame: bool = field(
        default=False, metadata={"help": "score inputs even if they seem to be in different coordinate frames"}
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics", _names("metric", self.metrics, tuple(METRICS)) or None)
        methods = _names("saliency", self.saliency, SALIENCIES)
        object.__setattr__(self, "saliency", tuple(sorted(methods, key=SALIENCIES.index)) or None)
        if self.peak is not None and not (isinstance(self.peak, Real) and 1e-100 <= float(self.peak) <= 1e100):
            raise InputError(
                f"peak must be a positive number, from 1e-100 to 1e100, not {self.peak!r}", "invalid_option"
            )
        check_choice("solver", self.solver, SOLVERS)


def check_choice(option: str, value: object, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"unknown {option} {value!r}; choose from {', '.join(allowed)}", "invalid_option")


def _names(option: str, given: Sequence[str] | None, allowed: Sequence[str]) -> tuple[str, ...]:
    """Each name once, from a list or from text such as "ms,mslce" or "ms+mslce"."""
    texts = [given] if isinstance(given, str) else given or []
    names = tuple(dict.fromkeys(name.strip().lower() for text in texts for name in re.split("[,+]", str(text))))
    for name in names:
        check_choice(option, name, allowed)
    return names
