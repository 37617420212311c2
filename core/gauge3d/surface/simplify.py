"""Quadric decimation."""

import threading

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.weld import Welded, weld

# The library keeps its mesh in global variables.
_LOCK = threading.Lock()


def simplify(device: Device, mesh: Welded, faces: int) -> Welded:
    """A mesh of about so many faces, from one that is measured in its diagonals."""
    import fast_simplification

    with _LOCK:
        arrays = fast_simplification.simplify(*map(device.download, mesh[:2]), target_count=faces)
    return weld(device, Mesh(np.asarray(arrays[0], np.float64), arrays[1]))
