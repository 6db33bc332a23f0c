"""What each address answers. Each request reads the store anew, so no answer is older than its request."""

import json
from datetime import datetime
from functools import partial
from http import HTTPStatus

from flask import Blueprint, Response, g, request

from wipgate.policy import to_wire
from wipgate.policy._log import SEQ_MAX, LogQuery
from wipgate.policy._status import PAGE_ROWS, parse_page, parse_search

from .._errors import InputError, WipgateError, accepted
from .._gate.search import search_log, search_tasks
from .._gate.status import ROWS_MAX, read_status
from .._gate.story import read_last_words
from .._store.protocol import Store
from .dashboard import Dashboard
from .metrics import METRICS_TYPE, metrics
from .page import WebPage

# The faults of a request. Any other is the store's.
_STATUSES = {
    "unknown_task": HTTPStatus.NOT_FOUND,
    **dict.fromkeys(
        ["invalid_search", "invalid_page", "invalid_task_name", "invalid_repository"], HTTPStatus.BAD_REQUEST
    ),
}


def pages(store: Store, dashboard: Dashboard) -> Blueprint:
    routes = Blueprint("pages", __name__)

    def board() -> Dashboard:
        return dashboard._replace(keyed=g.keyed, last_words=partial(read_last_words, store))

    @routes.get("/")
    def overview() -> Response:
        return _html(board().overview(read_status(store, None, all_tasks=False)))

    @routes.get("/list")
    def listing() -> Response:
        name, page = _asked("of"), accepted(parse_page(_asked("page")))
        found = read_status(store, None, all_tasks=name == "queue" and page * PAGE_ROWS > ROWS_MAX)
        return _html(board().listing(found, name, page))

    @routes.get("/tasks")
    def tasks() -> Response:
        search = accepted(parse_search(*map(_asked, ("name", "repository", "state", "page", "figure"))))
        return _html(board().tasks(search, search_tasks(store, search)))

    @routes.get("/task")
    def task() -> Response:
        return _html(board().task(board().story(_asked("name"), output=True), _now(store)))

    @routes.get("/log")
    def log() -> Response:
        query = LogQuery(*(_asked(key).strip() for key in LogQuery._fields))
        before = _number(_asked("before").strip())
        return _html(board().log(query, search_log(store, query, before), _now(store), is_newest=before is None))

    @routes.errorhandler(WipgateError)
    def refuse(error: WipgateError) -> Response:
        return _html(board().error(error, is_outage=error.code not in _STATUSES), _status(error))

    return routes


def data(store: Store, dashboard: Dashboard) -> Blueprint:
    routes = Blueprint("data", __name__)

    @routes.get("/status.json")
    def status() -> Response:
        return as_json(to_wire(read_status(store, None, all_tasks=False)))

    @routes.get("/task.json")
    def task() -> Response:
        return as_json(to_wire(dashboard._replace(keyed=g.keyed).story(_asked("name"))))

    @routes.get("/metrics")
    def gauges() -> Response:
        try:
            return Response(metrics(read_status(store, None, all_tasks=False)), content_type=METRICS_TYPE)
        except WipgateError as error:
            return Response(_bytes(f"{error}\n"), _status(error), mimetype="text/plain")

    routes.register_error_handler(WipgateError, lambda error: json_error(error, _status(error)))
    return routes


def as_json(wire: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(json.dumps(wire, indent=2) + "\n", status, mimetype="application/json")


def json_error(error: WipgateError, status: HTTPStatus) -> Response:
    return as_json({"error": {"code": error.code, "message": str(error)}}, status)


def _asked(key: str) -> str:
    return request.args.get(key, "")


def _status(error: WipgateError) -> HTTPStatus:
    return _STATUSES.get(error.code, HTTPStatus.SERVICE_UNAVAILABLE)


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


def _html(page: WebPage, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(_bytes(page.html), status, {"Content-Security-Policy": page.policy}, mimetype="text/html")


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
