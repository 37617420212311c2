"""Error maps: where a decode is damaged, as a coloured PLY and as a picture. Importing this loads no numerical code."""

from gauge3d.errors import check_choice
from gauge3d.metrics import MAPS
from gauge3d.options import Options

MEDIA_TYPES = {"png": "image/png", "ply": "application/octet-stream"}


def formats_of(kind: str) -> list[str]:
    """Those of MEDIA_TYPES in which this kind of map comes. A view of splats is a picture only."""
    return ["png"] if kind == "views" else list(MEDIA_TYPES)


def options_for(kind: str, options: Options) -> Options:
    """The options of a `Scorer` that can make this kind of error map, and does no more."""
    check_choice("error map", kind, list(MAPS))
    return options.changed(metrics=[MAPS[kind]])
