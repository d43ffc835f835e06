import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000


@pytest.fixture
def page():
    """A page that can reach nothing beyond this machine, and in which no alert may open."""
    chromium = shutil.which("chromium")
    assert chromium, "These tests need Chromium: apt-get install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, alerts = browser.new_page(viewport={"width": 1500, "height": 1000}), []
        page.set_default_timeout(PATIENCE_MS)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
        yield page
    assert not alerts
