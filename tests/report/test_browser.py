import os
import shutil
from pathlib import Path

import pytest

from spillover.reporting.page import report
from spillover_graphlib.settings import Settings

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Chromium cannot start its sandbox as root.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(
            executable_path=chromium, args=OFFLINE, chromium_sandbox=not is_root
        )
        yield browser.new_page(offline=True)
        browser.close()


def test_the_page_works_offline_on_a_desk_and_a_phone(tab, built, ask):
    ask(built, "<img src=x onerror=alert(1)>", 1)
    address = Path(report(built, Settings()).facts["path"]).as_uri()
    complaints, requests = [], []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address)

    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert tab.inner_text("h1") == "<b>lake"
    assert tab.inner_text(".finding") == "Found 1 in <img src=x onerror=alert(1)>."
    assert tab.evaluate("getComputedStyle(document.body).maxWidth") != "none"
    drawn = tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * 5
    for width in (1400, 340):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width

    for name in ("data-top-hashtags.svg", "data-topics.csv"):
        with tab.expect_download() as download:
            tab.click(f'a[download="{name}"]')
        assert download.value.suggested_filename == name
        content = Path(download.value.path()).read_text("utf-8")
        assert ("चुनाव" if name.endswith("svg") else "वोट") in content

    tab.evaluate(
        """document.body.append(
            Object.assign(document.createElement("script"), {text: "window.ran = true"}))"""
    )
    assert tab.evaluate("window.ran") is None
