"""The web page's main flows in Firefox, and behind a proxy that adds TLS and a prefix."""

import json
import os
import subprocess

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

from gauge3d import Client, Options
from gauge3d.sweep.manifest import read_manifest
from service.browsing import visiting
from service.harness import free_port, program, running

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location /quality/ {{
            proxy_pass {url}/;
            proxy_set_header Host $http_host;
            client_max_body_size 0;
        }}
    }}
}}
"""
# Firefox looks up no name, so that it reaches loopback alone.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "webgl.force-enabled": True,
}


@pytest.fixture
def proxy(shared_server, tmp_path):
    nginx, port = program("install-package nginx", "nginx", "/usr/sbin/nginx"), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out certificate.pem"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, url=shared_server.url))
    with running(nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr", port=port):
        yield f"https://127.0.0.1:{port}/quality"


@pytest.fixture
def report(shared_server, tokens, manifest):
    """The path of a sweep's report, as someone might share it."""
    with Client(shared_server.url, token=tokens["red"]) as client:
        client.sweep(read_manifest(manifest), Options(["d1"]))
    return f"/v1/sweeps/{shared_server.http.get('/v1/sweeps').json()['sweeps'][0]['id']}/report"


@pytest.fixture
def firefox(tmp_path):
    """Playwright needs a build of its own, so Mozilla's client drives the system's."""
    path, port = program("install-package firefox-esr", "firefox-esr", "firefox"), free_port()
    preferences = PREFERENCES | {"marionette.port": port}
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items())
    (tmp_path / "user.js").write_text("\n".join(lines))
    command = path, "--headless", "--marionette", "--no-remote", "--profile", tmp_path
    with running(*command, port=port, env=os.environ | {"HOME": str(tmp_path)}):
        driver = Marionette("127.0.0.1", port)
        driver.start_session({"unhandledPromptBehavior": "ignore"})
        driver.timeout.implicit = 120
        yield driver
        driver.delete_session()


def go_through_the_main_flows(site, report, clouds):
    page = site.page
    page.goto(site.url + report)
    site.sign_in()
    site.says("#verdict", "Scored")
    page.locator("svg a").first.click()
    site.says("#result", "d1_psnr")
    site.drawn()
    site.fits()
    site.link("Score").click()
    site.choose("reference", clouds / "reference.ply")
    site.choose("distorted", clouds / "fine.ply", clouds / "empty.ply")
    site.click("Score")
    site.says("#status", "1 of 2 decodes scored, 1 failed")
    site.fits()
    job = page.url.partition("#job=")[2]
    site.click("Delete")
    expect(page.locator("h1")).to_have_text("Jobs")
    assert site.server.job(job)["code"] == "job_not_found"


def test_the_page_works_behind_a_proxy(browser, proxy, shared_server, tokens, report, clouds, tmp_path):
    with visiting(browser, shared_server, tmp_path, tokens["red"], url=proxy) as site:
        go_through_the_main_flows(site, report, clouds)


def test_the_page_works_in_firefox(firefox, shared_server, tokens, report, clouds, tmp_path):
    def find(selector):
        return firefox.find_element("xpath" if selector.startswith("/") else "css selector", selector)

    def keep_screenshot(name):
        (tmp_path / f"{name}.png").write_bytes(firefox.screenshot(format="binary"))

    firefox.navigate(shared_server.url + report)
    find("[type=password]").send_keys(f" {tokens['red']} ")
    find("//button[.='Sign in']").click()
    find("#report")
    firefox.refresh()
    shown = find("#report").shadow_root
    assert shown.find_element("css selector", "#verdict").text == "Scored, with no gate set"
    keep_screenshot("sweep")
    shown.find_element("css selector", "svg a circle").click()
    find("//td[.='d1_psnr']")
    find("#stage[data-drawn='decode map reference'], #picture img")  # Without a display it may have no WebGL.
    keep_screenshot("decode")

    find("//a[.='Score']").click()
    find("[name=reference]").send_keys(str(clouds / "reference.ply"))
    for name in "fine.ply", "empty.ply":
        find("[name=distorted]").send_keys(str(clouds / name))
        find(f"//li/span[.='{name}']")
    find("//button[.='Score']").click()
    find("//span[.='1 of 2 decodes scored, 1 failed']")
    keep_screenshot("job")
    job = firefox.get_url().partition("#job=")[2]
    find("//button[.='Delete']").click()
    firefox.switch_to_alert().accept()
    find("//h1[.='Jobs']")
    assert shared_server.job(job)["code"] == "job_not_found"
