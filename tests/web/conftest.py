from contextlib import ExitStack

import pytest

from support import limits
from support.browser import browser  # noqa: F401
from support.morning import serving

SIZES = {"desktop": (1280, 800), "phone": (360, 640)}
USUAL = {"store": "sqlite", "size": "phone", "scheme": "dark"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "screen" in item.fixturenames and not USUAL.items() <= item.callspec.params.items():
            item.add_marker("long")


@pytest.fixture(params=SIZES)
def size(request):
    return SIZES[request.param]


@pytest.fixture(params=["light", "dark"])
def scheme(request):
    return request.param


@pytest.fixture
def serve():
    """Start a real `wipgate serve` on a free port. Gives the process, with its `url`."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(serving(*arguments))


@pytest.fixture
def served(gate, serve):
    """A server that refreshes each second, with the `gate` of its store."""
    gate.configure(limits(50, 50))
    server = serve("--refresh", 1)
    server.gate = gate
    return server


@pytest.fixture
def screen(browser, store, size, scheme):  # noqa: F811
    """The browser, whose `visit(url)` opens a page at each size, in each scheme, on each store. All but one are long.

    To act, visit a server's `link` first. The page must end with no overflow.
    """

    def visit(url):
        browser.open(url, width=size[0], height=size[1], scheme=scheme)
        browser.until(lambda: browser.evaluate("!document.querySelector('.opening')"))
        assert not browser.overflows()

    browser.visit = visit
    yield browser
    assert not browser.overflows()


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
