"""Read a recipe, and spell out all its commands, so that every fault is found before anything runs."""

import glob
import os
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gauge3d.errors import InputError
from gauge3d.formats.folders import is_input
from gauge3d.options import OPTIONS, Options
from gauge3d.sweep.frames import for_frame
from gauge3d.sweep.limits import GATE_FIELDS, STAGES
from gauge3d.sweep.names import file_name, model_in
from gauge3d.sweep.plan import Comparison, Row, find_faults
from gauge3d.sweep.recipes.coding import BITSTREAM, Task
from gauge3d.sweep.recipes.placeholders import BUILT_IN, OF_SEQUENCES, EveryFrame, Placeholders
from gauge3d.sweep.recipes.schema import Content, Document, faults_in

_MOST_FAULTS = 40
# The TOML types that each type of option takes.
_AS_WRITTEN: dict[type, tuple[type, ...]] = {
    bool: (bool,),
    int: (int,),
    float: (int, float),
    str: (str,),
    Path: (str,),
    list: (str, list),
}


@dataclass(frozen=True)
class Recipe:
    """The work that a recipe asks for, in the folder `work`, with the options and the comparison that it sets."""

    tasks: list[Task]
    options: Options
    comparison: Comparison
    work: Path

    @property
    def rows(self) -> list[Row[Path]]:
        """With no bytes yet, and decodes that are still to be made."""
        return [row for task in self.tasks for row in task.rows]


def read_recipe(path: str | os.PathLike[str], work: Path, values: Mapping[str, str] | None = None) -> Recipe:
    """One `InputError` lists all the faults. `values` replace those of the same names in the recipe's own table."""
    try:
        document = Document.model_validate(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        reader = _Reader(document, Path(path).absolute().parent, work.absolute(), values or {})
        recipe, faults = reader.read(), list(reader.faults)
    except OSError as error:
        faults = [f"cannot be read: {error.strerror}"]
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        faults = [f"is not TOML in UTF-8: {error}"]
    except ValidationError as error:
        faults = list(faults_in(error))
    if faults:
        raise InputError("\n".join(f"{path}: {fault}" for fault in faults[:_MOST_FAULTS]), "invalid_recipe")
    return recipe


class _Reader:
    def __init__(self, document: Document, home: Path, work: Path, given: Mapping[str, str]) -> None:
        self._document, self._home, self._work, self._given = document, home, work, given
        self._used: dict[str, set[str]] = {codec: set() for codec in document.codecs}
        self._depends: dict[str, list[Path]] = {}
        self.faults: dict[str, None] = {}

    @contextmanager
    def _at(self, where: str) -> Iterator[None]:
        """Note a fault within as being at this key, and go on."""
        try:
            yield
        except InputError as error:
            self.faults[f"{where}: " * bool(where) + str(error)] = None

    def read(self) -> Recipe:
        document, options, comparison = self._document, Options(), Comparison()
        with self._at(""):
            options = Options(**self._options(document.options, Placeholders(self._values(), set())))
        with self._at(""):
            fields = document.model_dump(include={"anchor", "method", "lossless", *GATE_FIELDS}, exclude_none=True)
            comparison = Comparison(**fields)
        self._check_tables()
        tasks = [task for name in document.contents for task in self._tasks_of(name)]
        if not self.faults:
            self._check_use()
        rows = [replace(row, bytes=1) for task in tasks for row in task.rows]
        if not self.faults:
            self.faults |= {f"{rows[number].content}: {fault}": None for number, fault in find_faults(rows)}
        return Recipe(tasks, options, comparison, self._work)

    def _values(self) -> dict[str, Any]:
        return self._document.values | dict(self._given)

    def _check_tables(self) -> None:
        document = self._document
        for name in (name for name in self._given if name not in document.values):
            self.faults[f"values: there is no {name!r} to set; it has {', '.join(document.values) or 'none'}"] = None
        if document.anchor not in (None, *document.codecs):
            self.faults[f"anchor: there is no codec {document.anchor!r}; choose from {', '.join(document.codecs)}"] = (
                None
            )
        for name, codec in document.codecs.items():
            self._depends[name] = []
            for pattern in codec.depends:
                with self._at(f"codecs.{name}.depends"):
                    self._depends[name] += self._matches(Placeholders(self._values(), self._used[name]).text(pattern))

    def _matches(self, pattern: str) -> list[Path]:
        names = glob.glob(pattern, root_dir=self._home, recursive=True)  # noqa: PTH207 (It may be absolute.)
        files = [file for name in sorted(names) if (file := self._home / name).is_file()]
        if not files:
            raise InputError(f"no file matches {pattern!r}")
        return [file for file in files if self._work not in file.parents]

    def _check_use(self) -> None:
        """A value that nothing uses is a typo, which would leave the codec at another setting without a word."""
        document, anywhere = self._document, set().union(*self._used.values())
        anywhere |= {
            name for name in document.values if any(f"{{{name}}}" in str(own) for own in document.options.values())
        }
        tables: list[tuple[str, Mapping[str, Any], set[str]]] = [("values", document.values, anywhere)]
        for name, codec in document.codecs.items():
            tables.append((f"codecs.{name}.values", codec.values, self._used[name]))
            tables += [(f"codecs.{name}.rates.{rate}", own, self._used[name]) for rate, own in codec.rates.items()]
        for name, content in document.contents.items():
            tables.append((f"contents.{name}.values", content.values, anywhere))
            for key, table in content.rates.items():
                codecs = [key] if _is_by_codec(table) else document.codecs
                for rate, own in table.items() if _is_by_codec(table) else [(key, table)]:
                    having = [
                        each for each in codecs if each in document.codecs and rate in document.codecs[each].rates
                    ]
                    if not having:
                        self.faults[f"contents.{name}.rates.{key}: no such codec has a rate point {rate!r}"] = None
                    tables.append(
                        (f"contents.{name}.rates.{key}", own, set().union(*map(self._used.__getitem__, having)))
                    )
        for where, values, used in tables:
            for name in values:
                if name in (*BUILT_IN, *OF_SEQUENCES):
                    self.faults[f"{where}: {name!r} is a placeholder of gauge3d's own; choose another name"] = None
                elif name not in used:
                    self.faults[f"{where}: nothing uses {{{name}}}"] = None

    def _tasks_of(self, name: str) -> Iterator[Task]:
        """Frame by frame, so that the decodes of one reference arrive together."""
        content = self._document.contents[name]
        first = content.frames.first if content.frames else None
        frames = [None] if not content.frames else range(first or 0, (first or 0) + content.frames.count)
        points = [(codec, rate) for codec, own in self._document.codecs.items() for rate in own.rates]
        before = len(self.faults)
        for frame, (codec, rate) in product(frames, points):
            if frame != first and len(self.faults) > before:
                return  # The other frames would only repeat the faults.
            whole = self._document.codecs[codec].whole_sequence
            if frame == first or not whole:
                with self._at(f"contents.{name}"):
                    yield self._task(name, codec, rate, list(frames) if whole else [frame])

    def _task(self, name: str, codec_name: str, rate: str, frames: list[int | None]) -> Task:
        content, codec = self._document.contents[name], self._document.codecs[codec_name]
        whole, parts = (
            codec.whole_sequence and bool(content.frames),
            [file_name(text) for text in (name, codec_name, rate)],
        )
        folder = self._work.joinpath(*parts, "all" if whole or frames[0] is None else str(frames[0]))
        values = (
            self._values() | codec.values | content.values | codec.rates[rate] | _overrides(content, codec_name, rate)
        )
        values |= {"content": name, "codec": codec_name, "rate": rate, "folder": folder, "python": sys.executable}
        values |= content.frames.model_dump(exclude_none=True) if content.frames else {}
        values |= {"fps": int(values["fps"])} if content.frames and (content.frames.fps or 0.5) % 1 == 0 else {}
        common = Placeholders(
            values | {"bitstream": folder / (BITSTREAM + codec.bitstream_suffix)}, self._used[codec_name]
        )

        def at(frame: int | EveryFrame | None) -> Placeholders:
            own = common if frame is None else common.changed(frame=frame)
            reference = own.text(content.reference)
            reference = for_frame(reference, frame) if isinstance(frame, int) else reference
            decoded = "_".join(parts) + ("" if frame is None else f"_{frame:04}") + codec.decoded_suffix
            return own.changed(reference=self._home / reference, decoded=folder / decoded)

        rows = [self._row(name, codec_name, rate, frame, at(frame)) for frame in frames]
        if content.frames and content.frames.count > 1 and at(0).values["reference"] == at(1).values["reference"]:
            raise InputError("reference is the same file for every frame; put {frame:04} in its name")
        stages: dict[str, list[list[str]]] = {}
        for stage in (stage for stage in STAGES if getattr(codec, stage)):
            with self._at(f"codecs.{codec_name}.{stage}"):
                fill = at(EveryFrame() if whole else frames[0])
                stages[stage] = [self._located(fill.arguments(command)) for command in getattr(codec, stage)]
        if len(stages) == 1 + bool(codec.decode) and not self._used[codec_name] & {"decoded", "folder"}:
            self.faults[f"codecs.{codec_name}: no command writes {{decoded}}"] = None
        patterns, timeout = codec.log.model_dump(exclude_none=True), codec.timeout or self._document.timeout
        return Task(rows, folder, self._home, stages, self._depends[codec_name], patterns, timeout)

    def _row(self, name: str, codec: str, rate: str, frame: int | None, fill: Placeholders) -> Row[Path]:
        content, reference = self._document.contents[name], fill.values["reference"]
        if not is_input(reference):
            raise InputError(f"there is no file {reference}")
        options = self._options(self._document.codecs[codec].options | content.options, fill)
        more = {
            "class_": content.class_,
            "fps": content.frames and content.frames.fps,
            "peak": options.pop("peak", None),
        }
        return Row(name, codec, rate, reference, fill.values["decoded"], 0, frame=frame, options=options, **more)

    def _options(self, written: Mapping[str, Any], fill: Placeholders) -> dict[str, Any]:
        """Scoring options, checked. A file must exist, unless the codec is to make it."""
        options = {}
        for name, value in written.items():
            kind = OPTIONS[name].type
            if type(value) not in (*_AS_WRITTEN[kind], *[list] * OPTIONS[name].repeatable):
                raise InputError(f"{name} cannot be {value!r}")
            if name == "model":
                value = [model_in(self._home, str(each)) for each in (value if isinstance(value, list) else [value])]
            options[name] = OPTIONS[name].checked(value)
            if kind is Path:
                options[name] = file = self._home / fill.text(value)
                if self._work not in file.parents and not is_input(file):
                    raise InputError(f"there is no file {file} (key {name})")
        return options

    def _located(self, arguments: list[str]) -> list[str]:
        """The command with the whole path of its program."""
        program = arguments[0] if arguments else ""
        if not (found := shutil.which(self._home / program if os.sep in program else program)):
            where = f"as {self._home / program}" if os.sep in program else "on the PATH"
            raise InputError(f"there is no program {program!r} that can be run {where}")
        return [str(Path(found).absolute()), *arguments[1:]]


def _is_by_codec(table: Mapping[str, Any]) -> bool:
    return bool(table) and all(isinstance(value, dict) for value in table.values())


def _overrides(content: Content, codec: str, rate: str) -> dict[str, Any]:
    """A content's own values at a rate point: those for every codec, and over them those for this one."""
    every, own = content.rates.get(rate, {}), content.rates.get(codec, {})
    return ({} if _is_by_codec(every) else every) | (own.get(rate, {}) if _is_by_codec(own) else {})
