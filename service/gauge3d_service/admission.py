"""The last step of every submission: once for each Idempotency-Key, within the queue's limit, and with its files."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from fastapi import Header
from pydantic import BaseModel
from redis import Redis
from redis.client import Pipeline

from gauge3d import InputError
from gauge3d_service.problems import RequestError
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.files import FileStore
from gauge3d_workers.store.records import StoredFile, Work

_KEY_SECONDS = 86400

IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", min_length=1, max_length=255, description="Makes a repeat within a day harmless."),
]


def check_stored(files: FileStore, team: str, named: Iterable[StoredFile]) -> None:
    for sha256, file in {file.sha256: file for file in named}.items():
        if not files.has(team, sha256):
            raise InputError(f"{file.name}: not stored; upload it with PUT /v1/files/{sha256}", "file_not_stored")


class Admission:
    def __init__(self, redis: Redis, files: FileStore, settings: Settings) -> None:
        self._redis: Any = redis
        self._files, self._limit = files, settings.max_queued

    def admit(self, works: list[Work], stage: Callable[[Pipeline], str], key: str | None, request: BaseModel) -> str:
        """Run the transaction that `stage` fills and return its id, or that of the earlier request with this key."""
        team, expired = works[0].team, self._files.expired
        named = [file for work in works for file in work.named_files]
        check_stored(self._files, team, named)  # Before the lock, since a bucket may be slow.
        record = key and keys.request_of(team, key)
        digest = hashlib.sha256(request.model_dump_json().encode()).hexdigest() if key else None
        with self._files.pinned, self._redis.pipeline() as pipe:
            if record and (earlier := self._redis.get(record)):
                earlier_digest, earlier_id = earlier.split()
                if earlier_digest != digest:
                    raise InputError("this Idempotency-Key was used for another request", "idempotency_key_reused")
                return str(earlier_id)
            self._check_depth(team, len(works))
            if self._files.expired != expired:
                check_stored(self._files, team, named)
            created = stage(pipe)
            if record:
                pipe.set(record, f"{digest} {created}", ex=_KEY_SECONDS)
            pipe.execute()
        return created

    def _check_depth(self, team: str, more: int) -> None:
        limit = f"a team may have {self._limit} unfinished jobs"
        if more > self._limit:
            raise RequestError(413, "too_many_items", f"this needs {more} jobs, and {limit}")
        if self._redis.zcard(keys.unfinished_of(team)) + more > self._limit:
            raise RequestError(429, "queue_full", f"the queue is full: {limit}", {"Retry-After": "5"})
