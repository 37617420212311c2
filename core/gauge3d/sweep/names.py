"""The files that users' labels and names stand for."""

import hashlib
import re
from pathlib import Path

from gauge3d_models.catalog import is_name


def file_name(label: str) -> str:
    """The label if it is safe on every system. Otherwise it is made so, with a digest that keeps it apart."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", label):
        return label
    digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub('[^A-Za-z0-9_-]+', '_', label)[:40].strip('_-')}+{digest}"


def model_in(folder: Path, model: str) -> str:
    """A model as a manifest or a recipe in this folder gives it: by its name, or by a path from there."""
    return model if is_name(model) else str(folder / model)
