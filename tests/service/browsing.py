"""A real browser on a real service. A test leaves a screenshot of each screen that it checks in its folder."""

import io
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect

from gauge3d import Client
from service.harness import program

DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 390, "height": 800}
# Every test of `site` runs once at each.
SETTINGS = {"open-desktop": ("server", None, DESKTOP), "token-phone": ("shared_server", "red", PHONE)}
# The browser also logs refused requests and the viewer's end, and Swagger UI a warning of its own.
_EXPECTED = ("Failed to load resource", "GPU stall due to ReadPixels", "loseContext", "Could not find component")

expect.set_options(timeout=120_000)


def launch_chromium(playwright):
    flags = ["--disable-quic", "--no-proxy-server", "--disable-background-networking", "--enable-unsafe-swiftshader"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    chromium = program("install-chromium", "chromium", "chromium-browser")
    return playwright.chromium.launch(executable_path=chromium, args=flags)


@dataclass
class Site:
    page: Page
    server: Any
    url: str
    token: str | None
    folder: Path

    def __post_init__(self):
        self._shots = count()
        self._signed_in = self.token is None

    def open(self, fragment=""):
        self.page.goto(f"{self.url}/#{fragment}")
        if not self._signed_in:
            self.sign_in()

    def sign_in(self):
        self.page.get_by_label("Token").fill(f" {self.token} ")
        self.click("Sign in")
        expect(self.page.locator("#team")).to_have_text("Team red")
        self._signed_in = True

    def client(self):
        return Client(self.server.url, token=self.token)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def click(self, name):
        self.button(name).click()

    def says(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def choose(self, field, *paths):
        self.page.set_input_files(f"[name={field}]", paths)

    def drop(self, zone, *paths):
        """As from a file manager, so that a folder arrives as one."""
        self.page.locator(zone).scroll_into_view_if_needed()
        box, session = self.page.locator(zone).bounding_box(), self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in "dragEnter", "dragOver", "drop":
            session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})

    def download(self, name):
        with self.page.expect_download() as download:
            self.click(name)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def drawn(self):
        """Wait until the viewer has drawn all three shapes in full."""
        expect(self.page.locator("#stage[aria-busy=false]")).to_have_attribute("data-drawn", "decode map reference")

    def panes(self):
        """The pixels of the reference, the decode and the map, below their titles."""
        self.drawn()
        stage = self.page.locator("#stage")
        pixels, frame = np.array(Image.open(io.BytesIO(stage.screenshot())).convert("RGB"), int), stage.bounding_box()
        panes = []
        for pane in self.page.locator(".pane").all():
            box = pane.bounding_box()
            x, y = round(box["x"] - frame["x"]), round(box["y"] - frame["y"])
            panes.append(pixels[y + 32 : y + int(box["height"]) - 32, x + 2 : x + int(box["width"]) - 2])
        return panes

    def fits(self, selector="main :is(a, button, select, .bad, .badge, .remarks li):visible"):
        """Nothing of these lies beside the window, and the page does not scroll sideways."""
        self.page.screenshot(path=self.folder / f"screen-{next(self._shots)}.png", full_page=True)
        rights = self.page.locator(selector).evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
        assert max(self.page.evaluate("document.body.scrollWidth"), *rights) <= self.page.viewport_size["width"]


@contextmanager
def visiting(browser, server, folder, token=None, viewport=DESKTOP, url=None):
    """An error in a script, an alert, a request to anywhere else or a token in an address fails the test."""
    url, surprises = url or server.url, []
    own = (url, "blob:", "data:", folder.as_uri())

    def check(address):
        if not address.startswith(own) or (token and token in address):
            surprises.append(address)

    def log(message):
        if message.type in ("error", "warning") and not any(map(message.text.__contains__, _EXPECTED)):
            surprises.append(message.text)

    with browser.new_context(viewport=viewport, ignore_https_errors=url.startswith("https:")) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("dialog", lambda dialog: (dialog.type == "confirm" or surprises.append(dialog), dialog.accept()))
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("console", log)
        page.on("request", lambda request: check(request.url))
        page.on("framenavigated", lambda frame: check(frame.url))
        yield Site(page, server, url, token, folder)
    assert surprises == [], surprises
