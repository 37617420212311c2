"""Which cameras a scene is seen from."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gauge3d.errors import InputError, blame
from gauge3d.formats.file import read_bytes
from gauge3d.formats.limits import MAX_PIXELS
from gauge3d.formats.reading import IMAGE_SIDES
from gauge3d.formats.source import NamedFile
from gauge3d.geometry.splats import Splats
from gauge3d.render.camera_files import header_cameras, parse_cameras
from gauge3d.render.cameras import Pinhole, pinholes_around

_FIXED_SIZE = 1024, 1024
# The fixed set: each ring's name, the share of the splats that it frames, and its number of views. The wide ones leave
# out floaters. The close ones are for a scene whose subject lies within a distant background, which hides it.
_RINGS = ("wide", 0.95, 10), ("close", 0.3, 6)
_MARGIN = 1.1
_FAINT = -4  # Splats whose logit of opacity is lower have no part in the framing.


class Viewpoints(NamedTuple):
    source: str  # `file`, `header` or `fixed`
    cameras: list[Pinhole]  # at the size at which they are drawn
    digest: str | None  # of the cameras as they were given; the fixed set follows from the reference


def choose_viewpoints(reference: Splats, file: Any, image_size: str | None) -> Viewpoints:
    """`file` and `image_size` are the options `cameras` and `image_size`."""
    size = None if image_size is None else (int(image_size.split("x")[0]), int(image_size.split("x")[1]))
    if file is not None:
        file = file if isinstance(file, NamedFile) else NamedFile(Path(file), Path(file).name)
        with blame(f"the cameras in {file.name}"):
            source, given = "file", parse_cameras(read_bytes(file.path))
    elif reference.camera_lines:
        source, given = "header", header_cameras(reference.camera_lines)
    else:
        return _within_limits(Viewpoints("fixed", _fixed_set(reference, size or _FIXED_SIZE), None))
    digest = hashlib.sha256((_table(given).round(9) + 0.0).astype("<f4").tobytes()).hexdigest()
    return _within_limits(Viewpoints(source, [own.resized(*size or (own.width, own.height)) for own in given], digest))


def have_same_cameras(reference: Splats, distorted: Splats) -> bool:
    """Whether two headers agree, but for the digits that a program may lose in copying them."""
    if reference.camera_lines == distorted.camera_lines:
        return True
    ours, theirs = (_table(header_cameras(own.camera_lines)) for own in (reference, distorted))
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def _table(cameras: Sequence[Pinhole]) -> Any:
    return np.array([camera.numbers() for camera in cameras])


def _within_limits(viewpoints: Viewpoints) -> Viewpoints:
    least, most = IMAGE_SIDES
    sizes = np.array([(camera.width, camera.height) for camera in viewpoints.cameras], np.float64)
    if sizes.min() < least or sizes.max() > most:
        cause = f"a view's sides must be from {least} to {most:,} pixels"
    elif (pixels := int(sizes.prod(axis=1).sum())) > MAX_PIXELS:
        cause = f"the {len(sizes):,} views have {pixels:,} pixels, where the limit is {MAX_PIXELS:,}"
    else:
        return viewpoints
    raise InputError(f"{cause}; give another size with --image-size (image_size)", "invalid_option")


def _fixed_set(splats: Splats, size: tuple[int, int]) -> list[Pinhole]:
    solid = splats.opacities > _FAINT
    rows = solid if solid.any() else slice(None)
    points, cameras = splats.points[rows].astype(np.float64), []
    lengths = np.exp(np.clip(splats.scales[rows].max(axis=1), -39, 39), dtype=np.float64)
    for ring, share, count in _RINGS:
        centre = np.quantile(points, [(1 - share) / 2, (1 + share) / 2], axis=0).mean(axis=0)
        distances = np.linalg.norm(points - centre, axis=1)
        reach = np.quantile(distances, share)
        radius = _MARGIN * reach + 2 * np.median(lengths[distances <= reach])
        around = pinholes_around(centre, float(radius), count, size)
        cameras += [replace(camera, name=f"{ring} {number}") for number, camera in enumerate(around, 1)]
    return cameras
