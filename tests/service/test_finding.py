"""Names, searches, and the ways from a sweep to its decodes and to another sweep."""

from uuid import uuid4

import pytest

from gauge3d import Client, Options
from gauge3d.sweep.manifest import read_manifest
from gauge3d_service import listing
from service.harness import assert_problem, run_gauge3d


def found(server, kind, **query):
    return server.http.get(f"/v1/{kind}", params=query).json()[kind]


def test_the_command_names_jobs_and_sweeps_and_a_search_finds_them(server, clouds, manifest, tmp_path):
    flags = "--server", server.url, "--metric", "d1", "--name", f"Élan {(commit := uuid4().hex)}"
    assert run_gauge3d("score", clouds / "reference.ply", clouds / "fine.ply", *flags).returncode == 0
    assert run_gauge3d("sweep", manifest, "--out", tmp_path, "--no-figures", *flags).returncode == 0
    [job], [sweep] = (found(server, kind, search=f"{commit[:9].upper()} e\u0301lan") for kind in ("jobs", "sweeps"))
    assert (job["name"], job["sweep"], sweep["name"]) == (flags[-1], None, flags[-1])
    assert commit not in (tmp_path / "results.json").read_text()
    assert found(server, "jobs", search=f"{commit} fine.ply") == [job]
    assert found(server, "jobs", search=f"{commit} coarse.ply") == []
    assert found(server, "jobs", in_sweep=False)[0] == job
    assert found(server, "jobs", in_sweep=True)[0]["sweep"] == server.job(sweep["jobs"][0])["sweep"] == sweep["id"]


@pytest.mark.parametrize("limit", [1, 2, 50])
def test_a_search_that_is_cut_short_goes_on_where_it_stopped(monkeypatch, limit):
    monkeypatch.setattr(listing, "_MOST_SEARCHED", 4)

    def newest(team, count, before):
        return [(str(number), number) for number in range((before or 31) - 1, 0, -1)][:count]

    seen, cursor = [], "31"
    while cursor:
        items, cursor = listing.Page(limit=limit, cursor=cursor).of("", newest, lambda id: id if "1" in id else None)
        seen += items
    assert seen == [str(number) for number in range(30, 0, -1) if "1" in str(number)]


def test_a_stored_sweep_is_the_baseline_of_another_of_its_team(shared_server, tokens, manifest):
    rows = read_manifest(manifest)
    for team, own in ("red", rows[::2]), ("red", rows[1::2]), ("blue", rows):
        with Client(shared_server.url, token=tokens[team]) as client:
            client.sweep(own, Options(["d1"]))
    new, old = (sweep["id"] for sweep in found(shared_server, "sweeps", limit=2))
    http, blue = shared_server.http, {"Authorization": f"Bearer {tokens['blue']}"}
    results = http.get(f"/v1/sweeps/{new}/report", params={"baseline": old, "file": "results.json"}).json()
    assert [row["percent"] for row in results["bd_rate"] if row["score"] == "d1_psnr"] == pytest.approx([-50, -50])
    theirs = http.get("/v1/sweeps", headers=blue).json()["sweeps"][0]["id"]
    assert_problem(http.get(f"/v1/sweeps/{new}/report", params={"baseline": theirs}), 404, "sweep_not_found")
    for row, decode in zip(rows[1::2], http.get(f"/v1/sweeps/{new}/decodes").json()["decodes"], strict=True):
        result = shared_server.job(decode["job"])["results"][decode["result"]]
        assert (decode["rate"], result["distorted"]["name"]) == (row.rate, row.distorted.name)
    assert_problem(http.get(f"/v1/sweeps/{new}/decodes", headers=blue), 404, "sweep_not_found")
    shape = f"/v1/jobs/{decode['job']}/results/0/shapes/reference"
    assert http.get(shape).status_code == 200
    assert_problem(http.get(shape, headers=blue), 404, "job_not_found")
