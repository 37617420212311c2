"""The FastAPI application. It never parses geometry, and imports neither torch nor Numba."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from gauge3d import __version__
from gauge3d_service import problems
from gauge3d_service.backend import Backend
from gauge3d_service.guard import Guard
from gauge3d_service.routes import error_maps, files, jobs, page, server, sweeps


def create_app(backend: Backend) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        listener = asyncio.create_task(backend.changes.listen())
        yield
        listener.cancel()

    app = FastAPI(
        title="gauge3d",
        summary="Quality scores for compressed point clouds.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        responses=problems.DOCUMENTED,
    )
    app.state.backend = backend
    app.add_middleware(Guard, max_upload_bytes=backend.settings.max_upload_bytes)
    problems.install(app)
    for routes in (jobs, error_maps, sweeps, files, server, page):
        app.include_router(routes.router)
    return app
