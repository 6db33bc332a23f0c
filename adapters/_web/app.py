"""The WSGI application: whom it answers, with which status, and with which headers."""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from .._errors import WipgateError
from .routes import Body, Route
from .server import host_name

_HEADERS = [
    ("Allow", "GET, HEAD"),
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
# The faults of a request. Any other is the store's.
_STATUSES = {
    "unknown_task": HTTPStatus.NOT_FOUND,
    **dict.fromkeys(
        ["invalid_search", "invalid_page", "invalid_task_name", "invalid_repository"], HTTPStatus.BAD_REQUEST
    ),
}


def application(routes: Mapping[str, Route], names: Collection[str]) -> WSGIApplication:
    def answer(request: WSGIEnvironment) -> tuple[HTTPStatus, Body]:
        if host_name(request.get("HTTP_HOST", "")) not in names:
            words = "This server does not answer to that name. Add it with wipgate serve --allow-host NAME.\n"
            return HTTPStatus.MISDIRECTED_REQUEST, Body(words)
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, Body("This server only reads: use GET or HEAD.\n")
        if (route := routes.get(request["PATH_INFO"])) is None:
            return HTTPStatus.NOT_FOUND, Body(f"There is no such page; there are {', '.join(routes)}.\n")
        try:
            return HTTPStatus.OK, route.of_query(dict(parse_qsl(request.get("QUERY_STRING", ""))))
        except WipgateError as error:
            code = _STATUSES.get(error.code, HTTPStatus.SERVICE_UNAVAILABLE)
            return code, route.of_error(error, code is HTTPStatus.SERVICE_UNAVAILABLE)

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
