"""Gaussian splats, by what they look like: PSNR and SSIM between views of the reference and of the decode."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from gauge3d.compute.kernel import Array
from gauge3d.errors import InputError
from gauge3d.geometry.splats import Splats
from gauge3d.metrics.base import Measurement, OptionValues, Prepared, WorstView
from gauge3d.metrics.subject import Subject
from gauge3d.metrics.views.viewpoints import choose_viewpoints, have_same_cameras
from gauge3d.notes import Note
from gauge3d.render.cameras import Pinhole
from gauge3d.render.scores import color_errors, image_psnr
from gauge3d.render.similarity import compare_images
from gauge3d.render.splats import draw_splats, splat_model

# A camera sees almost nothing if under this share of the reference's pixels is brighter than this level.
_LEAST_LIT, _BLACK = 0.005, 4
_PSNRS = {"rgb_psnr": ("r", "g", "b"), "yuv_psnr": ("y", "cb", "cr")}


class Metric(Prepared):
    def __init__(self, reference: Subject, metrics: Sequence[str], options: OptionValues) -> None:
        self._reference, self._device = _splats(reference), reference.device
        self._viewpoints = choose_viewpoints(self._reference, options["cameras"], options["image_size"])
        self._views: list[tuple[Pinhole, Array]] = []
        model, is_fixed = splat_model(self._device, self._reference), self._viewpoints.source == "fixed"
        for number, camera in enumerate(self._viewpoints.cameras):
            image = draw_splats(self._device, model, camera)
            if _lit_share(image) >= _LEAST_LIT:
                self._views.append((camera, image))
            elif not is_fixed:  # One of the fixed set may well see a flat scene from its edge.
                raise _blindness(
                    f"{_title(number, camera)} sees", "remove it, or check that it is in the scene's frame"
                )
        if not self._views:
            raise _blindness("the fixed cameras see", "give cameras with --cameras (cameras)")

    def score(self, distorted: Subject, metrics: Sequence[str]) -> Measurement:
        views = [values for values, _ in self._compare(distorted)]
        exact = sum(values["rgb_psnr"] == math.inf for values in views)
        # MPEG averages decibels, which lets a view that misses the damage outweigh those that show it. That is kept
        # only where a score can be set beside MPEG's.
        of_errors = self._viewpoints.source == "fixed" or 0 < exact < len(views)
        pool = _psnr_of_mean_error if of_errors else fmean
        scores = {f"views_{key}": pool([values[key] for values in views]) for key in _PSNRS}
        scores["views_ssim"] = fmean(values["ssim"] for values in views)
        sizes = dict.fromkeys(f"{camera.width}x{camera.height}" for camera, _ in self._views)
        details = {
            "camera_source": self._viewpoints.source,
            "cameras": self._viewpoints.digest,
            "image_size": " ".join(sizes),
            "mean_of": "errors" if of_errors else "decibels",
            "by_view": [{"name": own.name} | values for (own, _), values in zip(self._views, views, strict=True)],
        }
        return Measurement(scores, {"views": details}, list(self._notes(_splats(distorted), exact)))

    def worst_view(self, distorted: Subject) -> WorstView:
        number, (values, image) = min(enumerate(self._compare(distorted)), key=lambda view: view[1][0]["rgb_psnr"])
        _, reference = self._views[number]
        label = f"view {number}, {values['rgb_psnr']:.2f} dB"
        return WorstView(self._device.download(reference), self._device.download(image), label)

    def _compare(self, distorted: Subject) -> Iterator[tuple[dict[str, float], Array]]:
        """Each view's scores, and the decode's image."""
        splats = _splats(distorted)
        if (
            self._viewpoints.source == "header"
            and splats.camera_lines
            and not have_same_cameras(self._reference, splats)
        ):
            raise InputError(
                "its header has other cameras than the reference's; say which to use with --cameras (cameras), "
                "which also takes a PLY",
                "different_frames",
            )
        model = splat_model(self._device, splats)
        for camera, reference in self._views:
            image = draw_splats(self._device, model, camera)
            likeness = compare_images(self._device, reference, image)
            errors = color_errors(likeness.products, camera.width * camera.height)
            psnrs = {key: image_psnr(fmean(errors[name] for name in names)) for key, names in _PSNRS.items()}
            yield psnrs | {"ssim": likeness.ssim}, image

    def _notes(self, distorted: Splats, exact: int) -> Iterator[Note]:
        if self._viewpoints.source == "fixed":
            detail = "the reference names no cameras, so it is seen from a fixed set all round it; give the capture's "
            detail += "own with --cameras" + (", which also takes the decode's PLY" if distorted.camera_lines else "")
            yield Note(code="fixed_cameras", detail=detail)
        elif 0 < exact < len(self._views):
            detail = f"{exact} of {len(self._views)} views are exact, so a mean of decibels would be infinite"
            yield Note(code="exact_views", detail=f"{detail}; the PSNRs are those of the views' mean error")


def _splats(subject: Subject) -> Splats:
    assert isinstance(subject.geometry, Splats)
    return subject.geometry


def _lit_share(image: Array) -> float:
    lit = (image[:, :, 0] > _BLACK) | (image[:, :, 1] > _BLACK) | (image[:, :, 2] > _BLACK)
    return int(lit.sum()) / int(np.prod(lit.shape))


def _psnr_of_mean_error(psnrs: Sequence[float]) -> float:
    return image_psnr(fmean(255**2 / 10 ** (psnr / 10) for psnr in psnrs))


def _title(number: int, camera: Pinhole) -> str:
    return f"view {number}" + (f" ({camera.name})" if camera.name else "")


def _blindness(subject: str, remedy: str) -> InputError:
    return InputError(
        f"{subject} almost nothing of it: over {1 - _LEAST_LIT:.1%} of the image is black, and black against black "
        f"would score perfectly; {remedy}",
        "empty_view",
    )
