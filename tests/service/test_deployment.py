"""The container files pass their linters. `scripts/try-image` builds and runs an image."""

import subprocess
import sys
from pathlib import Path

import yaml

from service.harness import ENVIRONMENT, program

ROOT = Path(__file__).parents[2]


def test_the_dockerfile_passes_hadolint():
    subprocess.run([Path(sys.executable).with_name("hadolint"), ROOT / "docker" / "Dockerfile"], check=True)


def test_the_compose_file_is_valid_needs_a_password_and_publishes_only_the_api():
    command = [program("install-package docker-compose", "docker-compose"), "--profile", "gpu", "config"]

    def config(password):
        variables = ENVIRONMENT | {"GAUGE3D_REDIS_PASSWORD": password, "GAUGE3D_THREADS": "3"}
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    assert "GAUGE3D_REDIS_PASSWORD" in config("").stderr
    services = yaml.safe_load(config("0123abcd").stdout)["services"]
    assert set(services) == {"redis", "api", "worker", "gpu-worker"}
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert services["worker"]["environment"]["GAUGE3D_THREADS"] == "3"
    assert not any("0123abcd" in str(service["command"]) for service in services.values())
