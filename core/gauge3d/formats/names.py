"""The names that files give to the columns of each attribute."""

from collections.abc import Iterable, Sequence

NAMES = {
    "points": ["x y z", "easting northing elevation", "easting northing height", "points:0 points:1 points:2"],
    "colors": ["red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue", "rf gf bf"],
    "normals": ["nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz"],
    "reflectance": ["reflectance", "refc", "intensity", "scalar_intensity", "scalar_reflectance", "scalar_refc"],
}
PACKED = ["rgb", "rgba"]
KNOWN_NAMES = frozenset(" ".join(name for names in (*NAMES.values(), PACKED) for name in names).split())


def find(present: Iterable[str], spellings: Sequence[str]) -> list[str]:
    """The first spelling whose names are all there, or none."""
    return next(filter(set(present).issuperset, map(str.split, spellings)), [])
