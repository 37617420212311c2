"""The web page and the report in headless Chromium. Each test leaves a screenshot in its temporary folder."""

import pytest
from playwright.sync_api import expect, sync_playwright

from gauge3d import Client
from gauge3d.sweep.manifest import read_manifest
from gauge3d.sweep.outputs import write_outputs
from gauge3d.sweep.plan import Comparison
from service.harness import program

DROP = """(zone, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", {dataTransfer}));
}"""
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("install-chromium", "chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic", "--no-proxy-server"])


@pytest.fixture
def page(browser, server, tmp_path):
    """A page on which a dialog, an error or a request to anywhere else fails the test."""
    page, surprises = browser.new_page(viewport={"width": 1200, "height": 800}), []
    own = (server.url, f"blob:{server.url}", tmp_path.as_uri())
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("console", lambda message: message.type == "error" and surprises.append(message.text))
    page.on("request", lambda request: request.url.startswith(own) or surprises.append(request.url))
    yield page
    page.screenshot(path=tmp_path / "screenshot.png", full_page=True)
    page.close()
    assert surprises == []


def test_files_are_scored_and_their_damage_is_shown(page, server, manifest, clouds):
    decode = read_manifest(manifest)[2].distorted
    page.goto(server.url)
    expect(page.locator("#workers")).to_contain_text("ready")
    page.set_input_files("[name=reference]", clouds / "reference.ply")
    page.set_input_files("[name=distorted]", [decode, clouds / "empty.ply"])
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#job-status")).to_contain_text("succeeded (2 of 2, 1 failed)")
    expect(page.locator("#scores td").first).to_have_text(decode.name)
    expect(page.locator("#scores")).to_contain_text("empty.ply: the file is empty")
    page.get_by_role("button", name="d1").click()
    expect(page.locator("#picture img")).to_be_visible()
    assert page.locator("#picture img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 900
    assert page.locator("img").count() == 1


def test_a_job_that_is_gone_does_not_show_the_last_ones_scores(browser, server, clouds):
    job_id = server.submit(clouds / "reference.ply", clouds / "fine.ply")
    with browser.new_page() as page:
        page.goto(f"{server.url}/#job={job_id}")
        expect(page.locator("#job-status")).to_contain_text("succeeded")
        page.goto(f"{server.url}/#job=gone")
        expect(page.locator("#connection")).to_contain_text("there is no job")
        assert page.locator("#job").is_hidden()
        page.go_back()
        expect(page.locator("#scores")).to_be_visible()


def test_the_api_page_needs_no_other_host(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator("body")).to_contain_text("/v1/sweeps/{id}/report")


def test_the_page_asks_for_a_token_and_sends_it(browser, shared_server, tokens, manifest, clouds):
    with Client(shared_server.url, token=tokens["blue"]) as client:
        client.sweep(read_manifest(manifest))
    with browser.new_page() as page:
        page.goto(shared_server.url)
        for token in "wrong", tokens["blue"]:
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
        page.set_input_files("[name=reference]", clouds / "reference.ply")
        page.set_input_files("[name=distorted]", clouds / "fine.ply")
        page.get_by_role("button", name="Score").click()
        page.get_by_role("button", name="d1").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as PLY").click()
        assert download.value.path().read_bytes().startswith(b"ply")
        page.get_by_role("link", name="Report").first.click()
        expect(page.locator("#verdict")).to_have_text("Scored, with no gate set")
        expect(page.locator("table").first).to_have_css("border-collapse", "collapse")


def test_dropped_files_are_scored_with_the_chosen_options(page, server):
    header = "ply\nformat ascii 1.0\nelement vertex 2\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    page.goto(server.url)
    for number, points in enumerate(["0 0 0\n9 0 0\n", "0 1 0\n9 1 0\n"]):
        page.locator(".drop").nth(number).evaluate(DROP, [[f"{number}.ply", f"{header}end_header\n{points}"]])
    page.get_by_label("d1", exact=True).check()
    page.get_by_label("peak").fill("10")
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#scores td")).to_have_text(["1.ply", "24.77", "d1"])  # 10 log10(3 * 10^2 / 1)


def test_the_report_opens_from_the_page_and_from_disk(page, server, manifest, tmp_path):
    with Client(server.url) as client:
        results = client.sweep(read_manifest(manifest), comparison=Comparison(max_bd_rate=["d1_psnr:geometry=0.5"]))
    write_outputs(results, tmp_path)
    page.goto(server.url)
    expect(page.locator("#sweeps")).to_contain_text("=1+1, <script>alert(1)</script>")
    page.get_by_role("link", name="Report").first.click()
    expect(page.locator("#verdict")).to_contain_text("Passed")
    served = page.locator("body").inner_text()
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("body").inner_text() == served
    gate = "BD-rate in d1_psnr on geometry bits is at most +0.5%"
    cells = ["pass", "ball", "<script>alert(1)</script>", gate, "-50.00%", ""]
    expect(page.locator("#gates td")).to_have_text(cells)
    chart = page.get_by_role("img", name="d1_psnr against geometry bits")
    assert [chart.locator(mark).count() for mark in (".curve", "polygon title")] == [2, 6]
    assert page.locator("script, img").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    cells = page.locator("#gates td, .contribution td, figure")
    assert cells.evaluate_all("cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))") <= 390
