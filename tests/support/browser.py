"""The system's Chromium, driven by Playwright."""

import shutil

import pytest

from tests.support.sandbox import clean_environment

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """One for a module: Playwright's event loop must have ended before another test starts its own."""
    from playwright.sync_api import sync_playwright

    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    if not executable:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        env = clean_environment(tmp_path_factory.mktemp("browser"))
        launched = playwright.chromium.launch(executable_path=executable, args=_QUIET, env=env)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """Fails the test if the page logged an error. Clear `page.errors` of expected ones."""
    opened = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    opened.errors = []
    opened.on("console", lambda message: message.type == "error" and opened.errors.append(message.text))
    opened.on("pageerror", lambda error: opened.errors.append(str(error)))
    yield opened
    errors = list(opened.errors)
    for context in browser.contexts:
        context.close()
    assert errors == []
