"""A container's health check: exits with 0 if a worker on this host is ready. It needs GAUGE3D_REDIS_URL."""

import socket
import sys

from gauge3d_workers.settings import Settings
from gauge3d_workers.store.jobs import connect
from gauge3d_workers.store.roster import Roster

if __name__ == "__main__":
    hosts = [
        worker.name.partition("@")[2]
        for worker in Roster(connect(Settings.load())).workers()
        if worker.status == "ready"
    ]
    sys.exit(socket.gethostname() not in hosts)
