"""The viewer, checked by the pixels that it draws."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from gauge3d import Options, PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from service.browsing import visiting

NO_WEBGL = "HTMLCanvasElement.prototype.getContext = () => null"


def share(pixels, color):
    return (np.abs(pixels - color).max(axis=2) < 45).mean()


def yellow(pixels):
    return share(pixels, (245, 225, 37))


@pytest.fixture(scope="module")
def holed(tmp_path_factory):
    """A red ball, and blue decodes of it with a large and a small hole on the side that is first turned away."""
    folder, points = tmp_path_factory.mktemp("holed"), sample_cloud(6000).points
    behind = np.linalg.norm(points - points[points[:, 2] == 0].mean(axis=0), axis=1)
    for name, kept, color in ("ball", -1, (220, 30, 30)), ("trou é", 7, (30, 30, 220)), ("pin", 2, (30, 30, 220)):
        own = points[behind > kept]
        write_ply(folder / f"{name}.ply", PointCloud(own, np.full(own.shape, color, np.uint8)))
    return [folder / f"{name}.ply" for name in ("ball", "trou é", "pin")]


def test_a_hole_on_the_far_side_is_found_and_compared_on_one_scale(site, holed):
    page = site.page
    site.open(f"job={site.server.submit(*holed, metric='d1')}")
    site.link("trou é.ply").click()
    reference, decode, damage = site.panes()
    expect(page.locator("#stage")).to_be_in_viewport(ratio=0.5)
    assert min(share(reference, (220, 30, 30)), share(decode, (30, 30, 220))) > 0.3
    assert yellow(damage) == 0
    site.says("#scale", "distance")
    site.says("#result", "d1_mse")
    site.fits()

    site.click("Jump to the worst place")
    reference, decode, damage = site.panes()
    assert yellow(damage[damage.shape[0] // 2 - 9 :, damage.shape[1] // 2 - 9 :][:18, :18]) == 1
    site.fits()
    top = page.get_by_label("Top of the scale").input_value()
    page.get_by_label("Hold across decodes").check()
    site.click("Next")
    site.says("h1", "pin.ply")
    same_view, _, damage = site.panes()
    assert np.array_equal(same_view, reference)
    assert (page.get_by_label("Top of the scale").input_value(), yellow(damage)) == (top, 0)
    page.get_by_label("Hold across decodes").uncheck()
    assert yellow(site.panes()[2]) > 0

    site.click("Previous")
    page.reload()
    site.says("h1", "trou é.ply")
    name, content = site.download("Download PLY")
    assert (name, content[:3]) == ("trou_é.d1.ply", b"ply")


def test_one_camera_moves_all_the_panes_and_a_wipe_divides_two(site, holed):
    page = site.page
    job = site.server.submit(*holed, metric="d1")
    site.server.finish(job)
    site.open(f"job={job}&decode=1")
    first = site.panes()
    box = page.locator(".pane.decode").bounding_box()
    page.mouse.move(x := box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(x + 60, y + 20)
    page.mouse.up()
    turned = site.panes()
    assert not any(map(np.array_equal, first, turned))
    page.locator(".pane.map").hover()
    page.mouse.wheel(0, 350)
    page.wait_for_timeout(100)  # The wheel's event is not awaited.
    red = share(site.panes()[0], (220, 30, 30))
    assert red < 0.5 * share(turned[0], (220, 30, 30))
    page.get_by_label("Point size").fill("-2")
    assert share(site.panes()[0], (220, 30, 30)) < 0.8 * red

    page.get_by_label("Point size").fill("0")
    page.locator(".pane.reference").scroll_into_view_if_needed()
    box, session = page.locator(".pane.reference").bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, offsets in ("touchStart", (-20, 20)), ("touchMove", (-40, 40)), ("touchEnd", ()):
        fingers = [{"x": x + offset, "y": y, "id": number} for number, offset in enumerate(offsets)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert share(site.panes()[0], (220, 30, 30)) > 3 * red
    site.click("Reset view")
    page.get_by_label("Wipe", exact=True).check()
    left, right = np.array_split(site.panes()[0], 2, axis=1)
    assert min(share(left, (220, 30, 30)), share(right, (30, 30, 220))) > 0.15
    assert max(share(right, (220, 30, 30)), share(left, (30, 30, 220))) < 0.01
    site.fits()
    page.get_by_label("Place of the wipe").fill("0")
    assert share(site.panes()[0], (220, 30, 30)) == 0


def test_a_mesh_shows_its_texture_the_right_way_up(site, tmp_path):
    corners = "".join(f"v {x} {y} {x * y / 9}\nvt {x} {y}\n" for x, y in ((0, 0), (1, 0), (1, 1), (0, 1)))
    (tmp_path / "flag.obj").write_text(f"{corners}f 1/1 2/2 3/3 4/4\n")
    for name, top in ("a", (220, 30, 30)), ("b", (30, 220, 30)):
        Image.fromarray(np.repeat([[top] * 16, [(30, 30, 220)] * 16], 8, 0).astype("u1")).save(tmp_path / f"{name}.png")
    with site.client() as client:
        images = {"reference_texture": tmp_path / "a.png", "texture": tmp_path / "b.png"}
        client.score(tmp_path / "flag.obj", [tmp_path / "flag.obj"], Options(["color"], grid_size=32, **images))
    site.open(f"job={site.server.http.get('/v1/jobs').json()['jobs'][0]['id']}&decode=0")
    for pane, top in zip(site.panes(), [(220, 30, 30), (30, 220, 30)], strict=False):
        upper, lower = np.array_split(pane, 2)
        assert min(share(upper, top), share(lower, (30, 30, 220))) > 0.3
        assert share(lower, top) < 0.1
    site.says("#scale", "colour error")
    site.fits()


def test_without_webgl_the_picture_is_shown(site, holed):
    site.page.add_init_script(NO_WEBGL)
    job = site.server.submit(*holed, metric="d1")
    site.server.finish(job)
    site.open(f"job={job}&decode=0")
    assert site.page.locator("#picture img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 900
    site.says("#picture", "WebGL 2 is not available")
    site.fits()


def test_thinning_is_told_and_a_map_with_no_shape_is_its_picture(browser, server, holed, tmp_path):
    def thinned(route):
        body = route.fetch().body()
        assert b'"thinned": null' in body
        route.fulfill(body=body.replace(b'"thinned": null', b'"thinned":"few"'))

    server.finish(job := server.submit(*holed, metric="d1"))
    with visiting(browser, server, tmp_path) as site:
        site.page.route("**/shapes/reference", thinned)
        site.page.route("**/shapes/d1", lambda route: route.fulfill(status=422, json={"detail": "only a picture"}))
        site.open(f"job={job}&decode=0")
        site.says("#shown", "Thinned for display: the reference shows few")
        expect(site.page.locator("#picture img")).to_be_visible()
        site.page.get_by_label("Error map").select_option("color")
        site.drawn()
        expect(site.page.locator("#picture")).to_be_empty()
