"""The WSGI application. Each request reads the store anew, so no answer is older than its request."""

import json
from collections.abc import Callable, Collection
from http import HTTPStatus
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from wipgate.policy import to_wire
from wipgate.policy._status import Status

from .._errors import WipgateError
from .dashboard import dashboard, unavailable
from .metrics import METRICS_TYPE, metrics
from .page import NOTHING, WebPage
from .server import host_name

_HEADERS = [
    ("Allow", "GET, HEAD"),
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]


class Body(NamedTuple):
    text: str
    type: str = "text/plain; charset=utf-8"
    policy: str = NOTHING


class Route(NamedTuple):
    of_status: Callable[[Status], Body]
    of_error: Callable[[WipgateError], Body]


def application(read: Callable[[], Status], names: Collection[str], refresh_seconds: int) -> WSGIApplication:
    routes = {
        "/": Route(
            lambda status: _html(dashboard(status, refresh_seconds)),
            lambda error: _html(unavailable(error, refresh_seconds)),
        ),
        "/status.json": Route(
            lambda status: _json(to_wire(status)),
            lambda error: _json({"error": {"code": error.code, "message": str(error)}}),
        ),
        "/metrics": Route(lambda status: Body(metrics(status), METRICS_TYPE), lambda error: Body(f"{error}\n")),
    }

    def answer(request: WSGIEnvironment) -> tuple[HTTPStatus, Body]:
        if host_name(request.get("HTTP_HOST", "")) not in names:
            words = "This server does not answer to that name. Add it with wipgate serve --allow-host NAME.\n"
            return HTTPStatus.MISDIRECTED_REQUEST, Body(words)
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, Body("This server only reads: use GET or HEAD.\n")
        if (route := routes.get(request["PATH_INFO"])) is None:
            return HTTPStatus.NOT_FOUND, Body(f"There is no such page; there are {', '.join(routes)}.\n")
        try:
            return HTTPStatus.OK, route.of_status(read())
        except WipgateError as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, route.of_error(error)

    def app(request: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        code, body = answer(request)
        data = body.text.encode(errors="backslashreplace")
        headers = [
            ("Content-Type", body.type),
            ("Content-Length", str(len(data))),
            ("Content-Security-Policy", f"{body.policy}; frame-ancestors 'none'"),
        ]
        start_response(f"{code.value} {code.phrase}", headers + _HEADERS)
        return [] if request["REQUEST_METHOD"] == "HEAD" else [data]

    return app


def _html(page: WebPage) -> Body:
    return Body(page.html, "text/html; charset=utf-8", page.policy)


def _json(wire: object) -> Body:
    return Body(json.dumps(wire, indent=2) + "\n", "application/json")
