"""Processes are killed in the middle of a job, and the job still ends as it should."""

import socket
from contextlib import contextmanager

import pytest
from redis import Redis

from gauge3d_workers.store import keys
from gauge3d_workers.store.sockets import private_url
from service.harness import Command, Server, eventually, has_ended, kill, local_results, stall, untimed


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("s") / "data", "--lease-seconds", "6", "--reuse-seconds", "0") as server:
        yield server


def submit(server, clouds):
    return server.submit(clouds / "reference.ply", clouds / "fine.ply", clouds / "coarse.ply")


@contextmanager
def job_in_progress(server, clouds):
    """Hold a worker in the middle of a job for the length of the block."""
    decode = clouds / "coarse.ply"
    pipe = stall(server, decode)
    job_id = submit(server, clouds)
    with pipe.open("wb") as writer:
        pipe.unlink()
        pipe.write_bytes(decode.read_bytes())
        yield job_id, lambda: writer.write(decode.read_bytes())


def assert_scored(server, clouds, job_id):
    job = server.finish(job_id)
    assert job["status"] == "succeeded"
    decodes = [clouds / "fine.ply", clouds / "coarse.ply"]
    assert untimed(job["results"]) == local_results(clouds / "reference.ply", decodes)


def test_a_slow_job_keeps_its_lease_over_a_restart_of_redis_and_can_be_canceled(victim, clouds):
    with job_in_progress(victim, clouds) as (job_id, release):
        kill(*victim.children("redis|valkey"))
        eventually(lambda: victim.http.get("/readyz").is_success)
        assert victim.job(job_id, wait=9)["status"] == "running"
        assert f"job {job_id} lost" not in victim.log
        assert victim.http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "canceled"
        release()
    assert_scored(victim, clouds, submit(victim, clouds))
    assert victim.job(job_id)["status"] == "canceled"


def test_cancel_stops_a_file_that_would_never_end(victim, clouds):
    with job_in_progress(victim, clouds) as (job_id, _):
        scoring = victim.http.get("/v1/workers").json()["workers"][0]["pid"]
        victim.http.post(f"/v1/jobs/{job_id}/cancel")
        eventually(lambda: has_ended(scoring))
    assert_scored(victim, clouds, submit(victim, clouds))


def test_the_scoring_process_is_killed_and_then_its_replacement(victim, clouds):
    def scoring_process():
        return victim.http.get("/v1/workers").json()["workers"][0]["pid"]

    with job_in_progress(victim, clouds) as (job_id, _):
        kill(first := scoring_process())
    waiting = submit(victim, clouds)
    eventually(lambda: scoring_process() != first)
    kill(scoring_process())
    assert_scored(victim, clouds, waiting)
    assert_scored(victim, clouds, job_id)


def test_the_job_of_a_killed_scoring_process_does_not_wait_for_its_lease(tmp_path, clouds):
    with Server(tmp_path, "--lease-seconds", "100000") as server:
        with job_in_progress(server, clouds) as (job_id, _), private_url(tmp_path) as url, Redis.from_url(url) as redis:
            [lease] = redis.keys(keys.lease("*"))
            redis.persist(lease)
            eventually(lambda: redis.ttl(lease) > 0)  # The watchdog has seen the attempt.
            kill(server.http.get("/v1/workers").json()["workers"][0]["pid"])
        assert_scored(server, clouds, job_id)


def test_a_killed_api_leaves_no_half_uploaded_file(victim):
    address, incoming = victim.http.base_url, victim.data_dir / "files" / "incoming"
    with socket.create_connection((address.host, address.port)) as upload:
        upload.sendall(
            f"PUT /v1/files/{'0' * 64} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf".encode()
        )
        eventually(lambda: list(incoming.iterdir()))
        kill(*victim.children("gauge3d_service"))
    assert victim.http.get("/healthz").is_success
    assert list(incoming.iterdir()) == []


def test_a_job_ends_while_redis_is_down(victim, clouds):
    with job_in_progress(victim, clouds) as (job_id, release):
        kill(*victim.children("redis|valkey"))
        release()
    eventually(lambda: victim.http.get("/readyz").is_success)
    assert_scored(victim, clouds, job_id)
    assert_scored(victim, clouds, submit(victim, clouds))


def test_the_worker_the_api_and_redis_are_all_killed(victim, clouds):
    with job_in_progress(victim, clouds) as (job_id, _):
        scoring = victim.http.get("/v1/workers").json()["workers"][0]["pid"]
        kill(*victim.children())
        eventually(lambda: has_ended(scoring))
    eventually(lambda: victim.http.get("/readyz").is_success)
    assert_scored(victim, clouds, job_id)


def test_a_killed_supervisor_is_succeeded_and_a_hanging_file_fails_alone(tmp_path, clouds):
    folder = tmp_path / ("long" * 30)
    decodes = [clouds / "fine.ply", clouds / "notes.ply", clouds / "coarse.ply"]
    with Server(folder, "--workers", "0") as first:
        stall(first, decodes[1])
        job_id = first.submit(clouds / "reference.ply", *decodes)
        orphans, [api] = first.children(), first.children("gauge3d_service")
        kill(first.process.pid)
        eventually(lambda: has_ended(api))

    limits = ("--item-seconds", "5", "--max-attempts", "1", "--lease-seconds", "4")
    with Server(folder, "--workers", "0") as second:
        assert all(map(has_ended, orphans))
        with Command("Workers ready: 1", "worker", "--data-dir", folder, *limits):
            job = second.finish(job_id)
    assert (job["status"], job["progress"]["failed"]) == ("succeeded", 1)
    assert job["results"][1]["error"]["code"] == "time_limit"
    assert job["results"][1]["error"]["detail"].startswith("notes.ply: ")
    assert untimed(job["results"][::2]) == local_results(clouds / "reference.ply", decodes[::2])


def test_sigterm_lets_the_running_job_end(tmp_path, clouds):
    with Server(tmp_path) as server:
        children, [api] = server.children(), server.children("gauge3d_service")
        with job_in_progress(server, clouds) as (job_id, release):
            server.process.terminate()
            eventually(lambda: has_ended(api))
            release()
        assert server.process.wait(60) == 0
        assert all(map(has_ended, children))
    with Server(tmp_path, "--workers", "0") as server:
        assert server.job(job_id)["status"] == "succeeded"
        assert_scored(server, clouds, job_id)
