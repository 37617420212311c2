"""The steps that make one model from another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gauge3d.errors import blame
from gauge3d.formats.dequantising import moved
from gauge3d.geometry.base import Box
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.surface.grid import Sampling, dequantised, dequantised_positions
from gauge3d.surface.sampling import LEAST_PROJECTED, sample_surface
from gauge3d_cli.mm.base import Work, as_settings
from gauge3d_cli.mm.flags import LEAST_BITS, Step, warn
from gauge3d_cli.mm.frame import Frame, Model
from gauge3d_cli.mm.writing import append_row, shown

# Real sequences have a few slivers under mmetric's limit, which change no score.
_FEW_SMALL_FACES = 1e-3


def _box(step: Step) -> Box | None:
    return Box(np.array(step.minPos), np.array(step.maxPos)) if step.minPos != step.maxPos else None


class Dequantize(Work):
    def run(self, frame: Frame) -> Iterator[str]:
        step, model = self.step, frame.model(self.step.inputModel)
        geometry, box = model.geometry, _box(step)
        yield "De-quantizing"
        yield from as_settings(self.values("qp", "qt", "qn", "qc"))
        if step.qp >= LEAST_BITS and box:
            with blame(model.file):
                points = dequantised_positions(geometry.points, step.qp, box, step.useFixedPoint)
                geometry = moved(geometry, points.astype(np.float32))
        if step.qt >= LEAST_BITS and isinstance(geometry, Mesh) and geometry.texture:
            uvs = dequantised(geometry.texture.uvs, step.qt, step.minUv, step.maxUv)
            geometry = geometry.changed(texture=replace(geometry.texture, uvs=uvs))
        if step.qn >= LEAST_BITS and geometry.normals is not None:
            normals = dequantised(geometry.normals, step.qn, step.minNrm, step.maxNrm)
            is_mesh = isinstance(geometry, Mesh)
            geometry = (
                geometry.changed(normals=normals)  # type: ignore[attr-defined]
                if is_mesh
                else PointCloud(geometry.points, geometry.colors, normals)
            )
        frame.keep(step.outputModel, Model(geometry, model.file, model.indexed))


class Reindex(Work):
    def run(self, frame: Frame) -> Iterator[str]:
        model = frame.model(self.step.inputModel)
        yield "Reindex"
        yield from as_settings(self.values("sort"))
        frame.keep(self.step.outputModel, replace(model, indexed=True) if self.step.sort == "none" else model.ordered())


class Sample(Work):
    def run(self, frame: Frame) -> Iterator[str]:
        step, model = self.step, frame.model(self.step.inputModel)
        surface = frame.surface(model, step.inputMap, False)
        rules = Sampling(step.gridSize, _box(step), True, step.useFixedPoint, not step.useNormal, step.bilinear, True)
        with blame(model.file):
            samples = sample_surface(surface, model.box(surface), rules)
        if samples.small_faces > _FEW_SMALL_FACES * len(model.mesh.faces):
            warn(
                f"{model.file}: as in mmetric, {samples.small_faces:,} of {len(model.mesh.faces):,} faces give no "
                f"samples, because they are under its absolute limit of {LEAST_PROJECTED:g}. The point metrics then "
                "see holes; `gauge3d score` samples every face"
            )
        yield "Sampling in GRID mode"
        yield from as_settings({"Grid Size": step.gridSize, "Use Normal": step.useNormal, "Bilinear": step.bilinear})
        yield "stepSize = " + ",".join([shown(float(samples.grid.step) * samples.grid.unit)] * 3)
        if samples.flat_faces:
            yield f"Skipped {samples.flat_faces} degenerate triangles"
        if samples.repeats:
            yield f"Skipped {samples.repeats} duplicate vertices"
        yield f"Generated {len(samples.cloud)} points"
        row = {"model": step.inputModel, "texture": next(iter(step.inputMap), ""), "frame": frame.number}
        row |= self.values("mode", "gridSize", "useNormal", "bilinear")
        row |= {"nbSamplesMin": 0, "nbSamplesMax": 0, "maxIterations": 10, "computedResolution": 0}
        append_row(step.outputCsv, row | {"nbSamples": len(samples.cloud)})
        frame.keep(step.outputModel, Model(samples.cloud, model.file, floored_colors=samples.floored_colors))
