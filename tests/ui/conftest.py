"""The inspector, in real Chromium.

THREADKEEP_TEST_CHROMIUM  the browser to run; the default is the one on PATH
THREADKEEP_TEST_BROWSER   `required` makes these tests fail without a browser, instead of skipping
"""

import os

import pytest
from playwright.sync_api import expect

from tests.support import browsers

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def site(server):
    """The server that pages are opened on."""
    return server


@pytest.fixture(scope="module")
def chromium_path():
    if path := browsers.find_chromium():
        return path
    give_up = pytest.fail if os.environ.get("THREADKEEP_TEST_BROWSER") == "required" else pytest.skip
    return give_up(browsers.MISSING)


@pytest.fixture(scope="module")
def tab(chromium_path, site):
    """It starts after the server and ends with the module, so that other fixtures can use `asyncio.run`."""
    with browsers.chromium(chromium_path) as browser:
        page = browser.new_context(base_url=site.url).new_page()
        page.goto("/ui")
        yield page


@pytest.fixture
def page(tab, site):
    """Every test also checks that no script failed, the policy held, and nothing was asked of another host."""
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def requested(request):
        if not request.url.startswith((f"{site.url}/ui", f"{site.url}/v1/", "data:")) or "tk_" in request.url:
            faults.append(request.url)

    listeners = {"console": logged, "request": requested, "pageerror": lambda error: faults.append(error.stack)}
    tab.set_viewport_size({"width": 1280, "height": 800})
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
