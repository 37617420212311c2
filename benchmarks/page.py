"""How soon the web page's viewer shows the loot pair, from a click on a decode that it has never drawn."""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright

import gauge3d
from benchmarks.interfaces import mark_as_new, settings_for, with_marker
from benchmarks.measure import milliseconds, print_rows
from gauge3d_service.supervisor import run_service

# Each is timed to the second frame after it holds, by when the browser has put it on the screen.
STAGES = {
    "the pair": "stage.dataset.drawn?.match(/decode.* reference/)",
    "with its error map": "stage.dataset.drawn === 'decode map reference'",
    "with every point": "stage.getAttribute('aria-busy') === 'false'",
}
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
FLAGS = ["--disable-background-networking", "--disable-quic", "--no-proxy-server", "--enable-unsafe-swiftshader"]


def run(args: argparse.Namespace) -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        run_service(settings_for(Path(name), args.device)) as url,
        gauge3d.Client(url) as client,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS) as browser,
    ):
        loot, runs = args.data / "clouds/loot", []
        pair = [with_marker(loot / file, Path(name, file)) for file in ("reference.ply", "octree_r06.ply")]
        for _ in range(args.repeats):
            for path in pair:
                mark_as_new(path)
            client.score(pair[0], pair[1:])
            job = httpx.get(f"{url}/v1/jobs", trust_env=False).json()["jobs"][0]["id"]
            with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
                page.goto(f"{url}/#job={job}")
                runs.append(_view(page, pair[1].name))
    print_rows([{stage: milliseconds(statistics.median(run[stage] for run in runs)) for stage in STAGES}], 0)


def _view(page: Page, decode: str) -> dict[str, float]:
    (link := page.get_by_role("link", name=decode)).hover()
    start, times = time.perf_counter(), {}
    link.click()
    page.locator("#stage").wait_for(state="attached")
    for stage, condition in STAGES.items():
        page.wait_for_function(f"() => {condition}", timeout=300_000)
        page.evaluate(PAINTED)
        times[stage] = time.perf_counter() - start
    return times
