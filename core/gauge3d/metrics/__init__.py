"""The registry: every metric, with every fact about its scores and options. Listing them imports no numerical code."""

from collections.abc import Iterable
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gauge3d.metrics.facts import MetricInfo, Option, Score

if TYPE_CHECKING:
    from gauge3d.metrics.base import Prepared

_MODEL = Option("model", str, "a model for gauge or for msissm, whichever it serves (repeatable)", repeatable=True)
_SOLVER = Option("solver", str, "how MS-ISSM solves its patches", "fused", ("fused", "qr"))
_PEAK = Option(
    "peak",
    float,
    "peak of the geometry PSNRs (default: the longest side of --box; 2^bits - 1 if voxelised; else the diagonal)",
    limits=(1e-100, 1e100),
)
_REFLECTANCE_PEAK = Option(
    "reflectance_peak",
    float,
    "peak of the reflectance PSNR; MPEG's sheets use 65535 (default: 1 or 2^bits - 1, as the reference's values run)",
    limits=(1e-100, 1e100),
)
_NORMALS = Option("normals", Path, "a cloud with the reference's positions and its normals, for d2")
_SALIENCY = Option(
    "saliency", list, "a saliency method for tpdmvs (default: ms and mslce)", choices=("ms", "mssp", "mslce")
)
_IBSM_OPTIONS = (
    Option("ibsm_size", int, "the width and height of IBSM's views, in pixels", 2048, limits=(16, 16384)),
    Option("ibsm_cameras", int, "the number of IBSM's views", 16, limits=(2, 256)),
    Option("ibsm_rotation", str, "turn IBSM's cameras: an axis's inclination and azimuth, and the angle", "0 0 0"),
    Option("ibsm_culling", bool, "whether IBSM's views leave out the faces that are turned away", True),
)
_VIEW_OPTIONS = (
    Option("cameras", Path, "the cameras for splats: MPEG's viewpoint file, COLMAP's model or transforms.json"),
    Option("image_size", str, "the size of the views of splats, such as 1920x1080 (default: that of each camera)"),
)

_GAUGE_FEATURES = (
    *("y_mean", "u_mean", "v_mean", "y_var", "u_var", "v_var"),
    *("colour_var_sum", "colour_omnivariance", "colour_entropy"),
    *("error", "error_3", "own_offset_3", "match_offset", "match_offset_3", "centroid_shift", "centroid_shift_3"),
    *("spread_1", "spread_2", "spread_3", "anisotropy", "planarity", "linearity", "surface_variation", "sphericity"),
)
_MSISSM_AXES = ("luma", "chroma", "curvature"), ("high", "medium", "low"), ("a", "b", "c", "d", "omega")


def _psnr(key: str, error: str, rate: Literal["geometry", "attributes"], main: bool = True) -> Score:
    return Score(key, f"PSNR of {error}", unit="dB", format=".2f", rate=rate, main=main)


def _geometry_scores(metric: str, distance: str) -> tuple[Score, ...]:
    return (
        Score(f"{metric}_mse", f"Mean squared {distance}", "lower", "squared units", ".4g", "geometry", main=False),
        _psnr(f"{metric}_psnr", f"the mean squared {distance}", "geometry"),
        _psnr(f"{metric}_hausdorff_psnr", f"the largest {distance}", "geometry", main=False),
    )


def _chamfer(key: str, definition: str, unit: str, main: bool) -> Score:
    return Score(key, f"Chamfer distance: the {definition}", "lower", unit, ".4g", "geometry", main)


METRICS = {
    "gauge": MetricInfo(
        module="gauge",
        version=1,
        scores=(Score("gauge", "Predicted opinion of viewers, from 0 (ruined) to 1 (identical)"),),
        uses=("colors",),
        default=("cloud",),
        options=(_MODEL,),
        conditions={"model": "model_sha256"},
        features=_GAUGE_FEATURES,
        error_maps=("gauge",),
    ),
    "msissm": MetricInfo(
        module="msissm",
        version=1,
        scores=(Score("msissm", "Predicted opinion of viewers, 0 to 1, from local implicit functions"),),
        needs=("colors",),
        default=("cloud",),
        options=(_MODEL, _SOLVER),
        conditions={"model": "model_sha256"},
        features=tuple(map("_".join, product(*_MSISSM_AXES))),
        error_maps=("msissm",),
    ),
    "tpdm": MetricInfo(
        module="tpdm",
        version=2,
        scores=(Score("tpdm", "Change of the surface's curvature, pooled by area", "lower"),),
        needs=("faces",),
        error_maps=("tpdm",),
    ),
    "tpdmvs": MetricInfo(
        module="tpdm",
        version=3,
        scores=(Score("tpdmvs", "Change of the surface's curvature, pooled by visual saliency", "lower"),),
        needs=("faces",),
        default=("mesh",),
        options=(_SALIENCY,),
        error_maps=("tpdm",),
        other_maps=("saliency",),
    ),
    "d1": MetricInfo(
        module="mpeg",
        version=1,
        scores=_geometry_scores("d1", "distance from point to point"),
        default=("cloud", "mesh"),
        counts_strays=True,
        options=(_PEAK,),
        error_maps=("d1",),
    ),
    "d2": MetricInfo(
        module="mpeg",
        version=1,
        scores=_geometry_scores("d2", "distance from point to plane"),
        default=("cloud", "mesh"),
        counts_strays=True,
        options=(_PEAK, _NORMALS),
        conditions={"peak": "peak", "normals": "normals", "normals file": "normals_file.sha256"},
    ),
    "color": MetricInfo(
        module="mpeg",
        version=1,
        scores=(
            _psnr("y_psnr", "luma", "attributes"),
            _psnr("cb_psnr", "blue chroma", "attributes"),
            _psnr("cr_psnr", "red chroma", "attributes"),
            _psnr("yuv_psnr", "colour: (6 Y + Cb + Cr) / 8", "attributes"),
        ),
        needs=("colors",),
        default=("cloud",),
        default_if_able=("mesh",),
        counts_strays=True,
        error_maps=("color",),
    ),
    "ibsm": MetricInfo(
        module="ibsm",
        version=1,
        scores=(
            _psnr("ibsm_geo_psnr", "depth in rendered views", "geometry"),
            _psnr("ibsm_y_psnr", "luma in rendered views", "attributes"),
            _psnr("ibsm_cb_psnr", "blue chroma in rendered views", "attributes", main=False),
            _psnr("ibsm_cr_psnr", "red chroma in rendered views", "attributes", main=False),
            _psnr("ibsm_yuv_psnr", "colour in rendered views, with errors weighted 6:1:1", "attributes", main=False),
            _psnr("ibsm_rgb_psnr", "red, green and blue in rendered views", "attributes", main=False),
        ),
        needs=("faces",),
        uses=("colors",),
        default_if_able=("mesh",),
        options=_IBSM_OPTIONS,
    ),
    "reflectance": MetricInfo(
        module="mpeg",
        version=1,
        scores=(_psnr("reflectance_psnr", "reflectance", "attributes"),),
        needs=("reflectance",),
        default_if_able=("cloud",),
        counts_strays=True,
        options=(_REFLECTANCE_PEAK,),
        conditions={"peak": "peak"},
    ),
    "chamfer": MetricInfo(
        module="chamfer",
        version=1,
        scores=(
            _chamfer("chamfer", "sum of the two mean squared distances", "squared units", main=True),
            _chamfer("chamfer_unsquared_mean", "mean of the two mean distances", "units", main=False),
            _chamfer("chamfer_unsquared_max", "larger of the two mean distances", "units", main=False),
        ),
    ),
    "pcqm": MetricInfo(
        module="pcqm",
        version=1,
        scores=(Score("pcqm", "Change of local curvature and lightness", "lower", format=".6f"),),
        needs=("colors",),
    ),
    "views": MetricInfo(
        module="views",
        version=1,
        scores=(
            Score("views_rgb_psnr", "PSNR of red, green and blue in views of splats", unit="dB", format=".2f"),
            Score("views_yuv_psnr", "PSNR of Y, Cb and Cr in views of splats", unit="dB", format=".2f"),
            Score("views_ssim", "SSIM of Y, Cb and Cr in views of splats", format=".5f"),
        ),
        needs=("splats",),
        default=("splats",),
        counts_strays=True,
        options=_VIEW_OPTIONS,
        error_maps=("views",),
    ),
}

SCORES = {score.key: score for info in METRICS.values() for score in info.scores}
METRIC_OF = {score.key: metric for metric, info in METRICS.items() for score in info.scores}
METRIC_OPTIONS = {option.name: option for info in METRICS.values() for option in info.options}
# Each kind of error map, and the first metric that makes it.
ERROR_MAPS = {
    kind: next(metric for metric in METRICS if kind in METRICS[metric].error_maps)
    for info in METRICS.values()
    for kind in info.error_maps
}
# Every kind of map that can be drawn: those, and the ones that show something other than damage.
MAPS = ERROR_MAPS | {kind: metric for metric, info in METRICS.items() for kind in info.other_maps}


def by_module(metrics: Iterable[str]) -> dict[str, list[str]]:
    modules: dict[str, list[str]] = {}
    for metric in metrics:
        modules.setdefault(METRICS[metric].module, []).append(metric)
    return modules


def options_of(module: str) -> dict[str, Option]:
    """The options of all the module's metrics."""
    return {option.name: option for metric in by_module(METRICS)[module] for option in METRICS[metric].options}


def load_module(module: str) -> "type[Prepared]":
    prepared: type[Prepared] = import_module(f"gauge3d.metrics.{module}").Metric
    return prepared
