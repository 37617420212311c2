"""The `compare` step, in the modes that give scores."""

import math
import time
from collections.abc import Iterator

import numpy as np

from gauge3d import InputError
from gauge3d.compute.math.decibels import psnr
from gauge3d.errors import blame
from gauge3d.geometry.cloud import PointCloud
from gauge3d.metrics import pcqm
from gauge3d.metrics.ibsm.views import Views, view_errors
from gauge3d.metrics.mpeg.comparison import Comparer
from gauge3d.metrics.mpeg.conditions import MESH_CONDITIONS, ColorSpace, Duplicates, TiedColor
from gauge3d.metrics.mpeg.direction import COLOR, D1, D2, KINDS, Errors
from gauge3d.metrics.selfcheck import check_device
from gauge3d.metrics.subject import Subject
from gauge3d.render.raster import draw
from gauge3d.render.tiles import model_of
from gauge3d.surface.painted import Surface
from gauge3d_cli.mm.base import Work, as_columns, as_settings
from gauge3d_cli.mm.flags import Step, refuse, warn
from gauge3d_cli.mm.frame import Frame, Model
from gauge3d_cli.mm.writing import append_row, write_view
from gauge3d_cli.pc_error_report import error_lines, size_lines

# What mmetric calls each of IBSM's errors.
_LABELS = {"r": "R", "g": "G", "b": "B", "rgb": "RGB", "y": "Y", "cb": "U", "cr": "V", "yuv": "YUV", "geo": "GEO"}
_RED = 255, 0, 0


def _clouds(step: Step, frame: Frame) -> list[Model]:
    models = [frame.model(name) for name in (step.inputModelA, step.inputModelB)]
    for model in models:
        if model.geometry.kind != "cloud":
            refuse(
                f"compare: --mode {step.mode} on the mesh {model.file} is not supported; `sample --mode grid` it first"
            )
    return models


class Pcc(Work):
    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._peak = float(np.float32(step.resolution))  # If it is 0, the first frame sets it for all.

    def run(self, frame: Frame) -> Iterator[str]:
        step, models = self.step, _clouds(self.step, frame)
        check_device(frame.device, "mpeg")
        a, b = (Subject(model.geometry, frame.device) for model in models)
        settings = self.values("singlePass", "hausdorff", "color") | {"resolution": self._peak}
        settings |= self.values("neighborsProc", "dropDuplicates") | {"averageNormals": True}
        yield "Compare models using MPEG PCC distortion metric"
        yield from as_settings(settings)

        self._peak = peak = self._peak or float(np.float32(math.dist(a.cloud.low, a.cloud.high)))
        if peak == 0:
            raise InputError(f"{models[0].file}: all its points are in one place; give --resolution")
        planes, colors = a.cloud.has("normals"), step.color and a.cloud.has("colors") and b.cloud.has("colors")
        own_normals = planes and step.normalCalcModificationEnable and b.cloud.has("normals")
        rules = MESH_CONDITIONS._replace(
            duplicates=Duplicates(step.dropDuplicates), tied_color=TiedColor(step.neighborsProc)
        )
        with blame(models[0].file):
            comparer = Comparer(a, rules, colors, False)
            if planes:
                comparer.use_normals(a, a)
        with blame(models[1].file):
            merged = comparer.merge(b, colors, False)
        both = comparer.compare(merged, b if own_normals else None)
        for cloud in comparer.reference, merged:
            if cloud.duplicates and step.dropDuplicates:
                fate = "averaged" if rules.duplicates == Duplicates.AVERAGE else "dropped"
                yield f"WARNING: {cloud.duplicates} points with same coordinates found and {fate} in"
        yield f"Imported intrinsic resoluiton: {peak:.9g}"
        yield from size_lines(peak, comparer.reference, merged)
        if planes:
            yield f"Calculate D2 with normal {'of cloudB' if own_normals else 'calculated from cloudA'}."
        yield "Normals prepared.\n"
        space = ColorSpace.BT709 if colors else None
        yield from error_lines(both, peak, planes, space, step.hausdorff, step.singlePass)

        means, largest = self._psnrs(both.forward if step.singlePass else both.symmetric, planes, colors)
        self.record({"mseF, PSNR(p2point) ": means[D1], "mseF, PSNR(p2plane) ": means[D2]})
        self.record({f"c[{i}],PSNRF          ": means[COLOR + i] for i in range(3)})
        row = self.inputs() | as_columns(settings | {"color": colors}) | {"frame": frame.number, "resolution": peak}
        row |= {"c2c_psnr": means[D1], "haus_c2c_psnr": largest[D1], "c2p_psnr": means[D2], "hausc2p_psnr": largest[D2]}
        row |= {f"color_psnr[{i}]": means[COLOR + i] for i in range(3)}
        append_row(step.outputCsv, row | {f"haus_rgb_psnr[{i}]": largest[COLOR + i] for i in range(3)})

    def _psnrs(self, errors: Errors, planes: bool, colors: bool) -> tuple[list[float], list[float]]:
        """Of the mean and of the largest errors. As in mmetric, what is not measured is 0."""
        means, largest = [0.0] * KINDS, [0.0] * KINDS
        for values, psnrs, top in (errors.mean, means, 1), (errors.largest, largest, 255):
            for kind in (D1, D2) if planes else (D1,):
                psnrs[kind] = psnr(values[kind], self._peak, 3)
            for kind in range(COLOR, COLOR + 3 * colors):
                psnrs[kind] = psnr(values[kind], top)
        return means, largest


class Pcqm(Work):
    def run(self, frame: Frame) -> Iterator[str]:
        step, models = self.step, _clouds(self.step, frame)
        check_device(frame.device, "pcqm")
        settings = self.values("radiusCurvature", "thresholdKnnSearch", "radiusFactor")
        yield "Compare models using PCQM distortion metric"
        yield from as_settings(settings)
        a, b = (Subject(self._as_seen(model, frame), frame.device) for model in models)
        with blame(models[0].file):
            metric = pcqm.Metric(a, ["pcqm"], {}, step.radiusCurvature, step.radiusFactor)
        with blame(models[1].file):
            score = metric.score(b, ["pcqm"]).scores["pcqm"]
        in_db = -20 * math.log10(score) if score > 0 else math.inf
        yield f"PCQM value is : {score:.9g}"
        yield f"PCQM-PSNR={in_db:.9g}"
        self.record({"PCQM ": score, "PCQM-PSNR ": in_db})
        scores = {"frame": frame.number, "pcqm": score, "pcqm_psnr": in_db}
        append_row(step.outputCsv, self.inputs() | as_columns(settings) | scores)

    def _as_seen(self, model: Model, frame: Frame) -> PointCloud:
        """mmetric rounds the colours of samples down, and makes points without any white."""
        points, colors = model.geometry.points, model.geometry.colors
        if colors is None:
            return PointCloud(points, np.full(points.shape, 255, np.uint8))
        return PointCloud(
            points, colors if model.floored_colors is None else frame.device.download(model.floored_colors)
        )


class Ibsm(Work):
    def run(self, frame: Frame) -> Iterator[str]:
        step, start = self.step, time.perf_counter()
        check_device(frame.device, "ibsm")
        settings = self.values("ibsmRenderer", "ibsmCameraCount", "ibsmCameraRotation", "ibsmResolution")
        settings |= self.values("ibsmDisableCulling", "ibsmOutputPrefix")
        yield "Compare models using IBSM distortion metric"
        yield from as_settings(settings)

        models = [frame.model(name) for name in (step.inputModelA, step.inputModelB)]
        models = models if step.ibsmDisableReordering else [model.ordered() for model in models]
        a, b = self._surfaces(frame, models)
        boxes, names = (models[0].box(a), models[1].box(b)), f"{models[0].file} and {models[1].file}"
        if boxes[0].diagonal == 0:
            raise InputError(f"{models[0].file}: the mesh has no face with any area", "no_surface")
        rotation = [float(word) for word in step.ibsmCameraRotation.split()]
        views = Views(step.ibsmResolution, step.ibsmCameraCount, rotation, not step.ibsmDisableCulling)
        cameras = views.framing(*boxes)
        with blame(names):
            found = view_errors(a, b, cameras, views.culling)
            if found.matched == 0:
                raise InputError("no pixel of any view shows both, so there is nothing to compare", "different_frames")
        for number, camera in enumerate(cameras if step.ibsmOutputPrefix else ()):
            for role, surface in ("ref", a), ("dis", b):
                view = draw(frame.device, model_of(surface), camera, views.culling)
                write_view(f"{step.ibsmOutputPrefix}_{frame.place}_{number}_{role}", view)

        ratio = 100 * boxes[1].diagonal / boxes[0].diagonal
        if not 99.5 <= ratio <= 100.5:
            yield "Warning: the two models' bounding boxes differ in size (see BoxRatio), so look at the models."
        yield f"UnmatchedPixelPercentage = {found.unmatched_percent:.9g}"
        yield f"BoxRatio = {ratio:.9g}"
        yield from (f"{label:3} MSE  = {found.errors[name]:.9g}" for name, label in _LABELS.items())
        yield from (f"{label:3} PSNR = {found.psnr(name):.9g}" for name, label in _LABELS.items())
        self.record({"BoxRatio ": ratio, "UnmatchedPixelPercentage ": found.unmatched_percent}, limit=999.99)
        self.record({f"{_LABELS[name]:3} PSNR ": found.psnr(name) for name in ("rgb", "y", "cb", "cr", "yuv", "geo")})
        row = self.inputs() | as_columns(settings) | {"frame": frame.number}
        for name in "geo", "rgb", "r", "g", "b", "yuv", "y", "cb", "cr":
            row[f"{_LABELS[name].lower()}_psnr"] = found.psnr(name)
        append_row(step.outputCsv, row | {"processingTime": time.perf_counter() - start})

    def _surfaces(self, frame: Frame, models: list[Model]) -> list[Surface]:
        """As in mmetric, a mesh without colour is red."""
        maps = self.step.inputMapA, self.step.inputMapB
        surfaces = [frame.surface(model, names, not names) for model, names in zip(models, maps, strict=True)]
        plain = [number for number, surface in enumerate(surfaces) if not surface.mesh.has("colors")]
        for number in plain:
            mesh = surfaces[number].mesh
            if len(plain) == 1 or models[number].mesh.texture:
                warn(f"{models[number].file} has no texture or colours, so IBSM's colour scores mean nothing")
            if len(plain) == 1:
                red = np.full(mesh.points.shape, _RED, np.uint8)
                surfaces[number] = Surface(frame.device, mesh.changed(colors=red))
        return surfaces
