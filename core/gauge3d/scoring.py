"""Score distorted inputs against a reference: the one route of the library, the command and the workers."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu import scouts
from gauge3d.compute.memory import array_bytes, once
from gauge3d.errors import InputError, blame, check_choice
from gauge3d.formats.file import File, parse
from gauge3d.formats.loading import Input, read_ahead
from gauge3d.formats.source import Source
from gauge3d.geometry.overlap import check_overlap
from gauge3d.geometry.sample import sample_mesh
from gauge3d.metrics import ERROR_MAPS, METRICS, by_module, load_module, options_of
from gauge3d.metrics.base import LocalErrors, Measurement, Prepared
from gauge3d.metrics.facts import Option
from gauge3d.metrics.samples import sample_meshes, sample_runs
from gauge3d.metrics.selfcheck import check_device
from gauge3d.metrics.subject import Subject
from gauge3d.options import OPTIONS, Options
from gauge3d.result import Result

# A batch of distorted inputs is finished when it is this long or this old, so that progress keeps coming.
_BATCH_INPUTS, _BATCH_SECONDS = 16, 0.25
# For `warm_up`: text, and binary records of unequal length, which are the two kinds of file that kernels read.
_SAMPLE_FILES = (
    b"0 0 0\n",
    b"ply\nformat binary_little_endian 1.0\nelement vertex 2\nproperty char x\nproperty char y\nproperty char z\n"
    b"property list char char tags\nend_header\n\0\0\0\0\0\0\0\1\0",
)


def score(
    reference: Source, distorted: Source, metrics: Sequence[str] | None = None, device: str = "auto", **options: Any
) -> Result:
    """Score one distorted input against its reference. Each is a path, a `PointCloud` or a `Mesh`.

    `options` are the fields of `Options`. Bad input raises `InputError`. For several decodes of one reference, use a
    `Scorer`, which prepares the reference once.
    """
    for name in options:
        check_choice("option", name, list(OPTIONS))
    settings = Options(metrics, **options)
    inputs = Input(reference, "reference", settings.reading), Input(distorted, "distorted", settings.reading)
    return Scorer(inputs[0], settings, device).score(inputs[1])


@dataclass
class _Item:
    """A distorted input on its way to a result."""

    distorted: Input
    parts: dict[str, Any] = field(default_factory=dict)  # by module
    metrics: Sequence[str] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    error: InputError | None = None
    seconds: float = 0.0


class Scorer:
    """A reference, read and prepared once, to score any number of distorted inputs against, from any thread."""

    def __init__(self, reference: "Source | Input", options: Options | None = None, device: str = "auto") -> None:
        self._options = (options or Options()).with_preset()
        self._device = get_device(device)
        self._reference = self.load(reference, "reference")
        geometry = self._reference.take()
        with blame(self._reference.name):
            subject = Subject(geometry, self._device)
        self._geometry, self._box = geometry, subject.box
        wanted = self._options.metrics or [name for name, metric in METRICS.items() if geometry.kind in metric.default]
        self._metrics, self._skipped = self._supported(wanted, subject, self._reference.name)
        self._prepared: dict[str, Prepared] = {}
        scouts.expect(by_module(self._metrics), [geometry.points.dtype.name])
        for module, metrics in by_module(self._metrics).items():
            check_device(self._device, module)
            values = {name: getattr(self._options, name) for name in options_of(module)}
            with blame(self._reference.name):
                self._prepared[module] = load_module(module)(subject, metrics, values)

    @property
    def nbytes(self) -> int:
        """The size of the arrays that this keeps, on the host and the device."""
        return array_bytes([self._geometry, self._prepared])

    def load(self, source: "Source | Input", role: str) -> Input:
        """Start to read a source as the options say."""
        return source if isinstance(source, Input) else Input(source, role, self._options.reading)

    def score(self, distorted: "Source | Input") -> Result:
        """The result for one input. Bad input raises `InputError`."""
        item = self._start(self.load(distorted, "distorted"))
        if item.error:
            raise item.error
        return self._finish([item])[0]

    def score_all(self, distorted: Iterable[Source]) -> Iterator[Result]:
        """A result for each input, in order. A bad input gets a result with an `error`, and the rest go on."""
        batch: list[_Item] = []
        for loading in read_ahead(distorted, "distorted", self._options.reading):
            batch.append(self._start(loading))
            if len(batch) == _BATCH_INPUTS or sum(item.seconds for item in batch) > _BATCH_SECONDS:
                yield from self._finish(batch)
                batch = []
        yield from self._finish(batch)

    def local_errors(self, distorted: Source, kind: str) -> LocalErrors:
        """Where an input differs from the reference. `kind` is a key of `ERROR_MAPS`, whose metric must be in use."""
        check_choice("error map", kind, tuple(ERROR_MAPS))
        metric, file = ERROR_MAPS[kind], self.load(distorted, "distorted")
        if metric not in self._metrics:
            reason = self._skipped.get(metric, "it is not among the metrics")
            raise InputError(f"the {kind} map needs {metric}, but {reason}", "invalid_option")
        subject = self._load(file)
        self._supported([metric], subject, file.name)
        with blame(file.name):
            return self._prepared[METRICS[metric].module].local_errors(subject, kind)

    def _load(self, distorted: Input) -> Subject:
        geometry = distorted.take()
        if not self._options.any_frame:
            with blame(distorted.name):
                check_overlap(self._geometry, geometry)
        return Subject(geometry, self._device, self._box)

    def _supported(self, metrics: Sequence[str], subject: Subject, name: str) -> tuple[list[str], dict[str, str]]:
        """The metrics that an input has the attributes for, and why it lacks the others."""
        note = subject.geometry.color_note
        skipped = {
            metric: f"{name} has no {attribute}" + (f" ({note})" if note and attribute == "colors" else "")
            for metric in metrics
            for attribute in METRICS[metric].needs
            if not subject.geometry.has(attribute)
        }
        if skipped and (self._options.metrics or len(skipped) == len(metrics)):
            metric, reason = next(iter(skipped.items()))
            raise InputError(f"{reason}, which {metric} needs", "missing_attribute")
        if doubt := self._doubt_of_colors(subject, name):
            colored = [metric for metric in metrics if "colors" in METRICS[metric].needs and metric not in skipped]
            skipped |= dict.fromkeys(colored, doubt)
            if colored and (self._options.metrics or len(skipped) == len(metrics)):
                raise InputError(doubt, "ambiguous_colors")
        return [metric for metric in metrics if metric not in skipped], skipped

    def _doubt_of_colors(self, subject: Subject, name: str) -> str | None:
        """Why an input's colours cannot be set against the reference's. Two glTFs can be taken to store them alike."""
        if subject.geometry.colors_may_be_linear == self._geometry.colors_may_be_linear:
            return None
        return (
            f"the vertex colours of {name if subject.geometry.colors_may_be_linear else self._reference.name} could be "
            "linear, as glTF's specification says, or sRGB, as trimesh writes them; say which with --gltf-colors"
        )

    def _start(self, distorted: Input) -> _Item:
        item, start = _Item(distorted), time.perf_counter()
        try:
            subject = self._load(distorted)
            supported, skipped = self._supported(self._metrics, subject, distorted.name)
            with blame(distorted.name):
                item.parts = {
                    module: self._prepared[module].score(subject, metrics)
                    for module, metrics in by_module(supported).items()
                }
            item.metrics, item.skipped = supported, self._skipped | skipped
        except InputError as error:
            item.error = error
        item.seconds = time.perf_counter() - start
        return item

    def _finish(self, batch: list[_Item]) -> list[Result]:
        for module, prepared in self._prepared.items():
            if items := [item for item in batch if module in item.parts]:
                start = time.perf_counter()
                measurements = prepared.finish([item.parts[module] for item in items])
                share = (time.perf_counter() - start) / len(items)
                for item, measurement in zip(items, measurements, strict=True):
                    item.parts[module] = measurement
                    item.seconds += share
        return [self._result(item) for item in batch]

    def _result(self, item: _Item) -> Result:
        parts: list[Measurement] = list(item.parts.values())
        notes = chain(self._reference.notes, item.distorted.notes, *(part.notes for part in parts))
        return Result(
            reference=self._reference.describe(),
            distorted=item.distorted.describe(),
            scores={key: value for part in parts for key, value in part.scores.items()},
            details={metric: self._details(metric, item.parts[METRICS[metric].module]) for metric in item.metrics},
            skipped=item.skipped,
            error=item.error.to_problem() if item.error else None,
            device=self._device.name,
            seconds=item.seconds,
            notes=list({note["detail"]: note.copy() for note in notes}.values()),
        )

    def _details(self, metric: str, measurement: Measurement) -> dict[str, Any]:
        """What the metric says, with its version and the options that it was given, for a baseline to compare."""
        info = METRICS[metric]
        details = {"version": info.version} | measurement.details.get(metric, {})
        for option in info.options:
            if option.name not in details:
                details[option.name] = self._recorded(option)
        return details

    @once
    def _recorded(self, option: Option) -> Any:
        """An option's value as JSON. A file is known by its hash."""
        value = getattr(self._options, option.name)
        if option.type is Path and value is not None:
            file = Input(value, option.name)
            file.take()
            return file.describe()["sha256"]
        return list(value) if isinstance(value, tuple) else value


def warm_up(device: str = "auto") -> None:
    """Compile the kernels, or load them from the cache, so that no later call waits for that."""
    from gauge3d.metrics.mpeg.peak import spacing_range
    from gauge3d.spatial.index import index_points

    scouts.expect(by_module(METRICS), ["float32", "float64"])
    for content in _SAMPLE_FILES:
        parse(File(np.frombuffer(content, np.uint8), "sample"))
    for dtype in np.float32, np.float64:
        for module in by_module(METRICS):
            for metrics, reference, distorted in sample_runs(module, dtype):
                score(reference, distorted, metrics, device, any_frame=True)
        score(*sample_meshes((), dtype), ["d2"], device, any_frame=True)  # Point metrics sample a mesh first.
    small = sample_mesh(200)
    score(small, small, ["tpdmvs"], device, saliency=OPTIONS["saliency"].choices)
    spacing_range(get_device(device), index_points(get_device(device), small.points)[0].forest)
