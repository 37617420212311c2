"""mmetric's command line: steps parted by END, each with flags of its own. Imports no numerical code."""

import math
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from itertools import groupby
from types import SimpleNamespace
from typing import Any, NoReturn

from gauge3d import InputError

Step = SimpleNamespace  # `name`, and the value of each flag
Reader = Callable[[str], Any]  # Raises ValueError with what it expects.

_REQUIRED = object()
_TRUTHS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
_SHORT = {"-i": "inputModel", "-o": "outputModel", "-m": "inputMap"}
_PATTERN = re.compile(r"([^%]|%%)*(%0?[0-9]{0,2}[diu]([^%]|%%)*)?")
LEAST_BITS = 7  # A lower depth leaves an attribute as it is.


def _switch(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError("true or false")
    return _TRUTHS[text.lower()]


def _number(kind: type, least: float, most: float) -> Reader:
    def read(text: str) -> Any:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        raise ValueError(f"a {'whole ' * (kind is int)}number from {least:g} to {most:g}")

    return read


def _vector(length: int) -> Reader:
    def read(text: str) -> list[float]:
        try:
            values = [float(word) for word in text.split()]
        except ValueError:
            values = []
        if len(values) != length or not all(math.isfinite(value) and abs(value) < 1e38 for value in values):
            raise ValueError(f"{length} numbers parted by spaces, as one argument")
        return values

    return read


def _one_of(*allowed: str) -> Reader:
    def read(text: str) -> str:
        if text not in allowed:
            raise ValueError(" or ".join(allowed) + " in this stand-in")
        return text

    return read


def _name(text: str) -> str:
    if not text or not _PATTERN.fullmatch(text):
        raise ValueError("a name, with at most one pattern for the frame's number such as %04d")
    return text


def _names(text: str) -> tuple[str, ...]:
    return tuple(map(_name, text.split()))


_MODELS = {"inputModel": (_name, _REQUIRED), "outputModel": (_name, _REQUIRED)}
_BOX = {"minPos": (_vector(3), None), "maxPos": (_vector(3), None), "useFixedPoint": (_switch, False)}
_BITS, _FRAME = (_number(int, 0, 30), 0), (_number(int, 0, 2**31 - 1), 0)
_STEPS: dict[str, dict[str, tuple[Reader, Any]]] = {
    "sequence": {"firstFrame": _FRAME, "lastFrame": _FRAME},
    "dequantize": {
        **_MODELS,
        **_BOX,
        "qp": _BITS,
        "qt": _BITS,
        "qn": _BITS,
        "qc": (_number(int, 0, LEAST_BITS - 1), 0),
        "minUv": (_vector(2), None),
        "maxUv": (_vector(2), None),
        "minNrm": (_vector(3), None),
        "maxNrm": (_vector(3), None),
    },
    "reindex": {**_MODELS, "sort": (_one_of("oriented", "none"), "none")},
    "sample": {
        **_MODELS,
        **_BOX,
        "inputMap": (_names, ()),
        "mode": (_one_of("grid"), _REQUIRED),
        "gridSize": (_number(int, 2, 65536), 1024),
        "useNormal": (_switch, False),
        "bilinear": (_switch, False),
        "hideProgress": (_switch, False),
        "outputCsv": (str, ""),
    },
    "compare": {
        "inputModelA": (_name, _REQUIRED),
        "inputModelB": (_name, _REQUIRED),
        "inputMapA": (_names, ()),
        "inputMapB": (_names, ()),
        "mode": (_one_of("pcc", "ibsm", "pcqm", "equ"), "equ"),
        "outputCsv": (str, ""),
        "singlePass": (_switch, False),
        "hausdorff": (_switch, False),
        "color": (_switch, True),
        "resolution": (_number(float, 0, 1e38), 0.0),
        "neighborsProc": (_number(int, 0, 4), 1),
        "dropDuplicates": (_number(int, 0, 2), 2),
        "bAverageNormals": (_switch, True),
        "normalCalcModificationEnable": (_switch, True),
        "ibsmResolution": (_number(int, 1, 16384), 2048),
        "ibsmCameraCount": (_number(int, 2, 4096), 16),
        "ibsmCameraRotation": (lambda text: _vector(3)(text) and text, "0.0 0.0 0.0"),
        "ibsmRenderer": (_one_of("sw_raster"), "sw_raster"),
        "ibsmDisableCulling": (_switch, False),
        "ibsmDisableReordering": (_switch, False),
        "ibsmOutputPrefix": (str, ""),
        "radiusCurvature": (_number(float, 1e-9, 1), 0.001),
        "thresholdKnnSearch": (_one_of("20"), "20"),
        "radiusFactor": (_number(float, 1e-3, 1e3), 2.0),
        "epsilon": (_number(float, 0, 1e38), 0.0),
        "earlyReturn": (_switch, True),
        "unoriented": (_switch, False),
    },
}


def usage() -> str:
    lines = (f"{name}: " + " ".join(f"--{flag}" for flag in flags) for name, flags in _STEPS.items())
    return "steps, and their flags:\n" + "\n".join(
        textwrap.fill(f"  {line}", 78, subsequent_indent=" " * 4) for line in lines
    )


def warn(text: str) -> None:
    print(f"gauge3d: warning: {text}", file=sys.stderr)


def refuse(cause: str) -> NoReturn:
    raise InputError(cause, "invalid_option")


def parse_steps(words: Sequence[str]) -> list[Step]:
    """Every step is checked before any runs."""
    return [_parse_step(*group) for is_end, group in groupby(words, "END".__eq__) if not is_end]


def _parse_step(name: str, *rest: str) -> Step:
    if name not in _STEPS:
        refuse(f"the step {name!r} is not supported; the steps are {', '.join(_STEPS)}")
    flags, words = _STEPS[name], list(rest)
    values = {flag: default for flag, (_, default) in flags.items()}
    while words:
        written, equals, text = words.pop(0).partition("=")
        flag = _SHORT.get(written, written[2:] if written.startswith("--") else "")
        if flag not in flags:
            refuse(f"{name}: {written} is not supported")
        read = flags[flag][0]
        if read is _switch and not equals:
            text = "true"
            if words and words[0].lower() in _TRUTHS and not _switch(ignored := words.pop(0)):
                warn(f"{name}: as in mmetric, `{written} {ignored}` turns it on; to turn it off, write {written}=false")
        elif not equals:
            text = words.pop(0) if words else refuse(f"{name}: {written} needs a value")
        try:
            values[flag] = read(text)
        except ValueError as expected:
            refuse(f"{name}: {written} {text!r} is not supported: it must be {expected}")
    for flag, value in values.items():
        if value is _REQUIRED:
            refuse(f"{name}: --{flag} is missing")
    step = Step(name=name, **values)
    _check(step)
    return step


def _check(step: Step) -> None:
    values = vars(step)
    if step.name == "sequence" and step.lastFrame < step.firstFrame:
        refuse("sequence: --lastFrame is before --firstFrame")
    for bits, what in ("qp", "Pos"), ("qt", "Uv"), ("qn", "Nrm"):
        low, high, needed = values.get(f"min{what}"), values.get(f"max{what}"), values.get(bits, 0) >= LEAST_BITS
        if (needed or (step.name == "sample" and (low or high))) and not (low and high):
            refuse(f"{step.name}: both --min{what} and --max{what} are needed")
        if low and high and (any(a > b for a, b in zip(low, high, strict=True)) or (needed and low == high)):
            refuse(f"{step.name}: --min{what} must be below --max{what}")
    output = values.get("outputModel", "ID:")
    if not output.startswith("ID:") and not output.lower().endswith(
        ".ply" if step.name == "sample" else (".ply", ".obj")
    ):
        refuse(f"{step.name}: --outputModel {output!r} is not supported: write PLY, or OBJ for a mesh, or use ID:name")
