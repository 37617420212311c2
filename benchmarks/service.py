"""What the service adds to the library: delay, the cost of polls, and memory. Needs Linux."""

import argparse
import asyncio
import hashlib
import random
import re
import statistics
import tempfile
import time
from itertools import repeat
from pathlib import Path

import httpx
import psutil

import gauge3d
from benchmarks.measure import medians, milliseconds, print_rows
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d_service.supervisor import run_service
from gauge3d_workers.settings import Settings

CLIENTS, POLL_SECONDS, JOBS, REFERENCES = 50, 8, 2000, 50


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = Settings(
            data_dir=folder / "service", port=0, workers=1, device=args.device, reuse_seconds=0, log_level="warning"
        )
        with run_service(settings) as url, httpx.Client(base_url=url, timeout=600, trust_env=False) as http:
            rows, job_id = _small_job(http, folder, args.device, 10 * args.repeats)
            for pause, pace in (0.1, "each ten times a second"), (0, "with no pause"):
                times = asyncio.run(_polls(http.base_url, job_id, pause))
                cuts = statistics.quantiles(times, n=100)
                figure = f"p50 {milliseconds(cuts[49])}, p99 {milliseconds(cuts[98])}"
                rows[f"polls by {CLIENTS} clients, {pace}"] = f"{figure}, {len(times) / POLL_SECONDS:,.0f} a second"
            rows["API's peak memory in a 1 GB upload"] = _upload(http)
            rows[f"worker's memory after each fifth of {JOBS:,} jobs"] = _many_jobs(http, folder)
    print_rows([{"measure": measure, "result": figure} for measure, figure in rows.items()], 2)


def _stored_pair(http: httpx.Client, folder: Path, points: int) -> tuple[list[Path], dict[str, object]]:
    cloud, paths = sample_cloud(points), [folder / "reference.ply", folder / "decode.ply"]
    write_ply(paths[0], cloud)
    write_ply(paths[1], gauge3d.PointCloud(cloud.points // 2 * 2, cloud.colors // 16 * 16))
    with gauge3d.Client(str(http.base_url)) as client:
        reference, decode = map(client.upload, paths)
    return paths, {"reference": reference, "distorted": [decode]}


def _score(http: httpx.Client, request: dict[str, object]) -> str:
    job = http.get(http.post("/v1/jobs", json=request).headers["location"], params={"wait": 300}).json()
    assert job["status"] == "succeeded", job
    assert job["results"][0]["seconds"] > 0, "the result was reused"
    return job["id"]


def _small_job(http: httpx.Client, folder: Path, device: str, repeats: int) -> tuple[dict[str, str], str]:
    """Like is set against like: a new peak makes the worker prepare the reference again, as `score` does."""
    (reference, decode), request = _stored_pair(http, folder, 10_000)
    scorer, peaks = gauge3d.Scorer(reference, device=device), iter(range(1024, 1 << 30))
    works = {
        "library, new": lambda: gauge3d.score(reference, decode, device=device, peak=1023),
        "REST, new": lambda: _score(http, request | {"peak": next(peaks)}),
        "library, prepared": lambda: scorer.score(decode),
        "REST, prepared": lambda: _score(http, request),
    }
    times, rows = medians(works, repeats), {}
    for kind in "new", "prepared":
        library, rest = times[f"library, {kind}"], times[f"REST, {kind}"]
        figure = (
            f"{milliseconds(rest)} against the library's {milliseconds(library)}: {milliseconds(rest - library)} more"
        )
        rows[f"a job of 10,000 points, {kind} reference"] = figure
    return rows, _score(http, request)


async def _polls(url: httpx.URL, job_id: str, pause: float) -> list[float]:
    """Over bare sockets, because an HTTP library in this one process would cost more than the server does."""
    request = f"GET /v1/jobs/{job_id} HTTP/1.1\r\nHost: {url.host}\r\n\r\n".encode()
    times, end = [], time.perf_counter() + POLL_SECONDS

    async def client(chance: random.Random) -> None:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        while time.perf_counter() < end:
            await asyncio.sleep(chance.uniform(0, 2 * pause))
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            times.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(*(client(random.Random(seed)) for seed in range(CLIENTS)))
    return times


def _upload(http: httpx.Client) -> str:
    (api,) = (child for child in psutil.Process().children() if "gauge3d_service" in child.cmdline())
    megabyte, digest = random.randbytes(10**6), hashlib.sha256()
    for chunk in repeat(megabyte, 1000):
        digest.update(chunk)
    http.put(f"/v1/files/{digest.hexdigest()}", content=repeat(megabyte, 1000)).raise_for_status()
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{api.pid}/status").read_text())[0]
    return f"{int(peak) * 1024 / 1e6:.0f} MB"


def _many_jobs(http: httpx.Client, folder: Path) -> str:
    """More references take turns than the worker keeps, so that every job prepares one and drops another."""
    _, request = _stored_pair(http, folder, 3000)
    worker, sizes = psutil.Process(http.get("/v1/workers").json()["workers"][0]["pid"]), []
    for number in range(1, JOBS + 1):
        _score(http, request | {"peak": 1024 + number % REFERENCES})
        if number % (JOBS // 5) == 0:
            sizes.append(f"{worker.memory_info().rss / 1e6:.0f}")
    return f"{', '.join(sizes)} MB"
