"""What is stored about a job.

Records must keep opening in later releases: add fields with defaults, and raise FORMAT for any other change.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from gauge3d.errors import Problem
from gauge3d.options import OPTIONS

FORMAT = 1

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]

ROLES = ("reference", "distorted")


class StoredFile(BaseModel):
    """A file in the store, and what its user calls it."""

    model_config = ConfigDict(frozen=True)

    name: str
    sha256: str


FILE_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.type is Path)


def file_name(team: str, sha256: str) -> str:
    """Where a team's file is within the store."""
    return f"teams/{team}/{sha256[:2]}/{sha256}"


def owner_and_hash(name: str) -> tuple[str, str]:
    """What `file_name` was given."""
    _, team, _, sha256 = name.split("/")
    return team, sha256


class Work(BaseModel):
    """What a job was asked to do. `options` holds fields of `Options`, those in FILE_OPTIONS as a StoredFile."""

    team: str
    reference: StoredFile
    distorted: list[StoredFile]
    options: dict[str, Any] = {}
    name: str | None = None  # What its user calls it, such as a commit.
    error_map: str | None = None  # The kind to draw in place of scoring. Such a job is not listed.
    for_viewer: bool = False  # Whether to draw it as a shape. Its kind may then also be one of ROLES.

    @property
    def drawing(self) -> str | None:
        """What is drawn, as a part of an identity."""
        return f"shape of {self.error_map}" if self.for_viewer else self.error_map

    @property
    def option_files(self) -> dict[str, StoredFile]:
        return {name: StoredFile(**self.options[name]) for name in FILE_OPTIONS if name in self.options}

    @property
    def named_files(self) -> list[StoredFile]:
        return [self.reference, *self.distorted, *self.option_files.values()]

    @property
    def files(self) -> set[str]:
        return {file_name(self.team, file.sha256) for file in self.named_files}


class Progress(BaseModel):
    """Counts of distorted files. `completed` includes the `failed` ones."""

    total: int
    completed: int = 0
    failed: int = 0


class State(BaseModel):
    """The part of a job that changes."""

    team: str
    number: int  # The order of submission.
    group: str  # The same for jobs that can share a prepared reference.
    round: int  # Its place in its team's line; see `lines`.
    status: Status = "queued"
    progress: Progress
    error: Problem | None = None
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    started_at: datetime | None = None
    finished_at: datetime | None = None
    attempt: str | None = None  # The only attempt that may write, while the job runs.
    suspect: bool = False  # It has lost an attempt, so it runs alone and file by file, to show which is to blame.
    prepared: bool = False  # The reference is known to be prepared, so a lost attempt is the fault of a decode.
    strikes: int = 0  # Attempts lost since the last result.
    first_error: Problem | None = None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")

    def finish(self, status: Status, error: Problem | None = None) -> None:
        self.status, self.error, self.attempt, self.finished_at = status, error, None, datetime.now(UTC)

    def count(self, error: Problem | None) -> None:
        """Count the next result. The last one ends the job, as failed if nothing could be scored."""
        self.strikes = 0
        self.progress.completed += 1
        self.progress.failed += error is not None
        self.first_error = self.first_error or error
        if self.progress.failed == self.progress.total:
            self.finish("failed", self.first_error)
        elif self.progress.completed == self.progress.total:
            self.finish("succeeded")
