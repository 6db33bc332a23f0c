"""Doing on the forge what the landing rule has decided. No store is locked meanwhile, and all is safe to repeat."""

import time
from collections.abc import Callable, Collection
from functools import partial

from returns.result import Failure

from wipgate.policy import _landing as rules
from wipgate.policy._landing import Action, Merge, PostReport, UpdateBranch
from wipgate.policy._sync import harmless, request_text
from wipgate.policy._tasks import Task, last_report
from wipgate.policy._workspace import Away, Refused, check_publishable

from ..._forge.client import ApiForge
from ..._forge.looks import landing_look
from ..._store import tasks, texts
from ..._store.protocol import Store, Transaction
from ..._workspace import bases
from ..writing import rewrite
from .failures import attempt
from .judging import judge, secrets_of
from .looking import Look
from .news import Acted

# False if there was nothing to do after all, as when another was quicker.
Outcome = bool | Refused | Away


class Lander:
    """Of one task. `names` are all of its repository's."""

    def __init__(self, look: Look, names: Collection[str], name: str) -> None:
        self._look, self._names, self._name = look, names, name
        self._store, self._request = look.setting.store, look.requests[name]

    def do(self, action: Action) -> Acted | None:
        match action:
            case UpdateBranch():
                outcome = attempt(partial(self._update, action))
            case Merge():
                outcome = under_claim(self._store, self._name, partial(self._merge, action), outlasts_outage=True)
            case PostReport():
                outcome = under_claim(self._store, self._name, partial(self._post, action), outlasts_outage=False)
            case _:
                return None
        if isinstance(outcome, bool):
            return Acted(self._name, action) if outcome else None
        if not isinstance(action, PostReport):
            head, words = action.head, outcome.words
            rewrite(self._store, self._name, lambda task, at: rules.note_refused(task, head, words, now=at.now()))
        return Acted(self._name, action, outcome.words)

    def _update(self, update: UpdateBranch) -> Outcome:
        look, base = self._look, str(self._request.base)
        heads, branch = look.heads(base), look.branch(self._name)
        if branch is None or heads.branches.get(branch) != update.head:
            return False
        for each in (base, *look.setting.bases):
            if isinstance(allowed := check_publishable(heads, branch, each), Failure):
                return Refused(allowed.failure().message)
        head = bases.updated(look.bare, update, base)
        rewrite(self._store, self._name, lambda task, at: rules.note_update(task, update, head, now=at.now()))
        return bases.advance(look.bare, branch, update.head, head)

    def _merge(self, merge: Merge, task: Task, deadline: float) -> Outcome:
        own = {each: task for each in self._look.watches if each.task == self._name}
        look = Look(self._look.setting._replace(timeout=deadline - time.monotonic()), self._look.repository, own)
        if not any(merge in plan.actions for _, plan in judge(look, self._names)):
            return False
        request = look.requests[self._name]
        if look.api and request.number is not None:
            return look.api.merge(request.number, merge.head, merge.method)
        text = request_text(task.name, self._text(task.brief), "", secrets_of(look.setting.forge, look.repository))
        return bases.advance(look.bare, str(request.base), merge.base_head, bases.merged(look.bare, merge, text.title))

    def _post(self, post: PostReport, task: Task, deadline: float) -> Outcome:
        forge, number = self._look.setting.forge, self._request.number
        if task.landing.report_due != post.round or not isinstance(forge, ApiForge) or number is None:
            return False
        text = harmless(self._text(last_report(task).sha256), secrets_of(forge, self._look.repository))
        landing_look(forge, self._look.repository, deadline).comment_once(number, post.marker, text)
        rewrite(self._store, self._name, lambda task, _: rules.note_reported(task, post))
        return True

    def _text(self, digest: str | None) -> str:
        with self._store.read() as transaction:
            return texts.read(transaction, digest)


def under_claim(
    store: Store,
    name: str,
    step: Callable[[Task, float], Outcome],
    *,
    outlasts_outage: bool,
    is_due: Callable[[Task], bool] = lambda _: True,
) -> Outcome:
    """`step` gets its deadline. A call with no answer may yet arrive, so its claim can be left to run out."""

    def claim(task: Task, at: Transaction) -> Task:
        return rules.claim(task, tasks.in_flight_in(at, str(task.repository)), at.now()) if is_due(task) else task

    deadline = time.monotonic() + rules.ACT_SECONDS
    before, task = rewrite(store, name, claim, quietly=True)
    if task == before:
        return False
    outcome = attempt(partial(step, task, deadline))
    if not (outlasts_outage and isinstance(outcome, Away)):
        rewrite(store, name, lambda known, _: rules.release(known, task.landing.claimed_at), quietly=True)
    return outcome
