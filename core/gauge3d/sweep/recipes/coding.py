"""Encode and decode one bitstream, unless the record in its folder shows that nothing has changed since."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gauge3d.errors import InputError
from gauge3d.formats.bundle import bundle
from gauge3d.sweep.limits import STAGES
from gauge3d.sweep.plan import Row, find_faults
from gauge3d.sweep.recipes.process import Processes

BITSTREAM = "bitstream"  # Every file whose name starts so is a part of it.
RECORD, FORMAT = "record.json", 1
_DRAFT = f"{RECORD}.new"
_OWN_FILES = (RECORD, _DRAFT, *(f"{stage}.log" for stage in STAGES))
_TAIL_LINES, _TAIL_BYTES = 5, 600


@dataclass(frozen=True)
class Task:
    """One bitstream: that of a frame or of a whole sequence, with a row for each frame that it decodes to.

    Args:
        folder: holds all that the task makes.
        home: the recipe's folder, in which the commands run.
        stages: the commands of `encode`, and of `decode` if there are any.
        depends: files that the commands read but do not name.
        patterns: for a field of a row, the expression whose matches in the encoder's log add up to it.
    """

    rows: list[Row[Path]]
    folder: Path
    home: Path
    stages: dict[str, list[list[str]]]
    depends: list[Path]
    patterns: dict[str, str]
    timeout: float | None


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Inputs:
    """The hashes of the files that a run reads, each taken once."""

    def __init__(self) -> None:
        self.of_file = cache(hash_file)
        self.of_reference = cache(self._with_side_files)

    def _with_side_files(self, path: Path) -> str:
        zipped = bundle(path)
        return self.of_file(path) if zipped is None else hashlib.sha256(zipped).hexdigest()


class Coding:
    """A task and its record: for each stage a key of all its inputs, its commands' runs, and the files that it made."""

    def __init__(self, task: Task, inputs: Inputs) -> None:
        self.task, self._inputs = task, inputs
        self.ran = False
        try:
            self.record: dict[str, Any] = json.loads((task.folder / RECORD).read_bytes())
        except (OSError, ValueError):
            self.record = {}
        if not isinstance(self.record, dict) or self.record.get("format") != FORMAT:
            self.record = {"format": FORMAT}

    def save(self) -> None:
        (draft := self.task.folder / _DRAFT).write_text(json.dumps(self.record, indent=1, allow_nan=False))
        draft.replace(self.task.folder / RECORD)

    def bring_up_to_date(self, processes: Processes, needs_decodes: bool) -> list[Row[Path]]:
        """The task's rows with their bytes and times. If a command fails, `InputError` has the end of its log."""
        stages = list(self.task.stages)
        if needs_decodes and not self._is_intact(stages[-1]):
            self.record.pop(stages[-1], None)
        if "decode" in stages and not self._is_current("decode") and not self._is_intact("encode"):
            self.record.pop("encode", None)
        for stage in stages:
            if not self._is_current(stage):
                self._run(stage, processes)
        return self._measured_rows()

    def delete_decodes(self) -> None:
        """The bitstream stays, so that they can be made again without the encoder."""
        for name in self.record.get(list(self.task.stages)[-1], {}).get("files", ()):
            if not name.startswith(BITSTREAM):
                (self.task.folder / name).unlink(missing_ok=True)

    def _key(self, stage: str) -> str:
        task, commands = self.task, self.task.stages[stage]
        words = {
            word for command in commands for argument in command for word in (argument, argument.partition("=")[2])
        }
        named = [file for word in sorted(words) if task.folder not in (file := task.home / word).parents]
        files = [self._inputs.of_file(file) for file in (*filter(os.path.isfile, named), *task.depends)]
        references = [self._inputs.of_reference(row.reference) for row in task.rows]
        texts = [[argument.replace(str(task.folder), "{folder}") for argument in command] for command in commands]
        return digest(texts, files, references, [row.distorted.name for row in task.rows])

    def _is_current(self, stage: str) -> bool:
        return bool(self.record.get(stage, {}).get("key") == self._key(stage))

    def _is_intact(self, stage: str) -> bool:
        made = self.record.get(stage, {}).get("files", {}).items()
        return all((file := self.task.folder / name).is_file() and hash_file(file) == sha256 for name, sha256 in made)

    def _files(self) -> list[str]:
        folder = self.task.folder
        names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() or path.is_symlink())
        return sorted(name for name in names if name not in _OWN_FILES)

    def _clear(self, stage: str) -> Iterable[str]:
        """Remove what this stage and the next made before, so that no stale file passes. Gives the names that stay."""
        folder, kept = self.task.folder, self.record["encode"]["files"] if stage == "decode" else {}
        if not (folder / RECORD).exists() and self._files():
            raise InputError(f"{folder} holds files that no recipe made; move them, or give another --work")
        self.record = {"format": FORMAT} | ({"encode": self.record["encode"]} if stage == "decode" else {})
        folder.mkdir(parents=True, exist_ok=True)
        self.save()
        for path in folder.iterdir() if stage == "encode" else ():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name != RECORD:
                path.unlink()
        for name in (name for name in self._files() if name not in kept):
            (folder / name).unlink()
        return kept

    def _run(self, stage: str, processes: Processes) -> None:
        task, key, earlier = self.task, self._key(stage), self._clear(stage)
        self.ran, runs, failure = True, [], None
        with (task.folder / f"{stage}.log").open("wb") as log:
            for command in task.stages[stage]:
                ending = processes.run(command, task.home, log, task.timeout)
                runs.append(
                    {"arguments": command, "sha256": self._inputs.of_file(Path(command[0])), **ending._asdict()}
                )
                if failure := ending.failure and f"{Path(command[0]).name} {ending.failure}":
                    break
        made = [name for name in self._files() if name not in earlier and (task.folder / name).is_file()]
        sizes = {name: (task.folder / name).stat().st_size for name in made}
        size = sum(size for name, size in sizes.items() if name.startswith(BITSTREAM))
        failure = failure or self._lack(stage, sizes, size)
        files = {name: hash_file(task.folder / name) for name in made}
        self.record[stage] = {"key": None if failure else key, "commands": runs, "files": files}
        self.record[stage] |= {"bytes": size} if stage == "encode" else {}
        self.save()
        if failure:
            raise self._error(stage, failure)

    def _lack(self, stage: str, sizes: dict[str, int], bitstream: int) -> str | None:
        if stage == "encode" and not bitstream:
            return (
                "it left " + ("an empty" if any(name.startswith(BITSTREAM) for name in sizes) else "no") + " bitstream"
            )
        for name in (row.distorted.name for row in self.task.rows if stage == list(self.task.stages)[-1]):
            if not sizes.get(name):
                return f"it left {name} empty" if name in sizes else f"it did not write {name}"
        return None

    def _measured_rows(self) -> list[Row[Path]]:
        measured: dict[str, Any] = {"bytes": self.record["encode"]["bytes"]}
        for stage in self.task.stages:
            measured[STAGES[stage]] = sum(run["user_seconds"] for run in self.record[stage]["commands"])
        for name, pattern in self.task.patterns.items():
            found = re.findall(pattern, (self.task.folder / "encode.log").read_text("utf-8", "replace"), re.MULTILINE)
            if not found or not all(re.fullmatch(r"\s*\d{1,18}\s*", text) for text in found):
                what = "does not give a whole number" if found else "matches nothing"
                raise self._unusable(f"the pattern log.{name} {what}")
            measured[name] = sum(map(int, found))
        rows = [
            replace(row, **measured).share(number, len(self.task.rows)) for number, row in enumerate(self.task.rows)
        ]
        for _, fault in find_faults(rows):
            raise self._unusable(fault)
        return rows

    def _unusable(self, failure: str) -> InputError:
        """For an encode that ended well, but whose log is wrong. The next run does it again."""
        self.record["encode"]["key"] = None
        self.save()
        return self._error("encode", failure)

    def _error(self, stage: str, failure: str) -> InputError:
        with (path := self.task.folder / f"{stage}.log").open("rb") as log:
            log.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
            lines = [line.strip() for line in log.read().decode(errors="replace").splitlines() if line.strip()]
        ending = f"ends: {' | '.join(lines[-_TAIL_LINES:])}" if lines else "is empty"
        return InputError(f"{stage} failed: {failure}. The log {path} {ending}", "command_failed")
