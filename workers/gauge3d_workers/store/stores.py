"""Where files are kept: a folder or an S3 bucket. In both, a file is either there in full or not there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from gauge3d import Gauge3dError
from gauge3d_workers.settings import Settings

CHUNK = 1 << 20
_DENIED = (
    "S3 answered 403. Check the keys, and that they have s3:GetObject, s3:PutObject, s3:DeleteObject and "
    "s3:AbortMultipartUpload on the prefix, and s3:ListBucket on the bucket, without which AWS answers 403 in place "
    "of 404 for a file that is not there"
)


class StoreError(Gauge3dError):
    """Its cause, which may name the store's address, is for the log alone."""

    status = 503
    code = "store_unavailable"

    def __init__(self) -> None:
        super().__init__("the file store is unavailable; try again shortly")


class Store(Protocol):
    incoming: Path  # The local folder in which files are written before `put`.

    def __contains__(self, name: str) -> bool: ...

    def size(self, name: str) -> int:
        """A missing file raises FileNotFoundError."""

    def put(self, name: str, part: Path) -> None:
        """Store a finished file of `incoming`, which may be moved."""

    def read(self, name: str) -> Iterator[bytes]:
        """The file in pieces. A missing one raises FileNotFoundError."""

    def delete(self, name: str) -> None: ...


def open_store(settings: Settings) -> Store:
    if settings.store_url is None:
        return FolderStore(settings.data_dir / "files")
    url = urlsplit(settings.store_url)
    if url.scheme == "s3":
        return S3Store(settings.store_url, settings.data_dir / "incoming")
    return FolderStore(Path(unquote(url.path) if url.scheme else settings.store_url))


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.incoming = root / "incoming"

    def __contains__(self, name: str) -> bool:
        return (self.root / name).exists()

    def size(self, name: str) -> int:
        return (self.root / name).stat().st_size

    def put(self, name: str, part: Path) -> None:
        target = self.root / name
        is_new_folder = not target.parent.exists()
        target.parent.mkdir(parents=True, exist_ok=True)
        _sync(part)
        part.replace(target)
        for folder in Path(name).parents if is_new_folder else [Path(name).parent]:
            _sync(self.root / folder)

    def read(self, name: str) -> Iterator[bytes]:
        with (self.root / name).open("rb") as file:
            yield from iter(lambda: file.read(CHUNK), b"")

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class S3Store:
    """The endpoint, region and credentials come from the AWS_* variables."""

    def __init__(self, url: str, incoming: Path) -> None:
        from obstore.store import S3Store as Bucket

        self.incoming = incoming
        # The default limit of 30 s covers a whole download. Options given as arguments would hide AWS_ALLOW_HTTP.
        os.environ.setdefault("AWS_TIMEOUT", "1h")
        os.environ.setdefault("AWS_READ_TIMEOUT", "60s")
        with _translated():
            self._bucket = Bucket.from_url(url, retry_config={"max_retries": 3})

    def __contains__(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return self.size(name) >= 0
        return False

    def size(self, name: str) -> int:
        with _translated():
            return int(self._bucket.head(name)["size"])

    def put(self, name: str, part: Path) -> None:
        try:
            with _translated():
                self._bucket.put(name, part, max_concurrency=4)
        except FileNotFoundError as error:  # It is the bucket that is missing.
            raise StoreError from error

    def read(self, name: str) -> Iterator[bytes]:
        with _translated():
            yield from map(bytes, self._bucket.get(name).stream(CHUNK))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _translated():
            self._bucket.delete(name)


@contextmanager
def _translated() -> Iterator[None]:
    from obstore.exceptions import BaseError, PermissionDeniedError

    try:
        yield
    except PermissionDeniedError as error:
        raise StoreError from PermissionError(f"{_DENIED}\n{error}")
    except BaseError as error:
        raise StoreError from error
