"""Where on a mesh people look: three methods, and their merge. Meshes are measured in their diagonals."""

from collections.abc import Sequence

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.spatial.ties import nearest_points
from gauge3d.surface.saliency.basis import Floats, make_basis, unit_range
from gauge3d.surface.saliency.ms import mesh_saliency
from gauge3d.surface.saliency.mslce import curvature_entropy
from gauge3d.surface.saliency.mssp import spectral_saliency
from gauge3d.surface.simplify import simplify
from gauge3d.surface.topology import Surface, connect
from gauge3d.surface.weld import Welded

_METHODS = {"ms": mesh_saliency, "mssp": spectral_saliency, "mslce": curvature_entropy}
# The windows cover a fixed share of the surface, so their cost grows as the square of the mesh. Larger ones are
# simplified to this, about the size of the paper's.
MOST_FACES = 100_000


def saliency(device: Device, mesh: Welded, surface: Surface, methods: Sequence[str]) -> Floats:
    """From 0 to 1 for each vertex: the greatest of the standardised maps. All 1 if no vertex stands out."""
    simple = simplify(device, mesh, MOST_FACES) if len(mesh.faces) > MOST_FACES else mesh
    basis = make_basis(device, simple, surface if simple is mesh else connect(device, simple))
    maps = [unit_range(_METHODS[method](device, basis)) for method in methods]
    standardised = [(values - values.mean()) / values.std() for values in maps if values.any()]
    merged = unit_range(np.max(standardised, axis=0)) if standardised else np.zeros(len(simple.points))
    if not merged.any():
        return np.ones(len(mesh.points))
    return merged if simple is mesh else merged[nearest_points(device, mesh.points, basis.points)]
