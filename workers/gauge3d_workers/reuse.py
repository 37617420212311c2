"""Results that were computed before, found by everything that they depend on.

Workers score files under aliases made from their hashes, so that a result, like a prepared reference, belongs to no
request. Each request's own names are put in at the end.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from redis import Redis

from gauge3d import Result, __version__
from gauge3d.metrics import METRICS
from gauge3d_workers import keys
from gauge3d_workers.records import FORMAT, StoredFile


def alias(role: str, file: StoredFile) -> str:
    """It keeps the name's endings, which can tell the file's format."""
    endings = re.search(r"(\.[A-Za-z][A-Za-z0-9]{0,5}){0,2}\Z", file.name)
    assert endings is not None
    return f"{role}-{file.sha256}{endings[0]}"


def with_names(value: Any, names: Mapping[str, str]) -> Any:
    """A JSON value with each alias in its texts replaced by the name."""
    if isinstance(value, dict):
        return {key: with_names(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [with_names(item, names) for item in value]
    if isinstance(value, str):
        return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], value)
    return value


def identity(*parts: object) -> str:
    """A digest of JSON values together with the versions of the code that computes from them."""
    versions = FORMAT, __version__, {name: metric.version for name, metric in METRICS.items()}
    return hashlib.sha256(json.dumps([versions, parts], sort_keys=True).encode()).hexdigest()


class ResultCache:
    """Keeps results without an error for `seconds`; with 0 it is off."""

    def __init__(self, redis: Redis, seconds: int) -> None:
        self._redis: Any = redis
        self._seconds = seconds

    def get(self, identities: Sequence[str]) -> list[Result | None]:
        texts = self._redis.mget(list(map(keys.result, identities))) if self._seconds else [None] * len(identities)
        return [text and Result.from_dict(json.loads(text) | {"seconds": 0.0}) for text in texts]

    def put(self, identity: str, result: Result) -> None:
        if self._seconds and result.error is None:
            self._redis.set(keys.result(identity), json.dumps(result.to_dict(), allow_nan=False), ex=self._seconds)
