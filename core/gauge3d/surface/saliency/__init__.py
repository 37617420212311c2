"""Where on a mesh people look: three methods, and their merge. Meshes are measured in their diagonals."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.surface.saliency.basis import Floats, make_basis, unit_range
from gauge3d.surface.saliency.ms import mesh_saliency
from gauge3d.surface.saliency.mslce import curvature_entropy
from gauge3d.surface.saliency.mssp import spectral_saliency
from gauge3d.surface.topology import Surface
from gauge3d.surface.weld import Welded

_METHODS = {"ms": mesh_saliency, "mssp": spectral_saliency, "mslce": curvature_entropy}


def saliency(device: Device, mesh: Welded, surface: Surface, methods: Sequence[str]) -> Floats:
    """From 0 to 1 for each vertex: the greatest of the standardised maps. All 1 if no vertex stands out."""
    basis = make_basis(device, mesh, surface)
    maps = [unit_range(_METHODS[method](device, basis)) for method in methods]
    standardised = [(values - values.mean()) / values.std() for values in maps if values.any()]
    merged = unit_range(np.max(standardised, axis=0)) if standardised else np.zeros(len(basis.points))
    if not merged.any():
        return np.ones(len(mesh.points))
    return merged[basis.owners]
