"""The files that training and evaluation write."""

import os
from pathlib import Path

from gauge3d.errors import InputError


def check_output(path: Path, force: bool) -> None:
    """Refuse before the work starts, not after it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: {folder} is not a folder that may be written to")


def write_output(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a server never loads half a model."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
