"""Submitting, following and finding jobs on the web page."""

import json
import re
from uuid import uuid4

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import gauge3d
from gauge3d.geometry.sample import sample_cloud
from service.browsing import visiting
from service.harness import stall
from textured_meshes import picture, ring, write_obj


def newest(site, **query):
    return site.server.http.get("/v1/jobs", params=query).json()["jobs"]


def shown_job(site):
    site.says("#status", "decode")
    return site.server.finish(re.search(r"#job=(\w+)", site.page.url)[1])


def test_drops_add_up_and_a_double_click_makes_one_job_that_tells_all(site, clouds, tmp_path):
    cloud, name = sample_cloud(20_000), f"<b>{uuid4()}</b>"
    np.save(tmp_path / "holed.npy", np.where(np.arange(len(cloud))[:, None] % 3, cloud.points, np.nan))
    site.open()
    site.click("Score")
    site.says("#outcome", "Choose a reference")
    site.drop("#reference", clouds / "reference.ply", clouds / "coarse.ply")
    expect(site.page.locator("#outcome")).to_be_empty()
    for path in clouds / "fine.ply", tmp_path / "holed.npy", clouds / "empty.ply", clouds / "fine.ply":
        site.drop("#distorted", path)
    site.click("Score")
    site.says("#outcome", "Keep one reference")
    site.fits()
    site.click("Remove coarse.ply")
    expect(site.page.locator("#outcome")).to_be_empty()
    site.page.get_by_label("Name", exact=True).fill(name)
    site.button("Score").dblclick()
    site.says("#status", "incomplete2 of 3 decodes scored, 1 failed")
    fine, holed, _ = shown_job(site)["results"]
    assert len(newest(site, search=name)) == 1
    expect(site.page.locator("h1")).to_have_text(name)
    site.says("#scores tbody >> nth=0", f"fine.ply{fine['scores']['gauge']:.4f}")
    assert holed["notes"]
    assert holed["skipped"]
    for text in *(note["detail"] for note in holed["notes"]), *holed["skipped"].values(), "(66.7%)":
        site.says("#scores tbody >> nth=1", text)
    site.says("#scores", "empty.ply: the file is empty")
    site.says("#scores thead", "d1_psnr (dB) ↑")
    for text in "PSNR of luma; in dB; higher is better", "Peak of d1, d2127", "gauge-v1", f"{len(cloud):,} points":
        site.says("main", text)
    site.fits()
    assert json.loads(site.download("Download JSON")[1])["results"][0] == fine


def test_meshes_get_their_own_textures_from_loose_files_and_from_folders(site, tmp_path):
    folders = [tmp_path / name for name in ("reference", "decodes/r1", "decodes/r2")]
    for folder, step in zip(folders, (1, 16, 64), strict=True):
        (folder / "maps").mkdir(parents=True)
        points, faces, uvs = ring(6)
        write_obj(folder / "mesh.obj", points, faces, uvs / 1023, "mtllib mesh.mtl", ["skin"])
        (folder / "mesh.mtl").write_text("newmtl skin\nmap_Kd maps\\skin 1.png\n")
        Image.fromarray(picture(0, step=step)).save(folder / "maps/skin 1.png")
        (folder / "encoder.log").write_text("done")
    site.open()
    site.drop("#reference", folders[0] / "mesh.obj", folders[0] / "mesh.mtl")
    site.drop("#reference", folders[0] / "maps/skin 1.png")
    site.drop("#distorted", tmp_path / "decodes")
    site.says("#distorted", "Left out 2 files of other kinds")
    site.page.get_by_text("Options", exact=True).click()
    site.page.get_by_label("color", exact=True).check()
    site.fits()
    site.page.get_by_label("grid_size").fill("64")
    site.click("Score")
    results = shown_job(site)["results"]
    assert [result["distorted"]["name"] for result in results] == ["decodes/r1/mesh.obj", "decodes/r2/mesh.obj"]
    here = gauge3d.Scorer(folders[0] / "mesh.obj", gauge3d.Options(["color"], grid_size=64), "cpu")
    assert [result["scores"] for result in results] == [here.score(own / "mesh.obj").scores for own in folders[1:]]


def test_an_error_advises_an_option_that_the_page_has(site, tmp_path):
    for name, shift in ("here", 0), ("there", 5000):
        np.save(tmp_path / f"{name}.npy", sample_cloud(500).points + shift)
    site.open(f"job={site.server.submit(tmp_path / 'here.npy', tmp_path / 'there.npy', metric='d1')}")
    site.says("#scores", "give the option any_frame")
    site.page.get_by_text("Change the options").click()
    site.page.get_by_label("any_frame").check()
    site.page.get_by_label("peak", exact=True).fill("5000")
    site.click("Score again")
    site.says("#status", "scored1 of 1")
    assert shown_job(site)["results"][0]["details"]["d1"]["peak"] == 5000
    assert list(shown_job(site)["results"][0]["details"]) == ["d1"]


def test_a_job_tells_why_its_reference_is_bad(site, clouds):
    site.open(f"job={site.server.submit(clouds / 'truncated.ply', clouds / 'fine.ply')}")
    site.says("#status", "failed")
    site.says("main > div > .bad", "truncated.ply: ")
    site.fits()


def test_nothing_moves_or_takes_the_focus_as_results_come(site, clouds, tmp_path):
    page, server, word = site.page, site.server, uuid4().hex
    (slow := tmp_path / "slow.ply").write_bytes(
        (clouds / "fine.ply").read_bytes().replace(b"\n", f"\ncomment {word}\n".encode(), 1)
    )
    pipe = stall(server, slow, "red" if site.token else "default")
    try:
        first = server.submit(clouds / "reference.ply", slow, metric="d1", name=f"{word} first")
        while server.job(first, wait=0.05)["status"] == "queued":
            pass
        second, third = (
            server.submit(clouds / "fine.ply", clouds / "coarse.ply", metric="d1", name=word) for _ in "23"
        )
        site.open(f"job={second}")
        site.click("Cancel")
        site.says("#status", "canceled")
        assert [server.job(each)["status"] for each in (first, second, third)] == ["running", "canceled", "queued"]
        site.open(f"job={first}")
        site.says("#status", "running")
        site.button("Cancel").focus()
        place = site.button("Cancel").bounding_box()
        with visiting(page.context.browser, server, tmp_path, site.token, page.viewport_size) as listed:
            listed.open(f"jobs&search={word}")
            (link := listed.link(f"{word} first")).focus()
            before = link.bounding_box()
            server.submit(clouds / "fine.ply", clouds / "empty.ply", name=word)
            pipe.write_bytes(slow.read_bytes())
            expect(listed.page.locator(".badge")).to_have_text(["scored", "canceled", "scored"])
            expect(listed.button("Show newer")).to_be_enabled()
            expect(link).to_be_focused()
            assert link.bounding_box() == before
            listed.click("Show newer")
            expect(listed.page.locator(".badge")).to_have_text(["failed", "scored", "canceled", "scored"])
            listed.fits()
    finally:
        pipe.unlink()
    site.says("#scores", "slow.ply")
    expect(site.button("Cancel")).to_be_focused()
    expect(site.button("Cancel")).to_be_disabled()
    assert site.button("Cancel").bounding_box() == place


def test_an_old_job_is_found_opened_in_view_and_deleted(site, clouds):
    page, word = site.page, uuid4().hex
    with site.client() as client:
        file = client.upload(clouds / "tiny.ply")
    for number in range(22):
        fields = {"reference": file, "distorted": [file], "metrics": ["d1"], "name": f"{word} run{number}."}
        site.server.http.post("/v1/jobs", json=fields).raise_for_status()
    site.open("jobs")
    site.link("Older").click()
    expect(page.locator(".items a").first).to_have_text(f"{word} run1.")
    page.go_back()
    site.link(f"{word} run2.").click()
    expect(page.locator("h1")).to_have_text(f"{word} run2.")
    expect(page.locator("#status")).to_be_in_viewport()
    gone = page.url
    site.click("Delete")
    page.get_by_label("Search").fill(f"{word} RUN2")
    site.click("Search")
    expect(page.locator(".items a")).to_have_text([f"{word} run21.", f"{word} run20."])
    page.goto(gone)
    site.says("main", "there is no job")
    site.link("Server").click()
    site.says("#workers", "ready")
    site.says("#usage", "files")
    site.fits()


def test_an_upload_shows_its_progress_and_trouble_goes_with_its_cause(site, clouds):
    page = site.page
    site.open("jobs")
    expect(page.locator("h1")).to_have_text("Jobs")
    page.context.set_offline(True)
    site.says("#trouble", "The server cannot be reached")
    page.context.set_offline(False)
    expect(page.locator("#trouble")).to_be_empty()
    site.link("Score").click()
    site.choose("reference", clouds / "reference.ply")
    site.choose("distorted", clouds / "fine.ply")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 5000}
    (session := page.context.new_cdp_session(page)).send("Network.enable")
    session.send("Network.emulateNetworkConditions", slow)
    site.click("Score")
    site.says("main", re.compile(r"Sent [\d.]+ kB of \d+ kB"))
    assert 0 < page.get_by_role("progressbar").evaluate("bar => bar.value") < 1
    site.fits()
    site.click("Stop")
    expect(site.button("Score")).to_be_enabled()
    site.says("#distorted", "fine.ply")


def test_a_job_is_made_and_viewed_by_keyboard_alone(site, clouds):
    page = site.page

    def reach(control, key="Enter"):
        control.wait_for()
        for _ in range(25):
            if control.evaluate("control => control.matches(':focus')"):
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {control}")

    site.open()
    for zone, name in ("#reference", "reference.ply"), ("#distorted", "coarse.ply"):
        with page.expect_file_chooser() as chooser:
            reach(page.locator(f"{zone} button").first)
        chooser.value.set_files(clouds / name)
    reach(site.button("Score"))
    reach(site.link("coarse.ply"))
    views = [site.panes()[0]]
    for control, key in (page.locator("#stage"), "ArrowLeft"), (site.button("Reset view"), "Enter"):
        reach(control, key)
        views.append(site.panes()[0])
    assert [np.array_equal(view, views[0]) for view in views] == [True, False, True]


def test_the_api_page_needs_no_other_host_and_submits_a_job(site, clouds):
    page = site.page
    page.goto(f"{site.url}/docs")
    if site.token:
        site.click("Authorize")
        page.locator(".auth-container input").fill(site.token)
        page.get_by_role("button", name="Apply credentials").click()
        site.click("Close")
    form = page.locator(".opblock-post").first
    form.locator(".opblock-summary-control").click()
    site.click("Try it out")
    for field, name in ("reference", "reference.ply"), ("distorted", "fine.ply"):
        form.locator(f"[data-property-name={field}] [type=file]").set_input_files(clouds / name)
    page.wait_for_timeout(500)  # Swagger UI takes in a change after a pause.
    with page.expect_response("**/v1/jobs") as answer:
        site.click("Execute")
    assert answer.value.status == 202, answer.value.text()
    plain = site.server.finish(site.server.submit(clouds / "reference.ply", clouds / "fine.ply"))
    assert site.server.finish(answer.value.json()["id"])["results"][0]["scores"] == plain["results"][0]["scores"]
