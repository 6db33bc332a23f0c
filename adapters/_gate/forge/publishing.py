"""The one step that does what a task's record says is due. No store is locked meanwhile, and it is safe to repeat."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from wipgate.policy import _tasks as rules
from wipgate.policy._config import max_rounds_of
from wipgate.policy._landing import ACT_SECONDS, claim_request, opens_request
from wipgate.policy._queue import Selection, is_wanted
from wipgate.policy._sync import request_text
from wipgate.policy._tasks import Effect, Task
from wipgate.policy._workspace import Away, Conflict, Pushed, Refused, base_for

from ..._errors import StoreError, accepted
from ..._store import revisions, tasks, texts
from ..._store.protocol import Store, Transaction
from ..._system.host import host_name
from ..._system.locks import StayedLocked
from ..lookup import in_force, make_readable
from ..recovery import recover_passed
from ..workspaces.bench import WAIT_SECONDS, Bench, Owner, at_bench, kept_here
from ..workspaces.options import Workspaces
from .failures import attempt
from .news import Published


class Publishing:
    """Of one task."""

    def __init__(self, bench: Bench, owner: Owner, task: Task) -> None:
        self._bench, self._owner = bench, owner
        self._bare = bench.bare(task.lives[owner.life])
        self._files, self._place = bench.workspace(self._bare, owner)

    def run(self, wait_seconds: float) -> Iterator[Published]:
        with suppress(StayedLocked), self._bench.holding(self._owner, wait_seconds) as tag:
            steps: dict[Effect, Callable[[Task], Published | None]] = {
                Effect.PUSH: self._push,
                Effect.REQUEST: self._request,
                Effect.REMOVE: partial(self._remove, tag),
            }
            while steps:
                task = self._bench.read(self._owner.task)
                if (effect := rules.due(task, self._owner.life, self._place)) is None or effect not in steps:
                    return
                if (done := attempt(partial(steps.pop(effect), task))) is None:
                    return
                if not isinstance(done, Published):
                    done = self._failed(effect, done)
                yield done
                if done.problem:
                    return

    def _push(self, task: Task) -> Published | None:
        assert task.workspace is not None
        if rules.is_elsewhere(self._bench.bring(task), self._place):
            return None
        match self._files.push(head := str(task.workspace.accepted)):
            case Pushed(theirs):
                return Published(self._note(partial(rules.note_pushed, accepted=head, head=theirs)), Effect.PUSH)
            case Conflict() as conflict:
                after = self._bench.change(task.name, partial(_note_conflict, head))
                return Published(after, Effect.PUSH, conflict.feedback)
            case failure:
                return self._failed(Effect.PUSH, failure)

    def _request(self, task: Task) -> Published | None:
        bench, host = self._bench, self._place.host
        task = bench.change(task.name, lambda known, at: claim_request(known, host, at.now()), quietly=True)
        if not opens_request(task, host):
            return None
        deadline, report = time.monotonic() + ACT_SECONDS, rules.last_report(task)
        with bench.store.read() as transaction:
            brief, body = texts.read(transaction, task.brief), texts.read(transaction, report.sha256)
        secrets = self._bare.remote.all_secrets()
        text = request_text(task.name, brief, body, secrets, closes=task.issue.number if task.issue else None)
        # The default branch may have been renamed since the work began.
        base = accepted(base_for(self._bare.heads(), task.inputs.base))
        branch, since = str(task.link and task.link.branch), task.dispatches[0].at
        number = bench.forge.open_request(str(task.repository), branch, base, text, since=since, deadline=deadline)
        return Published(self._note(partial(rules.note_requested, base=base, number=number)), Effect.REQUEST)

    def _remove(self, tag: Path, _: Task) -> Published:
        kept = kept_here(self._files.remove())
        after = self._note(lambda own: rules.note_removed(rules.note_kept(own, kept), self._place))
        tag.unlink()
        return Published(after, Effect.REMOVE)

    def _failed(self, effect: Effect, failure: Refused | Away) -> Published:
        words, refused = failure.words, isinstance(failure, Refused)
        after = self._note(partial(rules.note_problem, effect=effect, words=words, refused=refused))
        return Published(after, effect, words, refused and effect is not Effect.REMOVE)

    def _note(self, change: Callable[[Task], Task]) -> Task:
        return self._bench.change(self._owner.task, lambda task, _: rules.in_life(task, self._owner.life, change))


def _note_conflict(head: str, task: Task, transaction: Transaction) -> Task:
    max_rounds = max_rounds_of(revisions.find_in_force(transaction), task.repository)
    return rules.note_conflict(task, head, now=transaction.now(), max_rounds=max_rounds)


def publish(store: Store, options: Workspaces, name: str) -> list[Published]:
    with at_bench(store, options) as bench:
        owner = Owner.of(task := bench.read(name))
        is_due = task.workspace and rules.due(task, owner.life, None)
        return list(Publishing(bench, owner, task).run(WAIT_SECONDS)) if is_due else []


def publish_all(store: Store, options: Workspaces, selection: Selection) -> Iterator[Published]:
    """Whatever a crash or an outage has left undone, and the clearing up after closed tasks."""
    with at_bench(store, options) as bench:
        found: dict[Owner, Task] = {}
        make_readable(store)
        recover_passed(store)
        with store.read() as transaction:
            in_force(store, transaction)
            for owner in bench.owners():
                # One damaged record must not keep all others from the forge.
                with suppress(StoreError):
                    if (task := tasks.find(transaction, owner.task)) and owner.is_of(task):
                        found[owner] = task
            # The host that has pushed may be gone, and work that is not pushed may lie under another root.
            untagged = (task for task in tasks.in_flight(transaction) if rules.is_due_on(task, host_name()))
            found |= {Owner.of(task): task for task in untagged if is_wanted(task.repository, selection)}
        for owner, task in found.items():
            if rules.due(task, owner.life, None):
                yield from Publishing(bench, owner, task).run(0)
