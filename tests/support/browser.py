"""A real Chromium, driven by the chromedriver that came with it. Nothing is downloaded."""

import os
from base64 import b64decode

import pytest

from .programs import require


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, *, width=1200, height=800, scheme="light"):
        """`url` may be a Path."""
        self.emulate(width=width, height=height, scheme=scheme)
        # The last page may still be asking a server that is gone.
        self.evaluate("window.fetch = () => new Promise(() => {})")
        self.problems()
        self.driver.get(url if isinstance(url, str) else url.as_uri())

    def emulate(self, *, width, height, scheme):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        """What each visible match reads, on one line. One call, so a page that refreshes cannot change under it."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        return [" ".join(text.split()) for text in self.evaluate(found, selector)]

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 60, poll_frequency=0.05).until(lambda _: condition())

    def problems(self):
        """What the console has said since the last call: blocked content, failed loads, script errors."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def photograph(self, path):
        """The whole page, however long."""
        width, height = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self.driver.execute_cdp_cmd("Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True})
        path.write_bytes(b64decode(shot["data"]))

    def overflows(self):
        return self.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def start_chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = require("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("--headless", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    options.add_argument("--no-proxy-server")
    # Else each page gets a new process, which costs more than its test.
    options.add_argument("--disable-site-isolation-trials")
    options.add_argument("--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        # Chromium does not start as root with its sandbox.
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(require("chromedriver")))


@pytest.fixture(scope="module")
def browser():
    """Import it into a conftest.py."""
    with start_chromium() as driver:
        yield Browser(driver)
