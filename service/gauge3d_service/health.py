"""A container's health check for `gauge3d serve`: exits with 0 if the API answers on GAUGE3D_HOST and GAUGE3D_PORT."""

import sys

import httpx

from gauge3d import Gauge3dError
from gauge3d_workers.settings import Settings


def local_url(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on that address."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def fault(url: str, seconds: float) -> str | None:
    try:
        httpx.get(f"{url}/healthz", timeout=seconds, trust_env=False).raise_for_status()
    except httpx.HTTPError as error:
        return f"the API does not answer at {url}: {error}"
    return None


if __name__ == "__main__":
    try:
        settings = Settings.load()
    except Gauge3dError as error:
        sys.exit(str(error))
    sys.exit(fault(local_url(settings.host, settings.port), 4))
