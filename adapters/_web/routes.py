"""What each address answers. Each request reads the store anew, so no answer is older than its request."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from wipgate.policy import to_wire
from wipgate.policy._log import SEQ_MAX
from wipgate.policy._status import PAGE_ROWS, parse_page, parse_search

from .._errors import InputError, WipgateError, accepted
from .._gate.search import search_tasks
from .._gate.status import ROWS_MAX, read_status
from .._gate.story import read_events
from .._store.protocol import Store
from .dashboard import Dashboard
from .metrics import METRICS_TYPE, metrics
from .page import NOTHING, WebPage

Query = Mapping[str, str]


class Body(NamedTuple):
    text: str
    type: str = "text/plain; charset=utf-8"
    policy: str = NOTHING


class Route(NamedTuple):
    """`of_error` is also told whether the fault is the store's, and not the request's."""

    of_query: Callable[[Query], Body]
    of_error: Callable[[WipgateError, bool], Body]


def routes(store: Store, board: Dashboard) -> dict[str, Route]:
    def html(page_of: Callable[[Query], WebPage]) -> Route:
        return Route(lambda query: _html(page_of(query)), lambda error, out: _html(board.error(error, is_outage=out)))

    def listing(query: Query) -> WebPage:
        name, page = query.get("of", ""), accepted(parse_page(query.get("page", "")))
        return board.listing(
            read_status(store, None, all_tasks=name == "queue" and page * PAGE_ROWS > ROWS_MAX), name, page
        )

    def tasks(query: Query) -> WebPage:
        search = accepted(parse_search(*(query.get(key, "") for key in ("name", "repository", "state", "page"))))
        return board.tasks(search, search_tasks(store, search))

    def log(query: Query) -> WebPage:
        task, repository, before = (query.get(key, "").strip() for key in ("task", "repository", "before"))
        found = read_events(store, task or None, repository or None, None, None, PAGE_ROWS + 1, _number(before))
        return board.log(found, _now(store), is_newest=not before, task=task, repository=repository)

    return {
        "/": html(lambda _: board.overview(read_status(store, None, all_tasks=False))),
        "/list": html(listing),
        "/tasks": html(tasks),
        "/task": html(lambda query: board.task(board.show(query.get("name", "")), _now(store))),
        "/log": html(log),
        "/status.json": Route(lambda _: _json(to_wire(read_status(store, None, all_tasks=False))), _json_error),
        "/task.json": Route(lambda query: _json(to_wire(board.show(query.get("name", "")))), _json_error),
        "/metrics": Route(
            lambda _: Body(metrics(read_status(store, None, all_tasks=False)), METRICS_TYPE),
            lambda error, _: Body(f"{error}\n"),
        ),
    }


def _number(text: str) -> int | None:
    if not text:
        return None
    if text.isascii() and text.isdigit() and len(text) < len(str(SEQ_MAX)):
        return int(text)
    raise InputError("invalid_page", "The event to go back from must be a number.")


def _now(store: Store) -> datetime:
    """By the store's clock, which dated all that the page shows."""
    with store.read() as transaction:
        return transaction.now()


def _html(page: WebPage) -> Body:
    return Body(page.html, "text/html; charset=utf-8", page.policy)


def _json(wire: object) -> Body:
    return Body(json.dumps(wire, indent=2) + "\n", "application/json")


def _json_error(error: WipgateError, _: bool) -> Body:
    return _json({"error": {"code": error.code, "message": str(error)}})
