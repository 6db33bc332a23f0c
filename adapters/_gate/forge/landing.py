"""Doing on the forge what the landing rule has decided. No store is locked meanwhile, and all is safe to repeat."""

import time
from collections.abc import Callable, Collection
from functools import partial

from returns.result import Failure

from wipgate.policy import _landing as rules
from wipgate.policy._landing import Action, Merge, PostReport, UpdateBranch
from wipgate.policy._sync import harmless, request_text
from wipgate.policy._tasks import Task, last_report
from wipgate.policy._update import Update
from wipgate.policy._workspace import Away, Refused, check_publishable

from ..._errors import StoreError, WipgateError
from ..._forge.client import ApiForge
from ..._forge.forge import ForgeRefused
from ..._forge.looks import landing_look
from ..._store import tasks, texts
from ..._store.protocol import Transaction
from ..._workspace import RemoteRefused, bases
from ..lookup import known_task
from ..writing import save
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
                outcome = _attempt(partial(self._update, action))
            case Merge():
                outcome = self._claiming(partial(self._merge, action), outlasts_outage=True)
            case PostReport():
                outcome = self._claiming(partial(self._post, action), outlasts_outage=False)
            case _:
                return None
        if isinstance(outcome, bool):
            return Acted(self._name, action) if outcome else None
        if not isinstance(action, PostReport):
            head, words = action.head, outcome.words
            self._change(lambda task, at: rules.note_refused(task, head, words, now=at.now()))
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
        self._change(lambda task, at: rules.note_update(task, update, head, now=at.now()))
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
        self._change(lambda task, _: rules.note_reported(task, post))
        return True

    def _claiming(self, step: Callable[[Task, float], Outcome], *, outlasts_outage: bool) -> Outcome:
        """A merge that got no answer may yet arrive, so its claim is left to run out."""
        deadline = time.monotonic() + rules.ACT_SECONDS
        before, task = self._change(lambda task, at: rules.claim(task, tasks.in_flight(at), at.now()), quietly=True)
        if task == before:
            return False
        outcome = _attempt(partial(step, task, deadline))
        if not (outlasts_outage and isinstance(outcome, Away)):
            self._change(lambda known, _: rules.release(known, task.landing.claimed_at), quietly=True)
        return outcome

    def _change(self, rule: Callable[[Task, Transaction], Task], *, quietly: bool = False) -> tuple[Task, Task]:
        with self._store.write() as transaction:
            after = rule(before := known_task(transaction, self._name), transaction)
            save(self._store, transaction, Update(self._name, before, after), quietly=quietly)
        return before, after

    def _text(self, digest: str | None) -> str:
        with self._store.read() as transaction:
            return texts.read(transaction, digest)


def _attempt(step: Callable[[], Outcome]) -> Outcome:
    try:
        return step()
    except StoreError:
        raise
    except (ForgeRefused, RemoteRefused) as error:
        return Refused(str(error))
    except (WipgateError, OSError) as error:
        return Away(str(error))
