"""The scoring options, defined once for the library, the command and the service."""

from collections.abc import Sequence
from dataclasses import dataclass, field, make_dataclass, replace
from pathlib import Path
from typing import Any

from gauge3d.errors import InputError
from gauge3d.formats.reading import (
    GLTF_COLORS,
    MeshReading,
    Reading,
    standard_box,
    standard_columns,
    standard_numbers,
    standard_size,
)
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

_BITS: dict[str, Any] = {"limits": (0, 30)}
MESH_OPTIONS = (
    Option("texture", Path, "an image for the decoded mesh, in place of any that its file names"),
    Option("reference_texture", Path, "an image for the reference mesh, in place of any that its file names"),
    Option("box", str, "a mesh sequence's box, as 'x y z x y z'; it gives the grid and the peak"),
    Option("position_bits", int, "the depth of quantised positions, which are spread over the box", **_BITS),
    Option("uv_bits", int, "the depth of quantised texture coordinates; those within 0..1 are left alone", **_BITS),
    Option("distorted_position_bits", int, "the decode's depth, if it differs; 0 if it is not quantised", **_BITS),
    Option("distorted_uv_bits", int, "the depth of the decode's texture coordinates, if it differs", **_BITS),
    Option("grid_size", int, "lines across the grid on which meshes are sampled", 1024, limits=(2, 16384)),
)

# The usual test conditions by name. Each gives values to the options that are left at their defaults.
PRESETS: dict[str, dict[str, Any]] = {
    "gpcc": {"reflectance_peak": 65535},
    "kitti": {"peak": 59.70},
    "ford": {"peak": 30000, "reflectance_peak": 65535},
    "vdmc": {},  # It sets no option. It chooses mmetric's rules for meshes, and the metrics.
}
_PRESET = Option("preset", str, "the usual test conditions of this name; other options win", choices=tuple(PRESETS))

OPTIONS = {
    option.name: option
    for option in (_METRICS, _PRESET, *METRIC_OPTIONS.values(), _ANY_FRAME, *READING_OPTIONS, *MESH_OPTIONS)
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
        object.__setattr__(self, "box", standard_box(self.box))
        object.__setattr__(self, "image_size", standard_size(self.image_size))
        object.__setattr__(self, "ibsm_rotation", standard_numbers("ibsm_rotation", self.ibsm_rotation, 3))

    @property
    def reading(self) -> Reading:
        """Those that say how to read the reference and the decodes."""
        if (self.position_bits or self.distorted_position_bits) and not self.box:
            raise InputError("quantised positions need the sequence's box: give --box (box)", "invalid_option")
        reference = MeshReading(
            self.reference_texture, self.position_bits, self.uv_bits, self.box, self.preset == "vdmc"
        )
        own = {name: getattr(self, f"distorted_{name}") for name in ("position_bits", "uv_bits")}
        distorted = replace(
            reference, texture=self.texture, **{name: bits for name, bits in own.items() if bits is not None}
        )
        return Reading(self.columns, self.gltf_colors, reference, distorted)

    def changed(self, **values: Any) -> "Options":
        """A copy with other values for some options."""
        return replace(self, **values)

    def with_preset(self) -> "Options":
        """The options that are in force: these, with the preset's values in place of defaults."""
        values = PRESETS.get(self.preset, {}).items()
        return self.changed(**{name: value for name, value in values if getattr(self, name) == OPTIONS[name].default})
