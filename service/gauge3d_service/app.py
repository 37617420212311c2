"""The FastAPI application. It never parses geometry, and imports neither torch nor Numba."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from gauge3d import __version__
from gauge3d_service import problems
from gauge3d_service.backend import Backend
from gauge3d_service.guard import Guard
from gauge3d_service.routes import error_maps, files, jobs, page, prometheus, server, sweeps


def create_app(backend: Backend) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        listener = asyncio.create_task(backend.changes.listen())
        yield
        listener.cancel()

    app = FastAPIOffline(
        title="gauge3d",
        summary="Quality scores for compressed point clouds, meshes and Gaussian splats.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        responses=problems.DOCUMENTED,
    )
    app.state.backend = backend
    app.add_middleware(Guard, settings=backend.settings)
    problems.install(app)
    for routes in (jobs, error_maps, sweeps, files, server, prometheus, page):
        app.include_router(routes.router)
    description = app.openapi()  # The guard checks tokens before routing, so FastAPI does not know of them.
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}, {}]
    return app
