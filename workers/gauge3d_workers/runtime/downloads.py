"""Local paths for a worker's stored files: in the store if that is a folder, and otherwise in a cache of copies."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

from gauge3d_workers.lifetime import try_lock
from gauge3d_workers.runtime.stats import Stats
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.files import drop_parts, new_part
from gauge3d_workers.store.stores import FolderStore, Store, StoreError


def _flat(name: str) -> str:
    return name.replace("/", ".")


class Downloads:
    def __init__(self, store: Store, settings: Settings, stats: Stats) -> None:
        self._store, self._stats, self._limit = store, stats, settings.file_cache_bytes
        self._pool = ThreadPoolExecutor(2)
        self._started: dict[str, Future[Path]] = {}
        self._folder = None if isinstance(store, FolderStore) else self._take_folder(settings.data_dir / "cache")

    def start(self, name: str) -> None:
        """Fetch a file in the background."""
        if self._folder is not None and name not in self._started:
            self._started[name] = self._pool.submit(self._fetch, name, self._folder)

    def path(self, name: str) -> Path:
        """It lasts until `trim`. If the store has lost the file, there is nothing at it."""
        if isinstance(self._store, FolderStore):
            return self._store.root / name
        self.start(name)
        return self._started[name].result()

    def trim(self) -> None:
        """Delete the least recently used copies until the cache is within its limit."""
        if self._folder is not None:
            self._started = {name: future for name, future in self._started.items() if not future.done()}
            busy, total = set(map(_flat, self._started)), 0
            copies = [copy for copy in self._folder.glob("teams.*") if copy.name not in busy]
            for copy in sorted(copies, key=lambda copy: -copy.stat().st_mtime_ns):
                total += copy.stat().st_size
                if total > self._limit:
                    copy.unlink()

    def _take_folder(self, cache: Path) -> Path:
        """The first that no other worker holds, so that a worker's successor finds its copies."""
        cache.mkdir(0o700, parents=True, exist_ok=True)
        self._store.incoming.mkdir(0o700, exist_ok=True)  # For error maps.
        for number in count():
            self._lock = (cache / f"{number}.lock").open("ab")
            if try_lock(self._lock):
                break
            self._lock.close()
        (folder := cache / str(number)).mkdir(exist_ok=True)
        drop_parts(folder)
        return folder

    def _fetch(self, name: str, folder: Path) -> Path:
        copy, digest = folder / _flat(name), hashlib.sha256()
        self._stats.looked_up("file", copy.exists())
        if copy.exists():
            copy.touch()
            return copy
        try:
            with suppress(FileNotFoundError), self._stats.timed("download"), new_part(folder) as part:
                with part.open("xb") as file:
                    for chunk in self._store.read(name):
                        digest.update(chunk)
                        file.write(chunk)
                if name.endswith(digest.hexdigest()):  # A damaged file must not be scored, so it counts as lost.
                    FolderStore(folder).put(copy.name, part)
        except OSError as error:
            raise StoreError from error
        return copy
