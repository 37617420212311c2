"""MPEG's image-based metric for meshes: errors of depth and colour in views from all round."""

from collections.abc import Iterator, Sequence

import numpy as np

from gauge3d.geometry.base import Box
from gauge3d.metrics.base import Measurement, OptionValues, Prepared
from gauge3d.metrics.ibsm.views import ViewErrors, Views, view_errors
from gauge3d.metrics.subject import Subject
from gauge3d.notes import Note

# The cameras frame both meshes, but the decode only this share of a side beyond the reference. Else one spike would
# shrink the object in every view, and its errors with it.
_REACH = 1 / 16
# Outlines alone leave a few percent unmatched, even at the lowest rates.
_MANY_UNMATCHED = 5


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        rotation = [float(word) for word in options["ibsm_rotation"].split()]
        self._views = Views(options["ibsm_size"], options["ibsm_cameras"], rotation, options["ibsm_culling"])
        self._surface, self._box = reference.surface, reference.box
        self._colors = ("y", "cb", "cr", "yuv", "rgb") if len(self._surface.paint.corners) else ()

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        (low, high), surface = self._box, distorted.surface
        reach = _REACH * (high - low).max()
        framed = Box(*(np.clip(corner, low - reach, high + reach) for corner in surface.bounds))
        found = view_errors(self._surface, surface, self._views.framing(self._box, framed), self._views.culling)
        ratio = 100 * surface.bounds.diagonal / self._surface.bounds.diagonal
        return Measurement(
            {f"ibsm_{name}_psnr": found.psnr(name) for name in ("geo", *self._colors)},
            {"ibsm": {"unmatched_percent": found.unmatched_percent, "box_ratio_percent": ratio}},
            list(_notes(found, cut=ratio > 100 and not np.array_equal(framed, surface.bounds))),
        )


def _notes(found: ViewErrors, cut: bool) -> Iterator[Note]:
    if found.matched == 0:
        yield Note(code="unmatched_pixels", detail="no pixel of IBSM's views shows both meshes, so its PSNRs are 0")
    elif found.unmatched_percent > _MANY_UNMATCHED:
        yield Note(
            code="unmatched_pixels",
            detail=f"for every 100 pixels that show both meshes, {found.unmatched_percent:.0f} show only one; "
            "IBSM's PSNRs leave those out, so they overlook the holes or the changed outline",
        )
    if cut:
        detail = "the decode reaches far beyond the reference; IBSM's cameras frame only what is near the reference"
        yield Note(code="beyond_the_views", detail=detail)
