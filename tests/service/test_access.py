"""Tokens, teams and limits."""

import hashlib
import json
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from gauge3d import Client
from gauge3d.sweep.manifest import read_manifest
from gauge3d_service.supervisor import with_token
from gauge3d_workers.settings import Settings
from service.harness import Server, assert_problem, eventually, run_gauge3d


@pytest.fixture
def blue(shared_server, tokens):
    headers = {"Authorization": f"Bearer {tokens['blue']}"}
    with httpx.Client(base_url=shared_server.url, headers=headers, trust_env=False, timeout=600) as http:
        yield http


def put(http, content):
    sha256 = hashlib.sha256(content).hexdigest()
    return sha256, http.put(f"/v1/files/{sha256}", content=content)


def test_beyond_loopback_a_token_is_generated_and_printed_once(tmp_path, capsys):
    assert with_token(Settings(data_dir=tmp_path)).teams == {}
    public = Settings(data_dir=tmp_path, host="0.0.0.0")
    [secret] = with_token(public).teams
    assert len(secret) > 40
    assert secret in capsys.readouterr().err
    assert with_token(public).teams == {secret: "default"}
    assert capsys.readouterr().err == ""
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600


def test_every_endpoint_but_the_health_checks_needs_a_token(shared_server, tokens):
    with httpx.Client(base_url=shared_server.url, trust_env=False) as http:
        paths = http.get("/openapi.json").json()["paths"]
        for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Basic {tokens['red']}"}:
            answers = [(path, http.request(verb, path, headers=headers)) for path in paths for verb in paths[path]]
            assert {path for path, answer in answers if answer.status_code != 401} == {"/healthz", "/readyz"}
        assert_problem(refusal := http.get("/v1/jobs"), 401, "unauthorized")
        assert refusal.headers["WWW-Authenticate"] == "Bearer"
    assert shared_server.http.get("/v1/jobs", headers={"Host": "scores.example"}).status_code == 200
    assert_problem(
        shared_server.http.get("/v1/jobs", headers={"Origin": "http://other.example"}), 403, "foreign_origin"
    )


def test_the_token_is_checked_before_the_body_is_sent(shared_server):
    url = httpx.URL(shared_server.url)
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(
            b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\nExpect: 100-continue\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_the_command_takes_its_token_from_a_variable(shared_server, tokens, clouds):
    arguments = "score", clouds / "reference.ply", clouds / "fine.ply", "--server", shared_server.url
    assert run_gauge3d(*arguments, GAUGE3D_TOKEN=tokens["red"]).returncode == 0
    refused = run_gauge3d(*arguments)
    assert (refused.returncode, "GAUGE3D_TOKEN" in refused.stderr) == (3, True)


def test_a_team_cannot_tell_anothers_jobs_and_sweeps_from_none(shared_server, blue, tokens, manifest):
    with Client(shared_server.url, token=tokens["red"]) as client:
        client.sweep(read_manifest(manifest))
    sweep = shared_server.http.get("/v1/sweeps").json()["sweeps"][0]
    for kind, real, part in ("jobs", sweep["jobs"][0], "/results/0/error-map"), ("sweeps", sweep["id"], "/report"):
        assert real not in blue.get(f"/v1/{kind}").text
        for verb, end in ("GET", ""), ("GET", part), ("POST", "/cancel"), ("DELETE", ""):
            theirs, none = (blue.request(verb, f"/v1/{kind}/{name}{end}") for name in (real, "0" * 32))
            assert (theirs.status_code, theirs.text.replace(real, "0" * 32)) == (404, none.text)
        assert shared_server.http.get(f"/v1/{kind}/{real}").json()["status"] == "succeeded"


def test_a_team_cannot_tell_that_another_has_a_file_or_its_result(shared_server, blue, clouds):
    content = (clouds / "fine.ply").read_bytes().replace(b"1.0\n", b"1.0\ncomment unreleased\n", 1)
    sha256, _ = put(shared_server.http, content)
    request = {"json": {"reference": sha256, "distorted": [sha256]}, "headers": {"Idempotency-Key": "same"}}

    def seconds(http):
        job = http.get(http.post("/v1/jobs", **request).headers["location"], params={"wait": 300}).json()
        return job["results"][0]["seconds"]

    assert seconds(shared_server.http) > 0
    assert blue.head(f"/v1/files/{sha256}").status_code == 404
    assert_problem(blue.post("/v1/jobs", **request), 422, "file_not_stored")
    assert put(blue, content)[1].status_code == 201
    assert seconds(blue) > 0


def test_logs_and_figures_follow_a_job_and_hold_no_secret(shared_server, tokens, clouds):
    job_id = shared_server.submit(clouds / "reference.ply", clouds / "coarse.ply", peak="321")
    eventually(lambda: f"job {job_id} succeeded" in shared_server.log)
    records = [json.loads(line) for line in shared_server.log.splitlines() if job_id in line]
    assert sorted((item["role"], item["job"], item["team"]) for item in records) == [
        (role, job_id, "red") for role in ("api", "worker")
    ]
    assert not any(secret in shared_server.log for secret in tokens.values())
    figures = eventually(lambda: (now := shared_server.figures()).get(("gauge3d_stage_seconds_total", "score")) and now)
    assert figures["gauge3d_workers", "ready"] == 1
    assert figures["gauge3d_cache_misses_total", "reference"] >= 1


@pytest.mark.parametrize("kind", ["jobs", "sweeps"])
def test_an_idempotency_key_makes_one_job_of_many_requests(idle_server, kind):
    sha256, _ = put(idle_server.http, os.urandom(9))
    row = {"content": "c", "codec": "a", "rate": "1", "bytes": 9, "reference": sha256, "distorted": sha256}
    request = {"reference": sha256, "distorted": [sha256]} if kind == "jobs" else {"rows": [row]}

    def post(key, **changes):
        return idle_server.http.post(f"/v1/{kind}", json=request | changes, headers={"Idempotency-Key": kind + key})

    with ThreadPoolExecutor(8) as pool:
        [first] = {answer.headers["location"] for answer in pool.map(post, "a" * 8)}
    assert_problem(post("a", peak=3), 422, "idempotency_key_reused")
    assert post("b").headers["location"] != first


def uploads_in(data_dir):
    return [path.name for path in data_dir.glob("files/*/**/*") if path.is_file()]


def test_a_full_queue_and_a_missing_redis_say_when_to_come_back(tmp_path):
    with Server(tmp_path, "--workers", "0", "--max-queued", "2") as server:
        sha256, _ = put(server.http, b"stored")

        def post():
            return server.http.post("/v1/jobs", json={"reference": sha256, "distorted": [sha256]})

        first, _, refusal = post(), post(), post()
        assert_problem(refusal, 429, "queue_full")
        assert (refusal.headers["Retry-After"], server.figures()["gauge3d_jobs", "queued"]) == ("5", 2)
        server.http.post(f"{first.headers['location']}/cancel")
        assert post().status_code == 202

        server.process.send_signal(signal.SIGSTOP)  # So that it does not start Redis again.
        try:
            os.kill(*server.children("redis|valkey"), signal.SIGKILL)
            for refusal in post(), put(server.http, b"new")[1]:
                assert_problem(refusal, 503, "redis_unavailable")
                assert "Retry-After" in refusal.headers
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert uploads_in(tmp_path) == [sha256]


def test_a_full_disk_keeps_nothing_of_an_upload(tmp_path):
    with Server(tmp_path, "--workers", "0", "--min-free-bytes", 2**62) as server:
        sha256, declared = put(server.http, b"content")
        chunked = server.http.put(f"/v1/files/{sha256}", content=iter([b"con", b"tent"]))
        for refusal in declared, chunked, server.http.post("/v1/jobs", files={"reference": b"r", "distorted": b"d"}):
            assert_problem(refusal, 507, "disk_full")
        assert uploads_in(tmp_path) == []


def test_no_field_names_a_path_or_a_url(idle_server, clouds):
    sha256, _ = put(idle_server.http, b"stored")
    for field in "reference", "normals", "model":
        for place in str(clouds / "fine.ply"), (clouds / "fine.ply").as_uri(), f"{idle_server.url}/healthz":
            request = {"reference": sha256, "distorted": [sha256], field: place}
            assert idle_server.http.post("/v1/jobs", json=request).status_code == 422
