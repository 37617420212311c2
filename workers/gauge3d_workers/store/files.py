"""Uploads, stored under their SHA-256. Each team has its own copy, so that none can tell what another has."""

import errno
import hashlib
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

from redis import Redis

from gauge3d import InputError
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.quota import Quota
from gauge3d_workers.store.records import FORMAT, file_name, owner_and_hash
from gauge3d_workers.store.stores import CHUNK, FolderStore, Store, open_store

MARKER = "format"  # The file by which a worker knows that it was given a service's store.
_PAIRING = "service"  # The file by which it knows that this is the service whose Redis it was given.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def prepare_store(store: Store) -> None:
    """Create the store, closed to other users even within a folder that is open to them."""
    if isinstance(store, FolderStore):
        store.root.mkdir(0o700, parents=True, exist_ok=True)
        (store.root / "teams").mkdir(0o700, exist_ok=True)
    store.incoming.mkdir(0o700, exist_ok=True)
    if not is_prepared(store):
        _write(store, MARKER, f"{FORMAT}\n")


def is_prepared(store: Store) -> bool:
    """It also asks for a file that is never there, which shows at the start if a bucket will not say so."""
    return "missing" not in store and MARKER in store


def pair(store: Store, redis: Redis) -> None:
    """Leave the same random text in both."""
    _write(store, _PAIRING, text := uuid4().hex)
    redis.set(keys.STORE, text)


def is_paired(store: Store, redis: Any) -> bool:
    """False if this Redis belongs with another store, whose files a worker would report as missing."""
    text = redis.get(keys.STORE)
    return text is None or (_PAIRING in store and b"".join(store.read(_PAIRING)) == text.encode())


def _write(store: Store, name: str, text: str) -> None:
    with new_part(store.incoming) as part:
        part.write_text(text)
        store.put(name, part)


def drop_parts(folder: Path) -> None:
    for part in folder.glob("*.part"):
        part.unlink(missing_ok=True)


@contextmanager
def new_part(folder: Path) -> Iterator[Path]:
    """The path for a file that is thrown away unless it has been moved by the end of the block."""
    part = folder / f"{uuid4().hex}.part"
    try:
        yield part
    finally:
        part.unlink(missing_ok=True)


class FileStore:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.store = open_store(settings)
        self.quota = Quota(redis, self.store, settings)
        self.pinned = threading.RLock()  # No file expires while this is held.
        self.expired = 0
        self._redis: Any = redis
        self._reserve = settings.min_free_bytes

    def has(self, team: str, sha256: str) -> bool:
        return file_name(team, sha256) in self.store

    def keep(self, team: str, sha256: str) -> None:
        """Start the file's time anew."""
        with self.pinned:
            self._redis.zadd(keys.FILES, {file_name(team, sha256): time.time()})

    def expire(self, before: float) -> None:
        """Delete the files that were last used before that time and that no job names."""
        for name in self._redis.zrangebyscore(keys.FILES, "-inf", before):
            self._delete_unused(name, before)

    def delete_unused(self, team: str) -> None:
        """Delete the team's files that no job names, without waiting for their time."""
        now = time.time()
        for sha256 in self.quota.counted(team):
            self._delete_unused(file_name(team, sha256), now)

    def _delete_unused(self, name: str, before: float) -> None:
        with self.pinned:
            if (self._redis.zscore(keys.FILES, name) or 0) > before:
                return
            if self._redis.exists(keys.users_of(name)):
                self._redis.zadd(keys.FILES, {name: time.time()})
            else:
                self.expired += 1
                self.store.delete(name)
                self.quota.count(*owner_and_hash(name), None)
                self._redis.zrem(keys.FILES, name)

    def count_older_files(self) -> None:
        """Add the files from before 0.3.0, which kept no sizes, to their teams' use."""
        counted = cache(self.quota.counted)
        for name in self._redis.zrange(keys.FILES, 0, -1):
            team, sha256 = owner_and_hash(name)
            if sha256 not in counted(team):
                with self.pinned, suppress(FileNotFoundError):
                    self.quota.count(team, sha256, self.store.size(name))

    def check_room(self, size: int) -> None:
        """Uploads leave some of the disk free, since Redis stops when it cannot write."""
        if shutil.disk_usage(self.store.incoming).free < self._reserve + size:
            raise OSError(errno.ENOSPC, "the disk is down to its reserve")

    @contextmanager
    def upload(self, team: str) -> Iterator["Upload"]:
        """A file to write in pieces. It is thrown away unless it is committed."""
        with new_part(self.store.incoming) as part, part.open("xb") as file:
            yield Upload(self, team, file)

    def add(self, team: str, source: BinaryIO) -> str:
        """Store the rest of `source` and return its SHA-256."""
        with self.upload(team) as upload:
            while chunk := source.read(CHUNK):
                upload.write(chunk)
            upload.commit()
            return upload.sha256


class Upload:
    def __init__(self, files: FileStore, team: str, file: BinaryIO) -> None:
        self._files, self._team, self._file = files, team, file
        self._digest = hashlib.sha256()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, chunk: bytes) -> None:
        self._files.check_room(len(chunk))
        self._digest.update(chunk)
        self._file.write(chunk)

    def commit(self, expected: str | None = None) -> bool:
        """Store the file under its SHA-256, and tell whether it is new."""
        if expected not in (None, self.sha256):
            raise InputError(f"the body's SHA-256 is {self.sha256}, not {expected}", "hash_mismatch")
        self._files.keep(self._team, self.sha256)  # First, so that there is never a file that cannot expire.
        if self._files.has(self._team, self.sha256):
            return False
        self._file.flush()
        self._files.quota.count(self._team, self.sha256, self._file.tell(), checked=True)
        self._files.store.put(file_name(self._team, self.sha256), Path(self._file.name))
        return True
