"""Drives the machine's own Chromium. Playwright's download of a browser is not needed."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

MISSING = "no Chromium was found on PATH, and THREADKEEP_TEST_CHROMIUM names none"


def find_chromium():
    named = os.environ.get("THREADKEEP_TEST_CHROMIUM")
    names = [named] if named else ["chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium(path):
    """Playwright keeps an event loop running in this thread, so `asyncio.run` fails until this ends."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


def address(place, route=""):
    """Where the inspector shows an agent or a stream of the API."""
    return place.path.replace("/v1/", "/ui/", 1) + route


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def visit(page, path):
    """Arrives at an address as the back button does, which costs a fraction of loading the page anew."""
    page.evaluate("path => { history.pushState(null, '', path); dispatchEvent(new PopStateEvent('popstate')); }", path)
    expect(page.get_by_role("main")).to_have_attribute("aria-busy", "false")
