"""Score distorted inputs against a reference: the one route of the library, the command and the workers."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, overload

from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu import scouts
from gauge3d.compute.memory import array_bytes, once
from gauge3d.errors import InputError, blame, check_choice
from gauge3d.formats.batches import split_batch
from gauge3d.formats.dequantising import box_of
from gauge3d.formats.loading import Input, read_ahead
from gauge3d.formats.source import Source
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.overlap import check_overlap, have_one_shape, note_collapse
from gauge3d.geometry.strays import find_strays
from gauge3d.metrics import MAPS, METRICS, by_module, load_module, options_of
from gauge3d.metrics.base import LocalErrors, Measurement, Prepared, WorstView
from gauge3d.metrics.choosing import Choice, default_metrics, vdmc_metrics
from gauge3d.metrics.facts import Option
from gauge3d.metrics.modelled import chosen_models
from gauge3d.metrics.selfcheck import check_device
from gauge3d.metrics.subject import Subject
from gauge3d.options import OPTIONS, Options
from gauge3d.result import Result, Results
from gauge3d.surface.grid import Sampling, check_within
from gauge3d.surface.sampling import VERSION as SAMPLING_VERSION

Outcome = TypeVar("Outcome")

# A batch of distorted inputs is finished when it is this long or this old, so that progress keeps coming.
_BATCH_INPUTS, _BATCH_SECONDS = 16, 0.25
# The options on which a mesh's samples hang, besides the preset.
_OF_SAMPLES = ("grid_size", "box", "position_bits", "uv_bits")


@overload
def score(
    reference: "str | PathLike[str] | Geometry",
    distorted: "str | PathLike[str] | Geometry",
    metrics: Sequence[str] | None = None,
    device: str = "auto",
    **options: Any,
) -> Result: ...
@overload
def score(
    reference: Any, distorted: Any, metrics: Sequence[str] | None = None, device: str = "auto", **options: Any
) -> Any: ...
def score(
    reference: Any, distorted: Any, metrics: Sequence[str] | None = None, device: str = "auto", **options: Any
) -> Result | Results:
    """Score a distorted input against its reference, or a batch of them.

    An input is a path, a `Geometry`, or an (n, 3) array or tensor. A batch is a list of inputs, or has
    shape (clouds, n, 3), and gives `Results`. It takes one reference for all its inputs, or a batch of as many.

    `options` are the fields of `Options`. Bad input raises `InputError`, except that in a batch a bad pair gets a
    result with an `error`. To keep a reference prepared from call to call, use a `Scorer`.
    """
    for name in options:
        check_choice("option", name, list(OPTIONS))
    settings, references, decodes = Options(metrics, **options), split_batch(reference), split_batch(distorted)
    if references is None and decodes is None:
        inputs = Input(reference, "reference", settings.reading), Input(distorted, "distorted", settings.reading)
        return Scorer(inputs[0], settings, device).score(inputs[1])
    references, decodes = [reference] if references is None else references, [distorted] if decodes is None else decodes
    loading = read_ahead(decodes, "distorted", settings.reading, numbered=True)
    if len(references) == 1:
        return Results(Scorer(references[0], settings, device).score_all(loading))
    if len(references) != len(decodes):
        raise InputError(f"there are {len(references)} references, but {len(decodes)} distorted inputs")
    pairs = zip(read_ahead(references, "reference", settings.reading, numbered=True), loading, strict=True)
    return Results(_score_pair(*pair, settings, device) for pair in pairs)


def _score_pair(reference: Input, distorted: Input, options: Options, device: str) -> Result:
    try:
        return Scorer(reference, options, device).score(distorted)
    except InputError as error:
        if error.code == "invalid_option":
            raise
        return Result(reference.describe(), distorted.describe(), error=error.to_problem())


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
        name = self._reference.name
        vdmc = self._options.preset == "vdmc"
        self._sampling = Sampling(self._options.grid_size, box_of(self._options.box), mmetric=vdmc, fixed_point=vdmc)
        with blame(name):
            if geometry.kind != "mesh" and (vdmc or self._options.box):
                raise InputError("it is not a mesh, as `box` and the preset vdmc need", "missing_attribute")
            subject = Subject(geometry, self._device, sampling=self._sampling)
            by_views = geometry.kind == "splats" and set(self._options.metrics or ()) <= {"views"}
            self._strays = None if vdmc or by_views else find_strays(geometry)
            if self._strays:
                subject.leave_out(self._strays)
                self._reference.notes.append(self._strays.note(name, geometry.kind))
            if self._sampling.box:
                check_within(subject.bulk.box, self._sampling.box)
        self._geometry, self._bulk, self._box = geometry, subject.bulk.geometry, subject.bulk.box
        chosen_models(self._options.model)  # Checked even if no metric takes them.
        named = self._options.metrics or (vdmc_metrics(geometry) if vdmc else [])
        self._choice, self._named = Choice(named or default_metrics(geometry), bool(named)), bool(named)
        self._choice.check_attributes(geometry, name, geometry, name)
        scouts.expect(by_module(self._choice.metrics), [geometry.points.dtype.name])

        def prepare(module: str, subject: Subject, metrics: list[str]) -> Prepared:
            check_device(self._device, module)
            values = {option: getattr(self._options, option) for option in options_of(module)}
            return load_module(module)(subject, metrics, values)

        self._prepared = _for_each_module(self._choice, subject, name, prepare)

    @property
    def nbytes(self) -> int:
        """The size of the arrays that this keeps, on the host and the device."""
        return array_bytes([self._geometry, self._bulk, self._prepared])

    def load(self, source: "Source | Input", role: str) -> Input:
        """Start to read a source as the options say."""
        return source if isinstance(source, Input) else Input(source, role, self._options.reading)

    def score(self, distorted: "Source | Input") -> Result:
        """The result for one input. Bad input raises `InputError`."""
        item = self._start(self.load(distorted, "distorted"))
        if item.error:
            raise item.error
        return self._finish([item])[0]

    def score_all(self, distorted: Iterable["Source | Input"]) -> Iterator[Result]:
        """A result for each input, in order. A bad input gets a result with an `error`, and the rest go on."""
        batch: list[_Item] = []
        for loading in read_ahead(distorted, "distorted", self._options.reading):
            batch.append(self._start(loading))
            if len(batch) == _BATCH_INPUTS or sum(item.seconds for item in batch) > _BATCH_SECONDS:
                yield from self._finish(batch)
                batch = []
        yield from self._finish(batch)

    def local_errors(self, distorted: Source, kind: str) -> LocalErrors:
        """Where an input differs from the reference. `kind` is a key of `MAPS`, which a metric in use must make."""
        if kind == "views":
            raise InputError("the views map is only a picture, with no values for points", "invalid_option")
        return self._mapped(distorted, kind, lambda prepared, subject: prepared.local_errors(subject, kind))

    def worst_view(self, distorted: Source) -> WorstView:
        """The view in which a scene of splats differs most from the reference."""
        return self._mapped(distorted, "views", lambda prepared, subject: prepared.worst_view(subject))

    def _mapped(self, distorted: Source, kind: str, make: Callable[[Prepared, Subject], Outcome]) -> Outcome:
        check_choice("error map", kind, tuple(MAPS))
        makers = (name for name in self._choice.metrics if kind in METRICS[name].error_maps)
        metric, file = next(makers, MAPS[kind]), self.load(distorted, "distorted")
        if metric not in self._choice.metrics:
            reason = self._choice.skipped.get(metric, "it is not among the metrics")
            raise InputError(f"the {kind} map needs {metric}, but {reason}", "invalid_option")
        subject = self._load(file)
        Choice([metric], True).check_attributes(subject.geometry, file.name, self._geometry, self._reference.name)
        with blame(file.name):
            return make(self._prepared[METRICS[metric].module], _as_seen_by(metric, subject))

    def _load(self, distorted: Input) -> Subject:
        subject = Subject(distorted.take(), self._device, self._box, self._sampling)
        with blame(distorted.name):
            if self._strays:
                subject.leave_out(self._strays, self._box)
            pair = self._bulk, subject.bulk.geometry
            collapse = note_collapse(*pair)
            # A small file of the reference's shape is in other units. What is in memory may be a network's output.
            if not self._options.any_frame and (not collapse or (distorted.is_file and have_one_shape(*pair))):
                check_overlap(*pair)
        if collapse:
            distorted.add_note(collapse)
        return subject

    def _start(self, distorted: Input) -> _Item:
        item, start = _Item(distorted), time.perf_counter()
        try:
            subject, choice = self._load(distorted), Choice(self._choice.metrics, self._named)
            choice.check_attributes(subject.geometry, distorted.name, self._geometry, self._reference.name)
            item.parts = _for_each_module(
                choice, subject, distorted.name, lambda module, *rest: self._prepared[module].score(*rest)
            )
            item.metrics, item.skipped = choice.metrics, self._choice.skipped | choice.skipped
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
        details: dict[str, Any] = {"version": info.version} | measurement.details.get(metric, {})
        if self._strays and not _counts_strays(metric, self._geometry.kind):
            details["strays"] = len(self._strays.points)
        if self._geometry.kind == "mesh" and "faces" not in info.needs:
            details["samples"] = {"sampling": SAMPLING_VERSION} | {
                name: getattr(self._options, name) for name in _OF_SAMPLES
            }
            details["samples"]["preset"] = "vdmc" if self._sampling.mmetric else None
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


def _counts_strays(metric: str, kind: str) -> bool:
    """A mesh's never count: one face to a far vertex could hold more samples than all the rest."""
    return METRICS[metric].counts_strays and kind != "mesh"


def _as_seen_by(metric: str, subject: Subject) -> Subject:
    return subject if _counts_strays(metric, subject.kind) else subject.bulk


def _for_each_module(
    choice: Choice, subject: Subject, name: str, work: Callable[[str, Subject, list[str]], Outcome]
) -> dict[str, Outcome]:
    """Do the work for each module and its metrics. Those for which the input is too small or crowded are skipped."""
    outcomes = {}
    for module, metrics in by_module(choice.metrics).items():
        try:
            with blame(name):
                outcomes[module] = work(module, _as_seen_by(metrics[0], subject), metrics)
        except InputError as error:
            if error.code not in ("cloud_too_small", "too_crowded"):
                raise
            choice.skip(metrics, error)
    return outcomes
