"""Sweeps on the web page, and their reports."""

from dataclasses import replace
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from gauge3d import InputError, Options
from gauge3d.sweep.manifest import read_manifest
from gauge3d.sweep.outputs import write_outputs
from gauge3d.sweep.plan import Comparison
from service.browsing import PHONE, visiting

D1, SCRIPT = Options(["d1"]), "<script>alert(1)</script>"


def test_the_list_tells_which_sweeps_failed_and_why(site, manifest, clouds):
    page, rows, word = site.page, read_manifest(manifest), uuid4().hex
    with site.client() as client:
        results = client.sweep(rows, D1, Comparison(max_bd_rate=["d1_psnr=0"]), name=f"{word} good")
        client.sweep(rows, D1, Comparison(max_bd_rate=["d1_psnr=-60"]), name=f"{word} missed")
        client.sweep([replace(row, distorted=clouds / "empty.ply") for row in rows], D1, name=f"{word} lost")
        with pytest.raises(InputError, match="peak"):
            client.sweep(rows, D1.changed(peak=9), Comparison(None, "pchip", ["d1_psnr=0"], results), name=word)
    site.open(f"sweeps&search={word}")
    expect(page.locator(".badge")).to_have_text(["failed", "failed", "failed", "passed"])
    expect(page.locator(".reason")).to_contain_text(["peak", "the file is empty", "-50.00%", "6 of 6 decodes scored"])
    site.fits()
    site.link(word).click()
    site.says("#status", "peak")
    expect(site.link("ball, =1+1 s2")).to_be_visible()
    site.fits()
    site.open("jobs&all")
    page.get_by_role("link", name="part of a sweep").first.click()
    site.says("h1", word)
    site.click("Delete")
    expect(page.locator(".items a").first).to_have_text(f"{word} lost")
    site.link("Jobs").click()
    expect(page.locator("h1")).to_have_text("Jobs")
    assert page.get_by_role("link", name="part of a sweep").count() == 0


def test_two_sweeps_are_compared_and_a_point_of_either_opens_its_decode(site, manifest):
    page, rows, word = site.page, read_manifest(manifest), uuid4().hex
    with site.client() as client:
        client.sweep(rows[::2], D1, name=f"{word} main")
        client.sweep(rows[1::2], D1, name=f"{word} branch")
    site.open("sweeps")
    site.link(f"{word} branch").click()
    site.link(f"View ball, {SCRIPT} s4").click()
    site.says("#result", rows[3].distorted.name)
    page.go_back()
    page.get_by_text("Compare with another sweep").click()
    page.get_by_label("Search sweeps").fill(f"{word} main")
    expect(page.get_by_label("Baseline").locator("option")).to_have_count(1)
    site.click("Compare")
    site.says("#report h1", f"{SCRIPT} beats =1+1 (baseline): {SCRIPT} needs 50.0% fewer bits")
    site.fits()
    site.fits(".contribution td, figure")
    page.get_by_label("File to download").select_option("results.json")
    name, content = site.download("Download")
    assert name == f"{word} branch.results.json"
    assert b'"=1+1"' in content
    page.get_by_role("link", name="=1+1 (baseline) s8").first.click()
    site.says("h1", "ball, =1+1 s8")
    site.says("#result", rows[4].distorted.name)
    expect(page.get_by_label("Decode", exact=False).first.locator("option")).to_have_count(3)
    site.drawn()


def test_a_link_to_a_report_asks_for_a_token_and_outlasts_a_reload(browser, shared_server, tokens, manifest, tmp_path):
    with visiting(browser, shared_server, tmp_path, tokens["red"]) as site, site.client() as client:
        page = site.page
        client.sweep(read_manifest(manifest), D1, Comparison(max_bd_rate=["d1_psnr=0"]))
        sweep = shared_server.http.get("/v1/sweeps").json()["sweeps"][0]["id"]
        page.goto(f"{site.url}/v1/sweeps/{sweep}/report")
        page.get_by_label("Token").fill("wröng")
        site.click("Sign in")
        site.says("main", "That token is not valid")
        site.fits()
        site.sign_in()
        site.says("#verdict", "Passed")
        page.reload()
        site.says("#verdict", "Passed")
        site.fits()
        site.click("Sign out")
        page.get_by_label("Token").fill(tokens["blue"])
        assert page.evaluate("sessionStorage.length + localStorage.length") == 0
        page.get_by_label("Stay signed in").check()
        site.click("Sign in")
        site.says("main", "there is no sweep")
        (other := page.context.new_page()).goto(site.url)
        expect(other.locator("#team")).to_have_text("Team blue")
        site.click("Sign out")
        expect(other.get_by_label("Token")).to_be_visible()


def test_the_report_opens_from_the_server_and_from_disk(browser, server, manifest, tmp_path):
    with visiting(browser, server, tmp_path, viewport=PHONE) as site, site.client() as client:
        results = client.sweep(read_manifest(manifest), comparison=Comparison(max_bd_rate=["d1_psnr:geometry=0.5"]))
        write_outputs(results, tmp_path, False)
        page = site.page
        page.goto(f"{server.url}/v1/sweeps/{server.http.get('/v1/sweeps').json()['sweeps'][0]['id']}/report")
        site.says("#verdict", "Passed")
        served = page.locator("body").inner_text()
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("body").inner_text() == served
        gate = "BD-rate in d1_psnr on geometry bits is at most +0.5%"
        expect(page.locator("#gates td")).to_have_text(["pass", "ball", SCRIPT, gate, "-50.00%", ""])
        chart = page.get_by_role("img", name="d1_psnr against geometry bits")
        assert [chart.locator(mark).count() for mark in (".curve", "polygon title")] == [2, 6]
        assert page.locator("script, img").count() == 0
        site.fits("#gates td, .contribution td, figure")
