"""The error map of a scene of splats: its worst view, beside the reference's and their difference."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gauge3d.metrics.base import WorstView

_LEAST_SIDE, _MOST_SIDE = 400, 1280  # Of a panel's longer side, in pixels.


def difference(view: WorstView) -> NDArray[np.float32]:
    """Each pixel's root mean square error over red, green and blue, in 8-bit levels."""
    return np.asarray(np.sqrt(np.square(view.reference.astype(np.float32) - view.distorted).mean(axis=2)))


def as_panel(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The image at a size that suits a figure."""
    height, width = image.shape[:2]
    factor = np.clip(max(height, width), _LEAST_SIDE, _MOST_SIDE) / max(height, width)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BOX))
