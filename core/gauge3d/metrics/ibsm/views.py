"""Compare two meshes by their views from all round, as mmetric's `compare --mode ibsm` does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gauge3d.geometry.base import Box
from gauge3d.render.cameras import Camera, cameras_around
from gauge3d.render.raster import compare
from gauge3d.render.scores import color_errors, image_psnr
from gauge3d.render.tiles import model_of
from gauge3d.surface.painted import Surface

HIGHEST_PSNR = 99.99
# mmetric counts depth in radii of the cameras' sphere, of which an image is 2 wide, and takes 3 of them for 255.
_LEVELS_PER_WIDTH = 2 * 255 / 3


class Views(NamedTuple):
    size: int
    cameras: int
    rotation: Sequence[float]
    culling: bool

    def framing(self, *boxes: Box) -> list[Camera]:
        """The cameras that frame all of these boxes."""
        whole = Box(np.min([box.low for box in boxes], axis=0), np.max([box.high for box in boxes], axis=0))
        return cameras_around(whole, self.size, self.cameras, self.rotation)


class ViewErrors(NamedTuple):
    errors: dict[str, float]  # mean squared, on the 8-bit scale: `geo`, and those of `color_errors`
    matched: int  # pixels that both meshes cover; if there are none, every error is the largest possible
    unmatched_percent: float  # pixels that only one covers, for each 100 of those

    def psnr(self, name: str) -> float:
        return min(image_psnr(self.errors[name]), HIGHEST_PSNR)


def view_errors(a: Surface, b: Surface, cameras: Sequence[Camera], culling: bool) -> ViewErrors:
    """The colour errors are 0 unless both meshes have colour."""
    sums = compare(a.device, model_of(a), model_of(b), cameras, culling)
    pixels = max(sums.matched, 1)
    errors = color_errors(sums.products, pixels) | {"geo": sums.depth * _LEVELS_PER_WIDTH**2 / pixels}
    if sums.matched == 0:
        return ViewErrors(dict.fromkeys(errors, 255.0**2), 0, 100.0)
    return ViewErrors(errors, sums.matched, 100 * sums.unmatched / sums.matched)
