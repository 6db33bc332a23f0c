from contextlib import ExitStack

import pytest

from support.browser import browser  # noqa: F401
from support.morning import serving


@pytest.fixture
def serve():
    """Start a real `wipgate serve` on a free port. Gives the process, with its `url`."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(serving(*arguments))


@pytest.fixture
def views(browser):  # noqa: F811
    """`for browser in views(url)` shows and checks a page on a light desktop, and then on a dark phone."""

    def each(url):
        browser.open(url, width=1280)
        backgrounds = set()
        for width, height, scheme in [(1280, 800, "light"), (360, 640, "dark")]:
            browser.emulate(width=width, height=height, scheme=scheme)
            assert not browser.overflows(), (width, scheme)
            backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
            yield browser
        assert (len(backgrounds), browser.problems()) == (2, [])

    return each
