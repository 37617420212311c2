"""Time limits for clients that stop sending. Each would otherwise hold a connection, and perhaps a file, for ever."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any

from starlette.types import Message, Receive

from gauge3d_service.problems import RequestError

_LEAST_BYTES = 16 << 10  # Less than this does not count as progress, or a byte a minute would do.


def within_time(receive: Receive, seconds: float) -> Receive:
    """Refuse a body once the server has waited so long for a little more of it. Its own work does not count."""
    waited, received, has_ended = 0.0, 0, False

    async def receive_in_time() -> Message:
        nonlocal waited, received, has_ended
        start = time.monotonic()
        try:
            async with asyncio.timeout(None if has_ended else seconds - waited):
                message = await receive()
        except TimeoutError:
            detail = f"the request's body stalled: less than {_LEAST_BYTES} bytes of it came in {seconds:g} s"
            raise RequestError(408, "body_stalled", detail, {"Connection": "close"}) from None
        has_ended = not message.get("more_body")
        waited, received = waited + time.monotonic() - start, received + len(message.get("body", b""))
        if received >= _LEAST_BYTES:
            waited, received = 0.0, 0
        return message

    return receive_in_time


class IdleConnections:
    """Closes those of uvicorn's connections that bring no request. Its own limit is lifted by the first byte of one."""

    def __init__(self, seconds: float, keep_alive: float) -> None:
        self._seconds, self._keep_alive = seconds, keep_alive
        self._since: dict[tuple[Any, Any], float] = {}  # By connection and its last request.

    def check(self, connections: Iterable[Any]) -> None:
        now, states = time.monotonic(), [(connection, connection.cycle) for connection in connections]
        idle = [(connection, last) for connection, last in states if last is None or last.response_complete]
        self._since = {key: self._since.get(key, now) for key in idle}
        for (connection, last), since in self._since.items():
            if now - since > self._seconds + (0 if last is None else self._keep_alive):
                connection.transport.close()
