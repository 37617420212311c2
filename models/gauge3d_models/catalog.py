"""Which models exist and where their files are. Imports neither torch nor NumPy, so the API process can use it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gauge3d_models.header import read_header

DEFAULT_MODELS = {"gauge": "gauge-v1", "msissm": "msissm-v2"}  # By the metric that each serves.
SUFFIX = ".safetensors"
SHIPPED = Path(__file__).parent / "weights"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
# Covers later releases too, so that an upgrade never changes what a user's name means.
_RESERVED = re.compile(r"(gauge|msissm|msissm-paper)-v\d+", re.IGNORECASE)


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
    return [
        {
            "name": name,
            "metric": metric_served(find_model(name, folder)),
            "shipped": is_reserved(name),
            "default": name in DEFAULT_MODELS.values(),
        }
        for name in names
    ]


def find_model(name: str, folder: Path | None = None) -> Path:
    """The file of the model called `name`. A path is never accepted, so `name` may come from a request."""
    home = SHIPPED if is_reserved(name) else folder
    if home is not None and is_name(name) and (path := home / (name + SUFFIX)).is_file():
        return path
    raise ModelError(f"unknown model {name!r}; choose from {', '.join(item['name'] for item in list_models(folder))}")


def find_models(names: str | Sequence[str] | None, folder: Path | None = None) -> list[Path]:
    """The files of one model or of several, by names that may come from a request."""
    return _one_for_each_metric(find_model(name, folder) for name in _listed(names))


def locate_model(name_or_path: str | Path) -> Path:
    """The file of a shipped model or of one in the user's folder; or else the path that is given."""
    is_named = isinstance(name_or_path, str) and is_name(name_or_path)
    return find_model(str(name_or_path), user_folder()) if is_named else Path(name_or_path)


def locate_models(chosen: str | Path | Sequence[str | Path] | None) -> list[Path]:
    """The files of one model or of several, by name or path."""
    return _one_for_each_metric(map(locate_model, _listed(chosen)))


def _listed(chosen: Any) -> Sequence[Any]:
    return chosen if isinstance(chosen, list | tuple) else [chosen] if chosen else []


def _one_for_each_metric(paths: Iterable[Path]) -> list[Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if found.setdefault(metric := metric_served(path) or str(path), path) != path:
            raise ModelError(f"the models {found[metric].stem} and {path.stem} both serve {metric}; name one")
    return list(found.values())


def metric_served(path: Path) -> str | None:
    """From the file's header alone; None if that is damaged, which loading the model will explain."""
    try:
        return str(read_header(path.read_bytes())["metric"])
    except (OSError, KeyError, TypeError, ValueError):
        return None


def _names_in(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*" + SUFFIX) if is_name(path.stem) and path.is_file())
