"""Quotas, stalled clients, and the releases, Redis servers and buckets that are refused."""

import hashlib
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import pytest
from redis import Redis

from gauge3d_service.private_redis import answers, find_redis
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.files import FileStore
from gauge3d_workers.store.jobs import connect
from gauge3d_workers.store.quota import QuotaError
from gauge3d_workers.store.release import announce_release
from gauge3d_workers.store.roster import Roster, WorkerInfo
from gauge3d_workers.store.sockets import private_url
from service.harness import ENVIRONMENT, Server, assert_problem, eventually, free_port, run_gauge3d, running


@pytest.fixture(scope="module")
def strict(tmp_path_factory, tokens):
    pairs = ",".join(f"{team}:{secret}" for team, secret in tokens.items())
    flags = "--workers", "0", "--team-bytes", "1000", "--stall-seconds", "1"
    with Server(tmp_path_factory.mktemp("s") / "data", *flags, GAUGE3D_TOKENS=pairs) as server:
        server.http.headers["Authorization"] = f"Bearer {tokens['red']}"
        yield server


def test_a_team_keeps_to_its_quota_sees_its_use_and_can_make_room(strict, tokens):
    def put(content, chunked=False, team="red"):
        body, headers = iter([content]) if chunked else content, {"Authorization": f"Bearer {tokens[team]}"}
        return strict.http.put(f"/v1/files/{hashlib.sha256(content).hexdigest()}", content=body, headers=headers)

    named = {"reference": b"r" * 300, "distorted": b"d" * 300}
    job = strict.http.post("/v1/jobs", files=named).headers["location"]
    assert put(b"u" * 400).status_code == 201
    assert strict.http.get("/v1/usage").json() == {"team": "red", "files": 3, "bytes": 1000, "quota_bytes": 1000}
    form = strict.http.post("/v1/jobs", files=named | {"distorted": b"x"})
    for refusal in put(b"x"), put(b"x", chunked=True), form:
        assert_problem(refusal, 507, "quota_exceeded", "uses 1,000 of its 1,000 bytes")
    assert (put(b"u" * 400).status_code, put(b"x", team="blue").status_code) == (200, 201)

    assert strict.http.delete("/v1/files").json()["bytes"] == 600
    strict.http.delete(job)
    assert strict.http.delete("/v1/files").json() == {"team": "red", "files": 0, "bytes": 0, "quota_bytes": 1000}
    assert [path.read_bytes() for path in strict.data_dir.glob("files/*/**/*") if path.is_file()] == [b"x"]


def test_uploads_at_the_same_time_cannot_pass_the_quota_together(redis, settings, files):
    limited = FileStore(redis, settings.model_copy(update={"team_bytes": 500}))

    def add(number):
        with suppress(QuotaError):
            return limited.add("red", BytesIO(bytes([number]) * 100))

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(add, range(16))))) == 5
    assert limited.quota.usage("red").bytes == 500


def test_by_default_one_of_several_teams_cannot_fill_the_disk(redis, settings, files, tokens, monkeypatch):
    pairs = ",".join(f"{team}:{secret}" for team, secret in tokens.items())
    shared = FileStore(redis, settings.model_copy(update={"tokens": pairs, "min_free_bytes": 0}))
    real = shutil.disk_usage(settings.data_dir)

    def small_disk(_):
        return real._replace(free=1000 - sum(path.stat().st_size for path in files.store.root.glob("teams/*/*/*")))

    monkeypatch.setattr(shutil, "disk_usage", small_disk)
    shared.add("red", BytesIO(b"r" * 800))
    with pytest.raises(QuotaError):
        shared.quota.check("red", "0" * 64, 1)
    assert (shared.quota.usage("blue").quota_bytes, files.quota.usage("red").quota_bytes) == (160, None)


def answer_to(server, head, pieces=()):
    """All that the server sends before it closes the connection. The pieces follow the head slowly."""
    address = server.http.base_url
    with socket.create_connection((address.host, address.port), timeout=60) as connection:
        connection.sendall(head.encode())
        with suppress(ConnectionError):
            for piece in pieces:
                time.sleep(0.3)
                connection.sendall(piece)
        return connection.makefile("rb").read()


def test_requests_that_stall_are_cut_off_and_slow_ones_are_not(strict, tokens):
    def head(line, kind, length=100_000):
        fields = f"Authorization: Bearer {tokens['red']}\r\nContent-Type: {kind}\r\nContent-Length: {length}"
        return f"{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{fields}\r\n\r\n"

    stalled = [
        head(f"PUT /v1/files/{'0' * 64}", "application/octet-stream", 9) + "half",
        head("POST /v1/jobs", "multipart/form-data; boundary=x") + "--x\r\n",
        head("POST /v1/sweeps", "application/json") + "{",
    ]
    with ThreadPoolExecutor(8) as pool:
        refusals = [pool.submit(answer_to, strict, text) for text in stalled]
        silent = [pool.submit(answer_to, strict, text) for text in ("", "PUT /v1/files/0 HTTP/1.1\r\nHo")]
        slow = answer_to(strict, head("POST /v1/sweeps", "application/json", 120_000), [b" " * 20_000] * 6)
    assert all(
        answer.result().startswith(b"HTTP/1.1 408") and b"body_stalled" in answer.result() for answer in refusals
    )
    assert [answer.result() for answer in silent] == [b"", b""]
    assert slow.startswith(b"HTTP/1.1 422")
    assert list((strict.data_dir / "files" / "incoming").iterdir()) == []


def health(package, **variables):
    command = [sys.executable, "-m", f"{package}.health"]
    outcome = subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert "Traceback" not in outcome.stderr
    return outcome.returncode, outcome.stderr


def test_the_health_checks_follow_the_settings_and_say_what_is_wrong(server, tmp_path):
    assert health("gauge3d_service", GAUGE3D_HOST="0.0.0.0", GAUGE3D_PORT=str(server.http.base_url.port)) == (0, "")
    assert health("gauge3d_workers", GAUGE3D_DATA_DIR=str(server.data_dir)) == (0, "")
    status, message = health("gauge3d_workers", GAUGE3D_DATA_DIR=str(tmp_path))
    assert (status, "GAUGE3D_REDIS_URL" in message) == (1, True)


def test_a_worker_of_another_release_neither_starts_nor_goes_on(tmp_path, clouds):
    with Server(tmp_path) as server, private_url(tmp_path) as url, connect(Settings(redis_url=url)) as redis:
        redis.set(keys.RELEASE, "9.0.0")
        job_id = server.submit(clouds / "reference.ply", clouds / "fine.ply")
        outcome = run_gauge3d("worker", "--data-dir", tmp_path)
        assert (outcome.returncode, "the service has 9.0.0" in outcome.stderr) == (3, True)
        eventually(lambda: "the service has 9.0.0" in server.log)
        assert server.job(job_id)["started_at"] is None


def test_a_worker_that_does_not_check_its_release_gets_no_message_and_is_not_ready(redis):
    redis.lpush("gauge3d:wakeups", "for release 0.2.0")
    redis.lpush(keys.WAKEUPS, "for this one")
    Roster(redis).announce(WorkerInfo(name="old", pid=1, status="ready", version="0.2.0"), 60)
    announce_release(redis)
    assert redis.keys("gauge3d:wakeups*") == [keys.WAKEUPS]
    [worker] = Roster(redis).workers()
    assert (worker.status, "has gauge3d 0.2.0" in worker.error) == ("failed", True)


def test_a_redis_cluster_is_refused_in_a_sentence(tmp_path):
    port = free_port()
    flags = "--bind", "127.0.0.1", "--port", port, "--cluster-enabled", "yes", "--cluster-port", free_port()
    with running(find_redis(), *flags, port=port, cwd=tmp_path), Redis("127.0.0.1", port) as redis:
        eventually(lambda: answers(redis))
        redis.execute_command("CLUSTER ADDSLOTS", *range(16384))
        url = f"redis://127.0.0.1:{port}"
        outcome = run_gauge3d("serve", "--data-dir", tmp_path / "data", "--port", 0, "--redis-url", url)
    assert outcome.returncode == 2
    assert "that is a Redis Cluster" in outcome.stderr.splitlines()[-1]
    assert "Traceback" not in outcome.stderr


class BucketThatCannotBeListed(BaseHTTPRequestHandler):
    """Answers as AWS does without s3:ListBucket, for a store that has been prepared."""

    def do_HEAD(self):
        self.send_response(200 if self.path.endswith("/format") else 403)
        self.send_header("Content-Length", "2")
        self.end_headers()


def test_a_bucket_that_answers_403_for_a_missing_file_is_explained_at_the_start(tmp_path):
    with HTTPServer(("127.0.0.1", 0), BucketThatCannotBeListed) as bucket:
        threading.Thread(target=bucket.serve_forever, daemon=True).start()
        variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{bucket.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "s3-password",
            "NO_PROXY": "127.0.0.1",
        }
        outcome = run_gauge3d("serve", "--data-dir", tmp_path, "--store-url", "s3://scores/service", **variables)
        bucket.shutdown()
    assert outcome.returncode == 3
    assert "s3:ListBucket" in outcome.stderr.splitlines()[-1]
