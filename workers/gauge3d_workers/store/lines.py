"""Whose turn it is. Teams take turns, and each has a line of its own.

A team's line is its unfinished jobs, less those that are running. It is served in rounds, and within a round by id,
which is the order of submission. A new job joins the next round, and a sweep puts one job in each of the rounds to
come, so that it takes turns with whatever its team submits later.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from redis import Redis

from gauge3d_workers.store import keys
from gauge3d_workers.store.records import State


class Place(NamedTuple):
    team: str
    job_id: str
    turn: int  # The number that its turn would have.


class Lines:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def next(self, running: Mapping[str, State]) -> Place | None:
        """The first job of the team that has the fewest workers and, among those, has waited longest for a turn."""
        turns = dict(self._redis.zrange(keys.TEAMS, 0, -1, withscores=True))
        workers = Counter(team for team, _ in {(state.team, state.attempt) for state in running.values()})
        with self._redis.pipeline() as pipe:
            for team in turns:
                pipe.zrange(keys.unfinished_of(team), 0, len(running))
            heads = pipe.execute()
        turn = int(max(turns.values(), default=0)) + 1
        firsts = [
            Place(team, waiting[0], turn)
            for team, head in zip(turns, heads, strict=True)
            if (waiting := [job_id for job_id in head if job_id not in running])
        ]
        return min(firsts, key=lambda place: (workers[place.team], turns[place.team], place.job_id), default=None)

    def current_round(self, team: str) -> int:
        running = set(self._redis.zrange(keys.RUNNING, 0, -1))
        head = self._redis.zrange(keys.unfinished_of(team), 0, len(running), withscores=True)
        return next((int(number) for job_id, number in head if job_id not in running), 0)

    def last_round(self, team: str) -> int:
        last = self._redis.zrange(keys.unfinished_of(team), -1, -1, withscores=True)
        return next((int(number) for _, number in last), 0)

    def enrol_teams(self) -> None:
        """Give a line to each team with unfinished jobs. Before 0.3.0 all teams had one queue, and none was listed."""
        before, after = keys.unfinished_of("*").split("*")
        for key in self._redis.scan_iter(keys.unfinished_of("*"), count=10_000, _type="zset"):
            self._redis.zadd(keys.TEAMS, {key.removeprefix(before).removesuffix(after): 0}, nx=True)
