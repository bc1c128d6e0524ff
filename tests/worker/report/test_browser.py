"""In Chromium the page stands alone, with no error, and fits a desktop and a phone."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from support import SMALL, run


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on PATH (Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def failed_report(tmp_path_factory, report):
    return report(run(SMALL / "nowhere", tmp_path_factory.mktemp("failed"), expect=2))


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("kind", ["verified_report", "own_report", "failed_report"])
def test_the_page_alone_loads_cleanly(browser, request, tmp_path, kind, width):
    alone = tmp_path / "report.html"
    shutil.copy(request.getfixturevalue(kind).folder / "report.html", alone)
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(alone.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#standing").bounding_box()["y"] < 800
    page.close()
