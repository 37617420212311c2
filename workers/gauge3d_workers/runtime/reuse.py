"""Results that were computed before, found by their `identity`, and given each request's own file names."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from redis import Redis

from gauge3d import Result
from gauge3d_workers.store import keys


def with_names(value: Any, names: Mapping[str, str]) -> Any:
    """A JSON value with each alias in its texts replaced by the name."""
    if isinstance(value, dict):
        return {key: with_names(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [with_names(item, names) for item in value]
    if isinstance(value, str):
        return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], value)
    return value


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
