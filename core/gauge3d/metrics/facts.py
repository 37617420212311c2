"""What the registry says about a metric, its scores and its options. Imports no numerical code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from gauge3d.errors import InputError, check_choice


@dataclass(frozen=True)
class Score:
    """One number of a result.

    Args:
        key: its name in `scores`.
        meaning: one line for people.
        format: how tables print it.
        rate: `geometry` or `attributes`, if reports set it against those bits as well as the total.
        main: whether short reports show it. The others are in the JSON and the CSV files.
    """

    key: str
    meaning: str
    better: Literal["higher", "lower"] = "higher"
    unit: str = ""
    format: str = ".4f"
    rate: Literal["geometry", "attributes"] | None = None
    main: bool = True


@dataclass(frozen=True)
class Option:
    """A setting, which becomes a keyword of the library, a flag of the command and a field of a request.

    Args:
        type: `float`, `int`, `str` or `bool`; `list` for any number of the `choices`; `Path` for an input file.
        limits: the least and the greatest value of a number.
        singular: what the flag and the errors call one value, if not `name`.
        repeatable: whether a list of values may stand for the one.
    """

    name: str
    type: type
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] = (-1e100, 1e100)
    singular: str | None = None
    repeatable: bool = False

    @property
    def word(self) -> str:
        return self.singular or self.name

    def checked(self, value: Any) -> Any:
        """The value in its one standard form. A bad one raises `InputError`."""
        if self.type is list:
            return self._names(value) or self.default
        if self.repeatable and isinstance(value, list | tuple):
            values = tuple(dict.fromkeys(map(self.checked, value)))
            return values if len(values) > 1 else self.checked(values[0] if values else None)
        if value is None:
            return self.default
        if self.type in (int, float):
            return self._number(value)
        if self.choices:
            check_choice(self.word, value, self.choices)
        return bool(value) if self.type is bool else value

    def _names(self, given: Any) -> tuple[str, ...]:
        """Each name once and in the order of the choices, from a list or from text such as "ms,mslce" or "ms+mslce"."""
        texts = [given] if isinstance(given, str) else given or []
        names = [name.strip().lower() for text in texts for name in re.split("[,+]", str(text))]
        for name in names:
            check_choice(self.word, name, self.choices)
        return tuple(name for name in self.choices if name in names)

    def _number(self, value: Any) -> Any:
        low, high = self.limits
        if isinstance(value, Integral if self.type is int else Real) and low <= float(value) <= high:
            return self.type(value)
        kind = ("positive " if low > 0 else "") + ("whole number" if self.type is int else "number")
        raise InputError(f"{self.word} must be a {kind}, from {low:g} to {high:g}, not {value!r}", "invalid_option")


@dataclass(frozen=True)
class MetricInfo:
    """One metric.

    Args:
        module: the module in `gauge3d.metrics` whose class `Metric` computes it. Metrics that share work share one.
        version: raised whenever its scores change.
        needs: what both inputs must have, of `colors`, `normals`, `reflectance`, `faces` and `splats`.
        uses: what it scores too if the reference has it. The decode must then have it as well.
        default: the kinds of reference that get it when no metric is named.
        default_if_able: the kinds that get it then only if they have its `needs`, and otherwise hear nothing of it.
        counts_strays: whether its definition takes in every point of a cloud, the reference's far strays too.
        options: its settings. Its `details` record the value of each, unless it writes that key itself.
        conditions: what a baseline must share, besides the version and the reference: a name for each, and its key in
            `details`, with dots between nested keys. By default, every option.
        features: the names of its `details.features`, if a model turns those into its score.
        error_maps: the kinds of map that its `local_errors` makes.
        other_maps: further kinds that it makes, which do not show damage.
    """

    module: str
    version: int
    scores: tuple[Score, ...]
    needs: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    default: tuple[str, ...] = ()
    default_if_able: tuple[str, ...] = ()
    counts_strays: bool = False
    options: tuple[Option, ...] = ()
    conditions: Mapping[str, str] | None = None
    features: tuple[str, ...] = ()
    error_maps: tuple[str, ...] = ()
    other_maps: tuple[str, ...] = ()

    def conditions_in(self, details: Mapping[str, Any]) -> dict[str, Any]:
        """The value of each condition that this metric's `details` record. Those of a mesh's `samples` count too."""
        paths = {option.name: option.name for option in self.options} if self.conditions is None else self.conditions
        found = {}
        for name, path in {"version": "version", "strays": "strays", **paths}.items():
            key, *inner = path.split(".")
            if key in details:
                found[name] = details[key]
                for step in inner:
                    found[name] = found[name][step]
        return found | dict(details.get("samples", {}))

    def features_in(self, details: Mapping[str, Any]) -> dict[str, float]:
        """Its features by name. `details` may hold them as a list, in the order of `features`."""
        values = details["features"]
        return dict(values if isinstance(values, Mapping) else zip(self.features, values, strict=True))
