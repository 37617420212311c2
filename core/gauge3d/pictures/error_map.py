"""Colour the reference by a decode's local errors, and draw it beside both. For splats, draw the worst view."""

import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from gauge3d.formats.ply import write_ply
from gauge3d.formats.source import Source
from gauge3d.metrics.base import WorstView
from gauge3d.pictures.render import camera_for, render
from gauge3d.pictures.shapes import scale_top
from gauge3d.scoring import Scorer

_DPI = 100
_MARGIN, _TITLE, _LEGEND = 20, 40, 110  # Pixels.
_VIEW_SIDES = 400, 1280  # The least and the most pixels along the longer side of a view of splats.


class ErrorMapper:
    """Makes error maps of one kind. `scorer` has `reference` prepared with `options_for(kind, ...)`."""

    def __init__(self, scorer: Scorer, reference: Source, kind: str) -> None:
        self._scorer, self._kind = scorer, kind
        if kind != "views":
            shape = scorer.load(reference, "reference").take()
            self._camera = camera_for(shape.points)
            self._reference = render(shape, self._camera)

    def draw(self, distorted: Source) -> dict[str, bytes]:
        """The map in each of its kind's formats."""
        if self._kind == "views":
            return {"png": _worst_view(self._scorer.worst_view(distorted))}
        errors = self._scorer.local_errors(distorted, self._kind)
        scale = _scale(errors.values)
        heat = errors.geometry.painted(scale.to_rgba(errors.values, bytes=True)[:, :3])
        with tempfile.TemporaryDirectory() as folder:
            write_ply(path := Path(folder, "map.ply"), heat)
            ply = path.read_bytes()
        decode = render(self._scorer.load(distorted, "distorted").take(), self._camera)
        panels = {"reference": self._reference, "decode": decode, f"{self._kind} map": render(heat, self._camera)}
        return {"png": _figure(panels, scale, errors.label), "ply": ply}


def _scale(values: NDArray[Any]) -> ScalarMappable:
    return ScalarMappable(Normalize(0, scale_top(values)), colormaps["viridis"])


def _worst_view(view: WorstView) -> bytes:
    errors = np.sqrt(np.square(view.reference.astype(np.float32) - view.distorted).mean(axis=2))
    scale = _scale(errors)
    images = view.reference, view.distorted, scale.to_rgba(errors, bytes=True)[:, :, :3]
    factor = np.clip(max(errors.shape), *_VIEW_SIDES) / max(errors.shape)
    size = max(round(errors.shape[1] * factor), 1), max(round(errors.shape[0] * factor), 1)
    panels = (np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BOX)) for image in images)
    titles = "reference", f"decode: {view.label}", "difference"
    return _figure(dict(zip(titles, panels, strict=True)), scale, "RMS error of R, G and B, of 255")


def _figure(panels: dict[str, NDArray[np.uint8]], scale: ScalarMappable, label: str) -> bytes:
    """A PNG of three images of one size, with their titles and the colour scale."""
    height, width = panels["reference"].shape[:2]
    size = 3 * (width + _MARGIN) + _MARGIN + _LEGEND, height + _TITLE + _MARGIN
    figure = Figure((size[0] / _DPI, size[1] / _DPI), _DPI)
    for number, (title, image) in enumerate(panels.items()):
        left = _MARGIN + number * (width + _MARGIN)
        figure.figimage(image, left, _MARGIN, origin="upper")
        figure.text((left + width / 2) / size[0], 1 - 0.7 * _TITLE / size[1], title, ha="center", size=13)
    bar = figure.add_axes((1 - _LEGEND / size[0], 0.2, 16 / size[0], 0.6))
    figure.colorbar(scale, bar, extend="max", label=label)
    figure.savefig(png := io.BytesIO(), format="png", dpi=_DPI)
    return png.getvalue()
