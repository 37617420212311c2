"""Where the private Redis of a data folder listens."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

SOCKET = "redis.sock"
_MAX_SOCKET_PATH = 100  # Unix allows 104 to 108 bytes.


@contextmanager
def private_url(data_dir: Path) -> Iterator[str]:
    """The URL of the data folder's Redis, by way of a short link if its path is too long for a socket."""
    socket = data_dir / "redis" / SOCKET
    if len(os.fsencode(socket)) <= _MAX_SOCKET_PATH:
        yield f"unix://{quote(str(socket))}"
        return
    with tempfile.TemporaryDirectory(prefix="gauge3d-", dir="/tmp") as folder:
        Path(folder, SOCKET).symlink_to(socket)
        yield f"unix://{folder}/{SOCKET}"
