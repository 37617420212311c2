"""How much of the store each team uses, and may use."""

import shutil
from typing import Any

from pydantic import BaseModel, Field
from redis import Redis

from gauge3d import Gauge3dError
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.stores import FolderStore, Store

_TOTAL = "total"  # The one field of a team's sizes that is not a file's hash.
_SHARE = 0.8  # Of the room that a team could fill, where several share a disk and no quota is set.


class QuotaError(Gauge3dError):
    status = 507
    code = "quota_exceeded"


class Usage(BaseModel):
    team: str
    files: int
    bytes: int
    quota_bytes: int | None = Field(description="Null if there is no limit.")


class Quota:
    def __init__(self, redis: Redis, store: Store, settings: Settings) -> None:
        self._redis: Any = redis
        self._limit = settings.team_bytes
        is_shared = len(set(settings.teams.values())) > 1
        self._disk = store.root if is_shared and isinstance(store, FolderStore) else None

    def usage(self, team: str, incoming: int = 0) -> Usage:
        """`incoming` is the size of a file that is on the disk already, and is about to be counted."""
        used, limit = int(self._redis.hget(keys.sizes_of(team), _TOTAL) or 0), self._limit
        if limit is None and self._disk:
            limit = int(_SHARE * (used + incoming + shutil.disk_usage(self._disk).free))
        files = max(self._redis.hlen(keys.sizes_of(team)) - 1, 0)
        return Usage(team=team, files=files, bytes=used, quota_bytes=limit or None)

    def counted(self, team: str) -> set[str]:
        """The hashes of the team's files."""
        return set(self._redis.hkeys(keys.sizes_of(team))) - {_TOTAL}

    def check(self, team: str, sha256: str, size: int, is_written: bool = False) -> None:
        """Refuse a file that the team lacks and has no room for."""
        usage = self.usage(team, size if is_written else 0)
        is_over = usage.quota_bytes is not None and usage.bytes + size > usage.quota_bytes
        if is_over and not self._redis.hexists(keys.sizes_of(team), sha256):
            raise QuotaError(
                f"the team {team} uses {usage.bytes:,} of its {usage.quota_bytes:,} bytes, and this file has {size:,}; "
                "to make room, delete old jobs and sweeps, and then their files with DELETE /v1/files"
            )

    def count(self, team: str, sha256: str, size: int | None, checked: bool = False) -> None:
        """Record a file's size, or with None that it has gone. If `checked`, it must fit."""
        sizes = keys.sizes_of(team)

        def transact(pipe: Any) -> None:
            earlier, others = pipe.hget(sizes, sha256), pipe.hlen(sizes) - 1
            if checked and size is not None:
                self.check(team, sha256, size, is_written=True)
            pipe.multi()
            if size is not None:
                pipe.hset(sizes, sha256, size).hincrby(sizes, _TOTAL, size - int(earlier or 0))
            elif earlier is not None and others > 1:
                pipe.hdel(sizes, sha256).hincrby(sizes, _TOTAL, -int(earlier))
            elif earlier is not None:
                pipe.delete(sizes)

        self._redis.transaction(transact, sizes)
