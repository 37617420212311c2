"""The API process, as the supervisor starts it. Its argument is the descriptor of the listening socket."""

import resource
import socket
import sys
import tempfile
from functools import cache

import uvicorn

from gauge3d_service.app import create_app
from gauge3d_service.backend import Backend
from gauge3d_service.stalls import IdleConnections
from gauge3d_workers.lifetime import repeat, stop_with_supervisor
from gauge3d_workers.logs import log_as_json
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.files import drop_parts


class Server(uvicorn.Server):
    def __init__(self, backend: Backend) -> None:
        # Idle connections outlast the client's own limit, so that it never reuses one that is being closed.
        app = create_app(backend)
        super().__init__(
            uvicorn.Config(
                app, ws="none", log_config=None, access_log=False, timeout_keep_alive=60, timeout_graceful_shutdown=5
            )
        )
        self.backend = backend
        self.idle = IdleConnections(backend.settings.stall_seconds, self.config.timeout_keep_alive)

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # Once a second.
            self.idle.check(self.server_state.connections)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.backend.changes.close()
        await super().shutdown(sockets)


def _allow_open_files() -> None:
    """A form holds each of its large files open, and a shell's usual limit is 1,024 or 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = max(soft, 10_240) if hard == resource.RLIM_INFINITY else hard  # macOS may refuse more than that.
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def main() -> None:
    stop_with_supervisor()
    _allow_open_files()
    backend = Backend(Settings.load())
    log_as_json("api", backend.settings.log_level)
    drop_parts(backend.files.store.incoming)  # The uploads that a killed API left unfinished.
    tempfile.tempdir = str(backend.files.store.incoming)  # Multipart uploads spool here; /tmp may be held in memory.
    repeat(backend.dispatcher.reap, 1)
    repeat(cache(backend.files.count_older_files), 60)  # Until it has once succeeded.
    repeat(backend.expiry.run, min(60, backend.settings.job_seconds, backend.settings.file_seconds))
    Server(backend).run([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
