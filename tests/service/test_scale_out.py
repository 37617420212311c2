"""Workers that share only Redis and a store with the API."""

import hashlib
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest
from kombu.exceptions import OperationalError
from redis import Redis

from gauge3d import Client
from gauge3d.sweep.local import run_sweep
from gauge3d.sweep.manifest import read_manifest
from gauge3d_service.private_redis import answers, find_redis
from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.dispatch import Dispatcher, create_celery
from gauge3d_workers.store.jobs import connect
from service.harness import (
    ENVIRONMENT,
    Command,
    Server,
    assert_problem,
    eventually,
    free_port,
    local_results,
    program,
    running,
    untimed,
)


@pytest.fixture
def redis_url(tmp_path):
    """A Redis on TCP, with a password."""
    port, settings = free_port(), tmp_path / "redis.conf"
    settings.write_text(f"bind 127.0.0.1\nport {port}\nrequirepass redis-password\nsave ''\n")
    with running(find_redis(), settings, port=port, cwd=tmp_path):
        with Redis.from_url(url := f"redis://:redis-password@127.0.0.1:{port}/0") as redis:
            eventually(lambda: answers(redis))
        yield url


def wakeups_after_one(url):
    settings = Settings(redis_url=url)
    with connect(settings) as redis:
        Dispatcher(redis, settings).wake()
        return redis.llen(keys.WAKEUPS)


@pytest.mark.parametrize(
    "form", ["redis://{user}@{host}/3", "redis://{user}@{host}?db=3", "unix://{user}@{socket}?db=3"]
)
def test_messages_go_to_the_database_that_holds_the_jobs(tmp_path_factory, form):
    port, path = free_port(), tmp_path_factory.mktemp("r") / "redis.sock"
    login = "--user", "default", "off", "--user", "scores", "on", ">a;b%2F+c", "~*", "&*", "+@all"
    flags = "--bind", "127.0.0.1", "--port", port, "--unixsocket", path, *login
    with running(find_redis(), *flags, port=port, cwd=path.parent):
        eventually(path.exists)
        assert wakeups_after_one(form.format(user="scores:a;b%252F+c", host=f"127.0.0.1:{port}", socket=path)) == 1


def test_the_queue_checks_the_certificate_of_redis(tmp_path):
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = program("install-package openssl", "openssl")
    subprocess.run([openssl, *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = "--tls-port", port, "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"
    with running(find_redis(), "--bind", "127.0.0.1", "--port", 0, *tls, port=port, cwd=tmp_path):
        url = f"rediss://127.0.0.1:{port}/0"
        assert wakeups_after_one(f"{url}?ssl_ca_certs={certificate}") == 1
        with (
            create_celery(Settings(redis_url=url)).connection() as connection,
            pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"),
        ):
            connection.ensure_connection(max_retries=0)


def test_two_workers_finish_a_sweep_through_s3_and_outlast_its_absence(tmp_path, redis_url, manifest, clouds):
    port, bucket = free_port(), tmp_path / "s3" / "scores"
    bucket.mkdir(parents=True)
    rclone = program("install-rclone", "rclone"), "serve", "s3", "--addr", f"127.0.0.1:{port}", bucket.parent
    access = {"RCLONE_AUTH_KEY": '"tester,s3-password"', "RCLONE_CONFIG": os.devnull, "HOME": str(tmp_path)}
    variables = {
        "GAUGE3D_REDIS_URL": redis_url,
        "GAUGE3D_STORE_URL": "s3://scores/service",
        "GAUGE3D_FILE_CACHE_BYTES": "400000",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "s3-password",
        "NO_PROXY": "127.0.0.1",
    }
    rows = [replace(row, content=f"c{peak}", peak=peak) for peak in (99.0, 255.0) for row in read_manifest(manifest)]
    with ExitStack() as stack:
        s3 = stack.enter_context(ExitStack())
        s3.enter_context(running(*rclone, port=port, env=access))
        server = stack.enter_context(Server(tmp_path / "api", "--workers", "0", **variables))
        workers = [
            stack.enter_context(Command("Workers ready", "worker", "--data-dir", tmp_path / name, **variables))
            for name in "ab"
        ]
        client = stack.enter_context(Client(server.url))
        assert client.sweep(rows)["bd_rate"] == run_sweep(rows, device="cpu")["bd_rate"]
        assert client.error_map(rows[0].reference, rows[0].distorted)["png"].startswith(b"\x89PNG")
        for worker in workers:
            eventually(lambda worker=worker: "succeeded" in worker.log)
        subprocess.run([sys.executable, "-m", "gauge3d_workers.health"], env=ENVIRONMENT | variables, check=True)
        assert [path.name for path in (tmp_path / "api").rglob("*") if path.is_file()] == ["serve.lock"]

        (large := tmp_path / "large.bin").write_bytes(os.urandom(20 << 20))  # It goes in several parts.
        [stored] = bucket.rglob(client.upload(large)["sha256"])
        assert hashlib.sha256(stored.read_bytes()).hexdigest() == stored.name

        paused = [psutil.Process(pid) for worker in workers for pid in worker.children()]
        for process in paused:
            process.suspend()
            stack.callback(process.resume)
        job_id = server.submit(clouds / "reference.ply", clouds / "coarse.ply", large)
        s3.close()
        for process in paused:
            process.resume()
        assert_problem(server.post(clouds / "reference.ply", clouds / "fine.ply"), 503, "store_unavailable")
        eventually(lambda: any("store is unavailable" in worker.log for worker in workers))
        s3.enter_context(running(*rclone, port=port, env=access))
        expected = local_results(clouds / "reference.ply", [clouds / "coarse.ply", large])
        assert untimed(server.finish(job_id)["results"]) == expected
        for name in "ab":
            eventually(lambda name=name: sum(map(size, (tmp_path / name).glob("cache/0/*"))) <= 400_000)
        assert "-password" not in "".join(command.log for command in (server, *workers))


def size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def test_a_worker_joins_through_a_shared_folder(tmp_path, redis_url, clouds):
    variables = {"GAUGE3D_REDIS_URL": redis_url, "GAUGE3D_STORE_URL": (tmp_path / "shared folder").as_uri()}
    with (
        Server(tmp_path / "api", "--workers", "0", **variables) as server,
        Command("Workers ready", "worker", "--data-dir", tmp_path / "worker", **variables),
    ):
        job = server.finish(server.submit(clouds / "reference.ply", clouds / "fine.ply"))
    assert untimed(job["results"]) == local_results(clouds / "reference.ply", [clouds / "fine.ply"])
