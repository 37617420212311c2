"""What the request handlers work with."""

from typing import Annotated, cast

from fastapi import Depends, Request

from gauge3d_service.admission import Admission
from gauge3d_service.changes import Changes
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.dispatch import Dispatcher
from gauge3d_workers.store.expiry import Expiry
from gauge3d_workers.store.files import FileStore
from gauge3d_workers.store.jobs import JobStore, connect
from gauge3d_workers.store.roster import Roster
from gauge3d_workers.store.sweeps import SweepStore


class Backend:
    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url is not None
        redis = connect(settings)
        self.settings = settings
        self.redis = redis
        self.files = FileStore(redis, settings)
        self.jobs = JobStore(redis)
        self.sweeps = SweepStore(redis, self.jobs)
        self.roster = Roster(redis)
        self.dispatcher = Dispatcher(redis, settings)
        self.admission = Admission(redis, self.files, settings)
        self.expiry = Expiry(redis, self.files, settings)
        self.changes = Changes(settings.redis_url)


async def _backend(request: Request) -> Backend:
    return cast(Backend, request.app.state.backend)


async def _team(request: Request) -> str:
    return cast(str, request.state.team)


UseBackend = Annotated[Backend, Depends(_backend)]
Team = Annotated[str, Depends(_team)]
