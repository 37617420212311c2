"""Uploaded files, stored under their SHA-256. A file is either there in full or not there."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from gauge3d import InputError


class FileStore:
    def __init__(self, data_dir: Path) -> None:
        self.root = data_dir / "files"
        self.incoming = self.root / "incoming"

    def prepare(self) -> None:
        """Create the store, closed to other users, and drop the uploads that a killed server left unfinished."""
        self.incoming.mkdir(parents=True, exist_ok=True)
        self.root.chmod(0o700)
        for part in self.incoming.glob("*.part"):
            part.unlink(missing_ok=True)

    def path(self, sha256: str) -> Path:
        return self.root / "sha256" / sha256[:2] / sha256

    def __contains__(self, sha256: str) -> bool:
        return self.path(sha256).exists()

    @contextmanager
    def upload(self) -> Iterator["Upload"]:
        """A file to write in pieces. It is thrown away unless it is committed."""
        part = self.incoming / f"{uuid4().hex}.part"
        try:
            with part.open("xb") as file:
                yield Upload(self, file)
        finally:
            part.unlink(missing_ok=True)

    def add(self, source: BinaryIO) -> str:
        """Store the rest of `source` and return its SHA-256."""
        with self.upload() as upload:
            while chunk := source.read(1 << 20):
                upload.write(chunk)
            return upload.commit()


class Upload:
    def __init__(self, store: FileStore, file: BinaryIO) -> None:
        self._store = store
        self._file = file
        self._digest = hashlib.sha256()

    def write(self, chunk: bytes) -> None:
        self._digest.update(chunk)
        self._file.write(chunk)

    def commit(self, expected: str | None = None) -> str:
        """Put the file on disk under its SHA-256, and return that."""
        sha256 = self._digest.hexdigest()
        if expected not in (None, sha256):
            raise InputError(f"the body's SHA-256 is {sha256}, not {expected}", "hash_mismatch")
        if sha256 not in self._store:
            self._file.flush()
            os.fsync(self._file.fileno())
            target = self._store.path(sha256)
            target.parent.mkdir(parents=True, exist_ok=True)
            Path(self._file.name).replace(target)
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        return sha256
