"""What the API accepts and refuses, on a server with no worker."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import pytest

from gauge3d import Options
from service.harness import Server, assert_problem


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def http(idle_server):
    return idle_server.http


@pytest.fixture
def stored(http):
    assert http.put(f"/v1/files/{sha256(b'stored')}", content=b"stored").is_success
    return sha256(b"stored")


@pytest.fixture
def submit(http, stored):
    return lambda **changes: http.post("/v1/jobs", json={"reference": stored, "distorted": [stored]} | changes)


def test_a_file_is_stored_once_under_its_hash(http, idle_server):
    content = os.urandom(100)
    name = sha256(content)
    assert http.head(f"/v1/files/{name}").status_code == 404
    assert_problem(http.put(f"/v1/files/{name}", content=content[:-1]), 422, "hash_mismatch")
    assert http.head(f"/v1/files/{name}").status_code == 404
    assert [http.put(f"/v1/files/{name}", content=content).status_code for _ in range(2)] == [201, 200]
    assert http.head(f"/v1/files/{name}").status_code == 200
    assert (idle_server.data_dir / "files" / "teams" / "default" / name[:2] / name).read_bytes() == content
    assert_problem(http.put("/v1/files/reference.ply", content=content), 422, "invalid_request", "sha256")


def test_oversize_uploads_are_refused_and_leave_nothing(http, idle_server):
    content = bytes(100_001)
    path = f"/v1/files/{sha256(content)}"
    for response in (
        http.put(path, content=content),
        http.put(path, content=iter([content[:60_000], content[60_000:]])),
        http.post("/v1/jobs", files={"reference": content, "distorted": b"x"}),
    ):
        assert_problem(response, 413, "body_too_large", "100000")
    assert http.head(path).status_code == 404
    assert list((idle_server.data_dir / "files" / "incoming").iterdir()) == []


def test_a_new_job_is_queued(http, submit, stored):
    name = '<b>"é" =1+1\n.ply'
    response = submit(reference={"sha256": stored, "name": name}, normals=stored, peak=1023, metrics=["msissm"])
    job = response.json()
    assert response.status_code == 202
    assert (job["status"], job["results"], job["error"]) == ("queued", [], None)
    assert job["reference"] == {"name": name, "sha256": stored}
    assert job["options"]["normals"] == {"name": stored, "sha256": stored}
    assert http.get(response.headers["Location"], params={"wait": 0.05}).json() == job
    assert_problem(http.get("/readyz"), 503, "no_worker")
    assert http.get("/healthz").status_code == 200


def test_a_form_may_mix_uploads_and_stored_files(http, stored):
    form = {"reference": stored, "metric": "msissm", "metrics": "msissm"}
    files = [("distorted", ("a.ply", b"a")), ("distorted", (None, stored)), ("normals", ("ñ.ply", b"n"))]
    job = http.post("/v1/jobs", data=form, files=files).json()
    assert job["progress"]["total"] == 2
    assert job["options"]["normals"] == {"name": "ñ.ply", "sha256": sha256(b"n")}


@pytest.mark.parametrize(
    ("changes", "code", "mentions"),
    [
        ({"sovler": "qr"}, "invalid_request", "sovler: unknown field"),
        ({"distorted": []}, "invalid_request", "distorted"),
        ({"peak": True}, "invalid_request", "peak"),
        ({"normals": "normals.ply"}, "invalid_request", "normals"),
        ({"peak": -1}, "invalid_option", "peak"),
        ({"solver": "lu"}, "invalid_option", "fused, qr"),
        ({"metrics": ["psnr"]}, "invalid_option", "msissm"),
        ({"model": "../models/mine"}, "invalid_option", "unknown model"),
        ({"reference": {"sha256": "0" * 64, "name": "absent.ply"}}, "file_not_stored", "absent.ply"),
    ],
)
def test_bad_json_fields_are_named(submit, changes, code, mentions):
    assert_problem(submit(**changes), 422, code, mentions)


@pytest.mark.parametrize(
    ("parts", "code", "mentions"),
    [
        ([], "invalid_request", "distorted"),
        ([("distorted", (None, "decode.ply"))], "invalid_request", "@PATH"),
        ([("distorted", b"d"), ("reference", b"r")], "invalid_request", "more than once"),
        ([("distorted", b"d"), ("device", (None, "cpu"))], "invalid_request", "device: unknown field"),
        ([("distorted", b"d"), ("model", b"weights")], "invalid_request", "model"),
        ([("distorted", b"d"), ("peak", (None, "nan"))], "invalid_option", "peak"),
        ([("distorted", (None, "0" * 64))], "file_not_stored", "PUT"),
    ],
)
def test_a_bad_form_is_refused_before_anything_is_stored(http, parts, code, mentions):
    content = os.urandom(100)
    assert_problem(http.post("/v1/jobs", files=[("reference", content), *parts]), 422, code, mentions)
    assert http.head(f"/v1/files/{sha256(content)}").status_code == 404


def test_a_form_that_was_cut_short_is_refused(http):
    files = [("reference", b"r"), ("distorted", b"first"), ("distorted", bytes(1000))]
    request = http.build_request("POST", "/v1/jobs", files=files)
    headers = {"Content-Type": request.headers["Content-Type"]}
    assert_problem(http.post("/v1/jobs", content=request.read()[:-500], headers=headers), 400, "bad_request")


@pytest.mark.parametrize("count", [4, 40, 400])
def test_a_job_has_a_limit_on_files(http, submit, stored, count):
    assert_problem(submit(distorted=[stored] * count), 413, "too_many_items", "3")
    for decode in b"d", (None, stored):
        files = [("reference", b"r"), *[("distorted", decode)] * count]
        assert_problem(http.post("/v1/jobs", files=files), 413, "too_many_items", "3")


def test_an_option_in_the_url_is_not_ignored(http, stored):
    job = {"reference": stored, "distorted": [stored]}
    row = {"content": "c", "codec": "a", "rate": "r", "reference": stored, "distorted": stored, "bytes": 1}
    for path, body in ("/v1/jobs", job), ("/v1/sweeps", {"rows": [row]}):
        assert_problem(http.post(path, params={"peak": 1023}, json=body), 422, "invalid_request", "peak")


def test_a_form_may_have_more_files_than_the_shell_lets_a_process_open(tmp_path):
    with Server(tmp_path, "--workers", "0", through=["sh", "-c", 'ulimit -Sn 48 && exec "$@"', "sh"]) as server:
        files = [("reference", b"r"), *[("distorted", bytes(1_100_000))] * 48]  # Each is spooled to disk.
        assert server.http.post("/v1/jobs", files=files).status_code == 202


def test_every_other_error_is_a_problem_too(http):
    assert_problem(http.get("/v1/jobs/unknown"), 404, "job_not_found")
    assert_problem(http.get("/v2"), 404, "not_found")
    assert_problem(http.patch("/v1/jobs"), 405, "method_not_allowed")
    assert_problem(http.get("/v1/jobs/unknown?wait=nan"), 422, "invalid_request", "wait")
    assert_problem(http.get("/v1/jobs/unknown?wiat=1"), 422, "invalid_request", "wiat")
    assert_problem(http.get("/v1/jobs?cursor=next"), 422, "invalid_request", "cursor")
    for path in "/v1/jobs", "/v1/sweeps":
        assert_problem(http.post(path, data={"reference": "r"}), 415, "unsupported_media_type", "application/json")
    for media_type, status, code in (
        ("application/json", 422, "invalid_request"),
        ("multipart/form-data", 400, "bad_request"),
    ):
        assert_problem(http.post("/v1/jobs", content=b"{\xff", headers={"Content-Type": media_type}), status, code)


def test_foreign_hosts_and_origins_are_refused(http, idle_server):
    for host in ("example.com", "localhost.example.com:80", "["):
        assert_problem(http.get("/v1/jobs", headers={"Host": host}), 403, "foreign_host")
    for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
        assert_problem(http.post("/v1/jobs", headers={"Origin": origin}), 403, "foreign_origin")
    for headers in ({"Host": "localhost:9000"}, {"Host": "[::1]:9000"}, {"Origin": idle_server.url}):
        assert http.get("/v1/jobs", headers=headers).status_code == 200


def test_jobs_are_listed_newest_first_by_cursor(http, submit):
    newest = [submit().json()["id"] for _ in range(5)][::-1]
    listed, query = [], {"limit": 2}
    while True:
        page = http.get("/v1/jobs", params=query).json()
        listed += [job["id"] for job in page["jobs"]]
        if page["next_cursor"] is None:
            break
        query["cursor"] = page["next_cursor"]
        submit()
    assert listed[:5] == newest
    assert len(set(listed)) == len(listed)


def test_cancel_ends_long_polls_and_delete_forgets(http, idle_server, submit):
    job_id = submit().json()["id"]
    with ThreadPoolExecutor(50) as pool:
        # More polls than the API has threads: they must not keep the cancel from being served.
        polls = [pool.submit(http.get, f"/v1/jobs/{job_id}?wait=300", timeout=60) for _ in range(50)]
        assert idle_server.job(job_id, wait=0.5)["status"] == "queued"
        canceled = http.post(f"/v1/jobs/{job_id}/cancel").json()
        assert canceled["status"] == "canceled"
        assert [poll.result().json() for poll in polls] == [canceled] * 50
    assert http.delete(f"/v1/jobs/{job_id}").status_code == 204
    assert_problem(http.delete(f"/v1/jobs/{job_id}"), 404, "job_not_found")
    assert job_id not in http.get("/v1/jobs").text


def test_openapi_describes_every_option_in_both_forms(http):
    response = http.get("/openapi.json")
    content = response.json()["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]
    expected = {"reference", "distorted", "name", *(option.name for option in fields(Options))}
    assert [set(form["schema"]["properties"]) for form in content.values()] == [expected] * 2
    assert "#/$defs" not in response.text
    assert "openapi.json" in http.get("/docs").text
