"""Read point clouds from files."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gauge3d.cloud import PointCloud
from gauge3d.errors import InputError, blame
from gauge3d.formats.ply import parse_ply


def read(path: str | os.PathLike[str]) -> PointCloud:
    """Read a file. Anything wrong with it raises an `InputError` that names the file and the cause."""
    with blame(Path(path).name):
        return parse(read_bytes(Path(path)))


def read_bytes(path: Path) -> NDArray[np.uint8]:
    try:
        if path.is_fifo():
            return np.frombuffer(path.read_bytes(), np.uint8)
        return np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", "unreadable_file") from None


def parse(content: NDArray[np.uint8]) -> PointCloud:
    if len(content) == 0:
        raise InputError("the file is empty", "empty_file")
    return parse_ply(content)
