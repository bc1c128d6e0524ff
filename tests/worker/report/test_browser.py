"""In Chromium and Firefox the page stands alone, fits a desktop and a phone, and follows a dark theme."""

import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from support import SMALL, run

pytestmark = pytest.mark.sweep
CHROMIUM_OFFLINE = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} (Debian has it)")


def share_of_white(png):
    return np.mean(imread(io.BytesIO(png))[..., :3].min(axis=2) > 0.97)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = program("chromium", "chromium-browser")
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def failed_report(tmp_path_factory, report):
    return report(run(SMALL / "nowhere", tmp_path_factory.mktemp("failed"), expect=2))


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (360, "dark")])
@pytest.mark.parametrize("kind", ["verified_report", "own_report", "failed_report"])
def test_in_chromium_the_page_alone_loads_cleanly(browser, request, tmp_path, kind, width, theme):
    alone = tmp_path / "report.html"
    shutil.copy(request.getfixturevalue(kind).folder / "report.html", alone)
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=theme), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(alone.as_uri())
    white = share_of_white(page.screenshot(full_page=True))
    assert white > 0.5 if theme == "light" else white < 0.005  # the figures change too
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#standing").bounding_box()["y"] < 800
    page.close()


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (500, "dark")])
def test_in_firefox_the_page_fits_and_follows_the_theme(own_report, tmp_path, width, theme):
    settings = FIREFOX_OFFLINE | {"ui.systemUsesDarkTheme": int(theme == "dark")}
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{key}", {json.dumps(own)});\n' for key, own in settings.items())
    )
    picture, page = tmp_path / "page.png", (own_report.folder / "report.html").as_uri()
    options = ["--headless", "--no-remote", "--profile", tmp_path, f"--window-size={width}", "--screenshot", picture]
    subprocess.run([program("firefox-esr", "firefox"), *options, page], check=True, capture_output=True, timeout=300)
    pixels, white = imread(picture), share_of_white(picture.read_bytes())
    assert pixels.shape[1] == width  # the picture is of the whole page, so an overflow would widen it
    assert white > 0.5 if theme == "light" else white < 0.005
    assert (
        np.all(np.abs(pixels[..., :3] - np.array([0, 0x9E, 0x73]) / 255) < 0.01, axis=2).sum() > 500
    )  # a fold's green
