"""Jobs are submitted while processes are killed at random. GAUGE3D_TEST_FAULTS=JOBS:SEED sets the size and the seed."""

import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil

from service.harness import Server, eventually, local_results, untimed

JOBS, SEED = map(int, os.environ.get("GAUGE3D_TEST_FAULTS", "30:1").split(":"))
JOBS_PER_KILL = 6
VICTIMS = {"scoring": None, "worker": "gauge3d_workers", "API": "gauge3d_service", "Redis": "redis|valkey", "all": ""}


def answer(server, method, path, **arguments):
    """The answer to a request that is repeated while the service is away."""

    def attempt():
        with suppress(httpx.TransportError):
            response = server.http.request(method, path, **arguments)
            assert response.is_success or response.status_code == 503, response.text
            return response.is_success and response.json()

    return eventually(attempt)


def strike(server, victim, chance):
    if victim == "scoring":
        workers = server.children("gauge3d_workers")
        pids = [child.pid for pid in workers for child in psutil.Process(pid).children() if child.num_threads() > 1]
    else:
        pids = server.children(VICTIMS[victim])
    for pid in pids if victim == "all" else chance.sample(pids, min(1, len(pids))):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_every_accepted_job_ends_once_with_the_right_scores(tmp_path, clouds):
    chance, reference = random.Random(SEED), clouds / "reference.ply"
    decodes = [clouds / name for name in ("fine.ply", "coarse.ply", "normals.ply")]
    requests = [(chance.choice([127, 255, 511]), chance.choices(decodes, k=chance.randint(1, 4))) for _ in range(JOBS)]
    victims = [victim for _ in range(JOBS) for victim in chance.sample(list(VICTIMS), len(VICTIMS))]
    # The cap on attempts is raised, since these kills are no fault of the files.
    flags = "--workers", "2", "--reuse-seconds", "0", "--lease-seconds", "3", "--max-attempts", "20"
    with Server(tmp_path, *flags) as server, ThreadPoolExecutor(JOBS_PER_KILL) as pool:

        def submit(number):
            peak, paths = requests[number]
            parts = [("reference", reference), *(("distorted", path) for path in paths)]
            form = {"data": {"peak": peak}, "files": [(name, (path.name, path.read_bytes())) for name, path in parts]}
            return answer(server, "POST", "/v1/jobs", headers={"Idempotency-Key": str(number)}, **form)["id"]

        ids, struck = [], Counter()
        for start, victim in zip(range(0, JOBS, JOBS_PER_KILL), victims, strict=False):
            submitted = pool.map(submit, range(start, min(start + JOBS_PER_KILL, JOBS)))
            time.sleep(chance.uniform(0.02, 0.25))
            strike(server, victim, chance)
            struck[victim] += 1
            ids += submitted
            # The next kill waits until scoring has resumed, so that it falls on work in progress.
            answer(server, "GET", f"/v1/jobs/{ids[-1]}", params={"wait": 300, "after": 0})
        ended = [answer(server, "GET", f"/v1/jobs/{job_id}", params={"wait": 300}) for job_id in ids]
        assert [answer(server, "GET", f"/v1/jobs/{job_id}") for job_id in ids] == ended
        listed, query = [], {}
        while query.get("cursor", "") is not None:
            page = answer(server, "GET", "/v1/jobs", params=query)
            listed, query = listed + [job["id"] for job in page["jobs"]], {"cursor": page["next_cursor"]}
        print(f"kills: {dict(struck)}; attempts lost: {server.log.count('lost its attempt')}")

    assert sorted(listed) == sorted(set(ids))
    assert [job["status"] for job in ended] == ["succeeded"] * JOBS
    expected = {
        peak: dict(zip(decodes, local_results(reference, decodes, peak=peak), strict=True)) for peak in (127, 255, 511)
    }
    for job, (peak, paths) in zip(ended, requests, strict=True):
        assert untimed(job["results"]) == [expected[peak][path] for path in paths]
