"""The application: whom it answers, and with which headers."""

from collections.abc import Collection
from http import HTTPStatus

from flask import Flask, Response, abort, g, request
from werkzeug.exceptions import HTTPException

from .._store.protocol import Store
from .access import has_key, is_foreign
from .actions import actions
from .dashboard import Dashboard
from .page import NOTHING
from .routes import data, pages
from .server import host_name

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def application(store: Store, board: Dashboard, names: Collection[str], key: str) -> Flask:
    """A view finds in `g.keyed` whether its request may act and read output."""
    app = Flask(__name__, static_folder=None)
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    # It would redirect to an address without a proxy's prefix.
    app.url_map.merge_slashes = False
    for part in (pages(store, board), data(store, board), actions(store)):
        app.register_blueprint(part)

    @app.before_request
    def admit() -> None:
        if host_name(request.headers.get("Host", "")) not in names:
            words = "This server does not answer to that name. Add it with wipgate serve --allow-host NAME."
            abort(HTTPStatus.MISDIRECTED_REQUEST, words)
        g.keyed = has_key(request, key) and not is_foreign(request)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        words = error.description
        if error.code == HTTPStatus.NOT_FOUND:
            known = [each.rule for each in app.url_map.iter_rules() if "GET" in (each.methods or ())]
            words = f"There is no such page; there are {', '.join(known)}."
        return Response(f"{words}\n", error.code, error.get_headers(), mimetype="text/plain")

    @app.after_request
    def confine(response: Response) -> Response:
        policy = response.headers.get("Content-Security-Policy", NOTHING)
        response.headers.update(_HEADERS | {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"})
        return response

    return app
