"""Real `gauge3d` processes for the service's tests."""

import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gauge3d import Options, Result, Scorer
from gauge3d_workers.store.records import file_name

GAUGE3D = (sys.executable, "-m", "gauge3d_cli")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("GAUGE3D_", "AWS_"))}
PATIENCE = 600  # The first worker ever compiles the kernels.


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def program(installer, *names):
    """The first of these programs that is on PATH. Without one the test skips, except in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH; run scripts/{installer}")
    return found


def kill(*pids):
    assert pids
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: all(map(has_ended, pids)))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, port, **arguments):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **arguments) as process:
        try:
            eventually(lambda: is_open(port) or process.poll() is not None)
            assert process.poll() is None
            yield
        finally:
            process.kill()


def stall(server, file, team="default"):
    """Store a pipe in place of `file`: a worker that reads it waits until the test writes."""
    pipe = server.data_dir / "files" / file_name(team, hashlib.sha256(file.read_bytes()).hexdigest())
    pipe.parent.mkdir(parents=True, exist_ok=True)
    if not pipe.is_fifo():  # A worker may be waiting for the one that is there, and would never see a new one.
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
    return pipe


def run_gauge3d(*arguments, cwd=None, **variables):
    command = [*GAUGE3D, *map(str, arguments)]
    return subprocess.run(
        command, env=ENVIRONMENT | variables, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE
    )


def local_results(reference, distorted, **options):
    return untimed(Scorer(reference, Options(**options), "cpu").score_all(distorted))


def untimed(results):
    return [replace(Result.from_dict(item) if isinstance(item, dict) else item, seconds=0) for item in results]


def assert_problem(response, status, code, mentions=""):
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert set(problem) == {"type", "title", "status", "detail", "code"}
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert mentions in problem["detail"]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Command:
    """A command that runs until it is stopped. Entering waits for it to print `ready`."""

    def __init__(self, ready, *arguments, through=(), **variables):
        self._variables = ENVIRONMENT | variables
        self._ready = ready
        self._arguments = [*through, *GAUGE3D, *map(str, arguments), "--device", "cpu"]

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("a")
        self.process = subprocess.Popen(self._arguments, env=self._variables, stderr=self._log)
        try:
            eventually(lambda: re.search(self._ready, self.log) or self.process.poll() is not None)
            assert self.process.poll() is None
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)
        print(self.log)
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def children(self, pattern=""):
        """The process ids of the command's own children whose command line matches."""
        children = psutil.Process(self.process.pid).children()
        found = []
        for child in children:
            with suppress(psutil.NoSuchProcess):
                found += [child.pid] if re.search(pattern, " ".join(child.cmdline())) else []
        return found


class Server(Command):
    def __init__(self, data_dir, *flags, **variables):
        super().__init__(r"Serving on (\S+)\n", "serve", "--port", "0", "--data-dir", data_dir, *flags, **variables)
        self.data_dir = data_dir

    def __enter__(self):
        super().__enter__()
        self.url = re.search(self._ready, self.log)[1]
        # A connection for each request, so that none is left over from an API that a test has killed.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, limits=limits)
        return self

    def post(self, reference, *distorted, **fields):
        parts = [("reference", reference), *(("distorted", path) for path in distorted)]
        files = [(field, (path.name, path.read_bytes())) for field, path in parts]
        return self.http.post("/v1/jobs", files=files, data=fields)

    def submit(self, *files, **fields):
        response = self.post(*files, **fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job_id, **query):
        return self.http.get(f"/v1/jobs/{job_id}", params=query).json()

    def figures(self):
        """What Prometheus would read, by name and label."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {(item.name, *item.labels.values()): item.value for family in families for item in family.samples}

    def finish(self, job_id):
        return self.job(job_id, wait=300)
