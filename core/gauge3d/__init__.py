"""Quality scores for compressed point clouds, meshes and Gaussian splats.

Names load on first use, so that the command and the API process start without NumPy, Numba or torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gauge3d.errors import DeviceError, Gauge3dError, InputError
from gauge3d.options import Options
from gauge3d.result import Result, Results
from gauge3d.version import __version__

if TYPE_CHECKING:
    from gauge3d.client import Client
    from gauge3d.formats import read
    from gauge3d.formats.source import Textured
    from gauge3d.geometry.base import Geometry
    from gauge3d.geometry.cloud import PointCloud
    from gauge3d.geometry.mesh import Mesh
    from gauge3d.geometry.splats import Splats
    from gauge3d.scoring import Scorer, score

__all__ = [
    "Client",
    "DeviceError",
    "Gauge3dError",
    "Geometry",
    "InputError",
    "Mesh",
    "Options",
    "PointCloud",
    "Result",
    "Results",
    "Scorer",
    "Splats",
    "Textured",
    "__version__",
    "read",
    "score",
]

_HOMES = {
    "Client": "client",
    "Geometry": "geometry.base",
    "Mesh": "geometry.mesh",
    "PointCloud": "geometry.cloud",
    "read": "formats",
    "Scorer": "scoring",
    "score": "scoring",
    "Splats": "geometry.splats",
    "Textured": "formats.source",
}


def __dir__() -> list[str]:
    return [*__all__, "losses"]


def __getattr__(name: str) -> Any:
    if name == "losses":  # It needs torch, so `from gauge3d import *` leaves it out.
        try:
            return import_module("gauge3d.losses")
        except ImportError as error:  # Tools that look at every name in `dir` pass over this kind of error only.
            raise AttributeError(str(error)) from error
    if name not in _HOMES:
        raise AttributeError(f"module 'gauge3d' has no attribute {name!r}")
    return getattr(import_module(f"gauge3d.{_HOMES[name]}"), name)
