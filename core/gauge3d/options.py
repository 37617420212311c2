"""The scoring options, defined once for the library, the command and the service."""

from collections.abc import Sequence
from dataclasses import dataclass, field, make_dataclass, replace
from typing import Any

from gauge3d.formats.reading import GLTF_COLORS, Reading, standard_columns
from gauge3d.metrics import METRIC_OPTIONS, METRICS
from gauge3d.metrics.facts import Option

_METRICS = Option(
    "metrics",
    list,
    "a metric to compute (default: the usual ones that the input supports)",
    choices=tuple(METRICS),
    singular="metric",
)
_ANY_FRAME = Option("any_frame", bool, "score inputs even if they seem to be in different coordinate frames", False)
_COLUMNS = Option("columns", str, "the columns of a table that does not name them, such as x,y,z,_,r,g,b; _ skips one")
_GLTF_COLORS = Option(
    "gltf_colors",
    str,
    "whether a glTF's vertex colours are linear, as its specification says, or sRGB, as trimesh writes them",
    choices=GLTF_COLORS,
)
READING_OPTIONS = (_COLUMNS, _GLTF_COLORS)

# The usual test conditions by name. Each gives values to the options that are left at their defaults.
PRESETS: dict[str, dict[str, Any]] = {
    "gpcc": {},
    "kitti": {"peak": 59.70},
    "ford": {"peak": 30000},
}
_PRESET = Option("preset", str, "the usual test conditions of this name; other options win", choices=tuple(PRESETS))

OPTIONS = {
    option.name: option for option in (_METRICS, _PRESET, *METRIC_OPTIONS.values(), _ANY_FRAME, *READING_OPTIONS)
}

_Keywords: Any = make_dataclass(
    "_Keywords",
    [(name, Any, field(default=option.default, kw_only=True)) for name, option in OPTIONS.items()],
    frozen=True,
)


@dataclass(frozen=True)
class Options(_Keywords):  # type: ignore[misc]
    """What to compute: the metrics, and a keyword for each of `OPTIONS`, which is also a flag and a request's field."""

    metrics: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            object.__setattr__(self, name, option.checked(getattr(self, name)))
        object.__setattr__(self, "columns", standard_columns(self.columns))

    @property
    def reading(self) -> Reading:
        """Those that say how to read the reference and the decodes."""
        return Reading(self.columns, self.gltf_colors)

    def changed(self, **values: Any) -> "Options":
        """A copy with other values for some options."""
        return replace(self, **values)

    def with_preset(self) -> "Options":
        """The options that are in force: these, with the preset's values in place of defaults."""
        values = PRESETS.get(self.preset, {}).items()
        return self.changed(**{name: value for name, value in values if getattr(self, name) == OPTIONS[name].default})
