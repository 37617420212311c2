"""The splat renderer, with the rules and constants of MPEG's program for Gaussian splats.

Splats are projected, sorted by depth, listed by tile and blended nearest first. Each pixel's colour is worked out from
that pixel and the splats alone, so it is the same for any number of threads and on any device.
"""

from itertools import pairwise

import numpy as np

from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array
from gauge3d.render.cameras import Pinhole
from gauge3d.render.splats.blending import Canvas
from gauge3d.render.splats.listing import list_by_tile
from gauge3d.render.splats.projection import SplatModel, project, splat_model

__all__ = ["SplatModel", "draw_splats", "splat_model"]

# Splats are blended in layers of about so many entries. That bounds the memory, however large the splats are, and a
# layer is not listed for the tiles that nearer ones have covered.
_MOST_LISTED = 1 << 22


def draw_splats(device: Device, model: SplatModel, camera: Pinhole) -> Array:
    """(height, width, 3) uint8 on the device, top row first, on black."""
    footprints, order, tiles_reached = project(device, model, camera)
    ends, cuts = tiles_reached.cumsum(0), []
    if len(order) and (total := int(ends[-1])) > _MOST_LISTED:
        cuts = np.searchsorted(device.download(ends), range(_MOST_LISTED, total, _MOST_LISTED)).tolist()
    canvas = Canvas(device, camera.width, camera.height, layered=bool(cuts))
    for first, last in pairwise([0, *cuts, len(order)]):
        open_tiles = canvas.open_tiles()
        if first and not open_tiles.any():
            break
        if first < last:
            canvas.blend(footprints, *list_by_tile(device, footprints, order[first:last], canvas.screen, open_tiles))
    return canvas.image
