"""Tell which images in a list of files belong to which meshes. Imports no numerical code."""

from collections.abc import Sequence

from gauge3d.errors import InputError
from gauge3d.formats.source import Textured

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".tga", ".ppm", ".gif")


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def from_loose_files(names: Sequence[str]) -> list[str | Textured]:
    """The models, each with its image: the one that has its stem, or else the one that follows it.

    A model that gets several images, or a material file, is left to find those by itself.
    """
    models = {
        place: list[str]() for place, name in enumerate(names) if not (is_image(name) or name.lower().endswith(".mtl"))
    }
    by_stem, latest = dict[str, list[int]](), list[int]()
    for place in models:
        by_stem.setdefault(stem(names[place]), []).append(place)
    for place, name in enumerate(names):
        if place in models:
            latest = [place]
            continue
        namesakes = by_stem.get(stem(name), [])
        if not (latest or namesakes):
            raise InputError(f"{name} belongs to no mesh; put it after its mesh", "invalid_option")
        # One image may be named twice, after the reference and after a decode.
        follows = latest and (
            not namesakes or latest[0] in namesakes or any(models[each] == [name] for each in namesakes)
        )
        for owner in latest if follows else namesakes:
            models[owner].append(name)
    return [
        Textured(names[place], own[0]) if len(own) == 1 and is_image(own[0]) else names[place]
        for place, own in models.items()
    ]
