"""A mesh on a device, with what its sampling and its drawing share."""

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.compute.memory import once
from gauge3d.geometry.base import Box
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.paint import Paint, paint_of


class Surface:
    """If the mesh is `ordered`, nothing that is made from it hangs on how its file numbered it."""

    def __init__(self, device: Device, mesh: Mesh, may_repeat: bool = True) -> None:
        self.device, self.mesh, self._may_repeat = device, mesh, may_repeat
        self.faces = device.upload(mesh.faces)

    @property
    @once
    def paint(self) -> Paint:
        return paint_of(self.device, self.mesh, self._may_repeat)

    @property
    @once
    def bounds(self) -> Box:
        """The box of every vertex that a face uses, strays included."""
        used = np.zeros(len(self.mesh), np.bool_)
        used[self.mesh.faces] = True
        axes = self.mesh.points[used].T.astype(np.float64, order="C")
        return Box(axes.min(axis=1), axes.max(axis=1))
