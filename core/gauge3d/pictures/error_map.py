"""Colour the reference by a decode's local errors, and draw it beside both."""

import io
import tempfile
from pathlib import Path

from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from gauge3d.formats.ply import write_ply
from gauge3d.formats.source import Source
from gauge3d.pictures.render import camera_for, render
from gauge3d.pictures.shapes import scale_top
from gauge3d.scoring import Scorer

_DPI = 100
_MARGIN, _TITLE, _LEGEND = 20, 40, 110  # Pixels.


class ErrorMapper:
    """Makes error maps of one kind. `scorer` has `reference` prepared with `options_for(kind, ...)`."""

    def __init__(self, scorer: Scorer, reference: Source, kind: str) -> None:
        self._scorer, self._kind = scorer, kind
        shape = scorer.load(reference, "reference").take()
        self._camera = camera_for(shape.points)
        self._reference = render(shape, self._camera)

    def draw(self, distorted: Source) -> dict[str, bytes]:
        """The map in each of MEDIA_TYPES."""
        errors = self._scorer.local_errors(distorted, self._kind)
        top = scale_top(errors.values)
        scale = ScalarMappable(Normalize(0, top), colormaps["viridis"])
        heat = errors.geometry.painted(scale.to_rgba(errors.values, bytes=True)[:, :3])
        with tempfile.TemporaryDirectory() as folder:
            write_ply(path := Path(folder, "map.ply"), heat)
            ply = path.read_bytes()
        decode = render(self._scorer.load(distorted, "distorted").take(), self._camera)
        panels = {"reference": self._reference, "decode": decode, f"{self._kind} map": render(heat, self._camera)}

        height, width = self._reference.shape[:2]
        size = 3 * (width + _MARGIN) + _MARGIN + _LEGEND, height + _TITLE + _MARGIN
        figure = Figure((size[0] / _DPI, size[1] / _DPI), _DPI)
        for number, (title, image) in enumerate(panels.items()):
            left = _MARGIN + number * (width + _MARGIN)
            figure.figimage(image, left, _MARGIN, origin="upper")
            figure.text((left + width / 2) / size[0], 1 - 0.7 * _TITLE / size[1], title, ha="center", size=13)
        bar = figure.add_axes((1 - _LEGEND / size[0], 0.2, 16 / size[0], 0.6))
        figure.colorbar(scale, bar, extend="max", label=errors.label)
        figure.savefig(png := io.BytesIO(), format="png", dpi=_DPI)
        return {"png": png.getvalue(), "ply": ply}
