"""Prepared references, kept for later jobs within a limit in bytes."""

from collections.abc import Callable
from dataclasses import dataclass

from gauge3d.scoring import Scorer
from gauge3d_workers.runtime.stats import Stats

_MOST = 32  # Small references hold more than their arrays.


@dataclass
class Reference:
    scorer: Scorer
    points: int
    nbytes: int = 0


class References:
    def __init__(self, limit: int, stats: Stats) -> None:
        self._limit, self._stats = limit, stats
        self._kept: dict[str, Reference] = {}  # The least recently used comes first.

    def get(self, setup: str, prepare: Callable[[], Reference]) -> Reference:
        self._stats.looked_up("reference", setup in self._kept)
        if (reference := self._kept.pop(setup, None)) is None:
            self._shrink(spared=0)
            with self._stats.timed("prepare"):
                reference = prepare()
        self._kept[setup] = reference
        return reference

    def trim(self) -> None:
        """Measure the last one used, which grows with use. It stays even if it alone is over the limit."""
        if latest := next(reversed(self._kept.values()), None):
            latest.nbytes = latest.scorer.nbytes
        self._shrink(spared=1)

    def clear(self) -> None:
        self._kept.clear()

    def _shrink(self, spared: int) -> None:
        kept = self._kept
        while len(kept) > spared and (len(kept) > _MOST or sum(item.nbytes for item in kept.values()) > self._limit):
            del kept[next(iter(kept))]
