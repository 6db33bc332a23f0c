"""What the buttons do. Each is one call of the library, which alone decides whether it can be done."""

from http import HTTPStatus

from flask import Blueprint, Response, g, request

from .._errors import InputError, WipgateError
from .._gate.gate import Gate
from .._messages.text import printable
from .._store.protocol import Store
from .access import is_foreign
from .routes import as_json, json_error

_FOREIGN = "This request came from another origin's page. If a proxy is in between, have it pass on the Host header."
_NO_KEY = "The key is missing or old. Open the link that wipgate serve printed; each start has a new one."


def actions(store: Store) -> Blueprint:
    routes, gate = Blueprint("actions", __name__), Gate(store)

    @routes.before_request
    def require_key() -> Response | None:
        if g.keyed:
            return None
        refusal = ("foreign_origin", _FOREIGN) if is_foreign(request) else ("key_needed", _NO_KEY)
        return json_error(WipgateError(*refusal), HTTPStatus.FORBIDDEN)

    @routes.post("/key")
    def check_key() -> Response:
        return _done("The key is right.")

    @routes.post("/retry")
    def retry() -> Response:
        task, feedback = _text("task"), _text("feedback")
        gate.retry(task, new_round="new_round" in request.form, feedback=feedback if feedback.strip() else None)
        return _done(f"{task} goes on{' with what you wrote' if feedback.strip() else ''}.")

    @routes.post("/answer")
    def answer() -> Response:
        gate.retry(task := _text("task"), feedback=_text("feedback"))
        return _done(f"{task} goes on with what you wrote.")

    @routes.post("/hold")
    def hold() -> Response:
        task = request.form.get("task")
        gate.hold(task, reason=_text("reason").strip() or "Held from the dashboard.")
        return _done(f"{task + ' is' if task else 'All tasks are'} on hold. Jobs that run now go on.")

    @routes.post("/resume")
    def resume() -> Response:
        task, repository, name, kind = map(request.form.get, ("task", "repository", "name", "kind"))
        gate.resume(task, repository=repository, name=name, kind=kind)
        if kind:
            return _done(f"{kind} takes jobs again.")
        others = " Another hold still applies." if gate.holds(task, repository=repository) else ""
        return _done(f"The hold on {task or repository or 'all tasks'} is lifted.{others}")

    @routes.post("/cancel")
    def cancel() -> Response:
        outcome = gate.cancel(_text("job"))
        return _done(f"The job has ended ({outcome})." if outcome else "The job is asked to end.")

    @routes.post("/abandon")
    def abandon() -> Response:
        gate.close_task(task := _text("task"), outcome="abandoned")
        return _done(f"{task} is abandoned.")

    @routes.errorhandler(WipgateError)
    def refuse(error: WipgateError) -> Response:
        status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
        return json_error(WipgateError(error.code, printable(str(error))), status)

    return routes


def _text(field: str) -> str:
    return request.form.get(field, "")


def _done(words: str) -> Response:
    return as_json({"message": printable(words)})
