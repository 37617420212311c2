"""What two points must share for a score of theirs to be comparable, and how a user can bring that about."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gauge3d.metrics import METRIC_OF, METRICS
from gauge3d.options import OPTIONS
from gauge3d.result import Result
from gauge3d_models.catalog import find_model, list_models, user_folder

SCORE_AGAIN = "score the baseline's decodes again as these were"
_DIGEST_LENGTH = 64
# What a result was scored with if it does not say.
_UNRECORDED = {"reflectance peak": "65535.0"} | {f"{metric} strays": "0" for metric in METRICS}
_UNRECORDED |= {f"{metric} sampling": "1" for metric in METRICS}  # Only the results of meshes have one.


def conditions_of(results: Sequence[Result]) -> dict[str, str]:
    """What the scores depend on besides the decodes. A value that changes from frame to frame becomes a digest."""
    found: dict[str, list[str]] = {"reference": [_reference_of(result) for result in results]}
    for result in results:
        for metric, details in result.details.items():
            for name, value in METRICS[metric].conditions_in(details).items():
                text = "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
                found.setdefault(f"{metric} {name}", []).append(text)
    return {
        name: values[0] if len(set(values)) == 1 else hashlib.sha256(" ".join(values).encode()).hexdigest()
        for name, values in found.items()
    }


def _reference_of(result: Result) -> str:
    """The hash of the reference, together with that of a texture that was named beside it."""
    own, texture = str(result.reference["sha256"]), result.reference.get("texture")
    return hashlib.sha256(f"{own} {texture['sha256']}".encode()).hexdigest() if texture else own


class Difference(NamedTuple):
    """A condition, such as `d1 peak`, whose value in a baseline or another point is `theirs`."""

    name: str
    ours: str
    theirs: str

    def __str__(self) -> str:
        theirs, ours = (_model_named(value) or value[:24] for value in (self.theirs, self.ours))
        return f"another {self.name} ({theirs}, not {ours})"

    @property
    def remedy(self) -> str:
        """The flag that gives this run the baseline's condition, where there is one."""
        metric, _, name = self.name.replace(" file", "").partition(" ")
        if metric == "reference":
            return f"use the same reference files, or {SCORE_AGAIN}"
        option = OPTIONS.get(f"{metric}_{name}") or OPTIONS.get(name)
        if option is None:
            return SCORE_AGAIN
        flag = "--" + option.word.replace("_", "-")
        if name == "model":
            step = f"add {flag} {_model_named(self.theirs) or 'with the model that it used'}"
        elif self.theirs in ("None", "False", "estimated", "reference"):
            step = f"leave out {flag}"
        elif option.type is Path:
            step = f"add {flag} with the file that it used"
        elif len(self.theirs) == _DIGEST_LENGTH:
            step = f"give each frame the {option.word} that it had"
        else:
            step = f"add {flag}" + ("" if option.type is bool else f" {self.theirs.removesuffix('.0')}")
        return f"{step}, or {SCORE_AGAIN}"


def difference(ours: Mapping[str, str], theirs: Mapping[str, str], score: str) -> Difference | None:
    """Why this score cannot be compared under two sets of conditions, if it cannot."""
    for name, value in ours.items():
        other = theirs.get(name, _UNRECORDED.get(name, value) if f"{METRIC_OF[score]} version" in theirs else value)
        if name.partition(" ")[0] in ("reference", METRIC_OF[score]) and other != value:
            return Difference(name, value, other)
    return None


def _model_named(sha256: str) -> str | None:
    """Conditions know a model by the hash of its file, and a flag by its name."""
    if len(sha256) == _DIGEST_LENGTH:
        for name in (str(model["name"]) for model in list_models(user_folder())):
            if _hash_of_model(name) == sha256:
                return name
    return None


@cache
def _hash_of_model(name: str) -> str:
    return hashlib.sha256(find_model(name, user_folder()).read_bytes()).hexdigest()
