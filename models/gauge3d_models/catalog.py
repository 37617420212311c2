"""Which models exist and where their files are. Imports neither torch nor NumPy, so the API process can use it."""

import os
import re
from pathlib import Path
from typing import Any

DEFAULT_MODEL = "msissm-v1"
SUFFIX = ".safetensors"
SHIPPED = Path(__file__).parent / "weights"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
# Covers later releases too, so that an upgrade never changes what a user's name means.
_RESERVED = re.compile(r"msissm-(paper-)?v\d+", re.IGNORECASE)


class ModelError(ValueError):
    """A model, or a table of ratings, that cannot be used. The message names it and the cause."""


def is_name(text: str) -> bool:
    """Whether `text` can name a model. No name can lead out of a folder."""
    return _NAME.fullmatch(text) is not None and not text.endswith(SUFFIX)


def is_reserved(name: str) -> bool:
    """Whether only a model that ships with gauge3d may have this name."""
    return _RESERVED.fullmatch(name) is not None


def user_folder() -> Path | None:
    """The folder of the user's own models, if one is set."""
    folder = os.environ.get("GAUGE3D_MODELS_DIR")
    return Path(folder) if folder else None


def list_models(folder: Path | None = None) -> list[dict[str, Any]]:
    """The shipped models, then those in `folder`, as JSON-ready records."""
    names = _names_in(SHIPPED)
    if folder is not None:
        names += [name for name in _names_in(folder) if not is_reserved(name)]
    return [{"name": name, "shipped": is_reserved(name), "default": name == DEFAULT_MODEL} for name in names]


def find_model(name: str, folder: Path | None = None) -> Path:
    """The file of the model called `name`. A path is never accepted, so `name` may come from a request."""
    home = SHIPPED if is_reserved(name) else folder
    if home is not None and is_name(name) and (path := home / (name + SUFFIX)).is_file():
        return path
    raise ModelError(f"unknown model {name!r}; choose from {', '.join(item['name'] for item in list_models(folder))}")


def _names_in(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*" + SUFFIX) if is_name(path.stem) and path.is_file())
