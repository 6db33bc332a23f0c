"""What has happened: the log, and one task's whole story."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial

from wipgate.policy._log import Event, Events, check_page
from wipgate.policy._names import repository_name, task_name
from wipgate.policy._readiness import case_of, situation
from wipgate.policy._status import TaskDetails, task_details
from wipgate.policy._tasks import in_cycles

from .._errors import accepted, not_configured
from .._messages.commands import next_commands
from .._probes.inputs import Probes
from .._store import events, indexes, revisions, runs, texts
from .._store.protocol import LOOK_AGAIN_SECONDS, UNREACHABLE, Store
from .._store.retry import retrying
from .._system.background import deadline_after
from .facts import Stored
from .lookup import in_force, known_task

EVENTS_SHOWN = 1000
REPORTS_SHOWN = 5


def read_events(
    store: Store,
    task: str | None,
    repository: str | None,
    since: datetime | timedelta | None,
    after: int | None,
    limit: int,
    before: int | None = None,
) -> Events:
    accepted(check_page(after, limit))
    task = None if task is None else accepted(task_name(task))
    repository = None if repository is None else accepted(repository_name(repository))
    with store.read() as transaction:
        if not revisions.in_force(transaction) and runs.next_number(transaction) == 1:
            raise not_configured(store.location)
        found = events.page(
            transaction, limit, after=after, before=before, task=task, repository=repository, since=since
        )
        return Events(tuple(found), found[-1].seq if found else max(after or 0, events.last_number(transaction)))


def follow(
    store: Store,
    read: Callable[..., Events],
    since: datetime | timedelta | None,
    after: int | None,
    timeout: float | None,
) -> Iterator[Event]:
    deadline = deadline_after(timeout)
    page = read(since, after)
    yield from page
    # A span that moved on with the clock would hide events from a slow reader.
    since = None if isinstance(since, timedelta) else since
    # Listen first and then look, so that no event falls between the two.
    with closing(retrying(store.listen_for_tasks, (UNREACHABLE,), deadline)) as bell:
        while True:
            page = retrying(partial(read, since, page.next_after), (UNREACHABLE,), deadline)
            yield from page
            if (left := deadline - time.monotonic()) <= 0:
                return
            if not page:
                bell.wait(min(left, LOOK_AGAIN_SECONDS))


def read_details(store: Store, name: str, now: datetime | None) -> TaskDetails:
    with store.read() as transaction:
        revision = in_force(store, transaction)
        task = known_task(transaction, name)
        stored = Stored(transaction, revision, now).load([task], indirect=True)
        dependants = indexes.dependants(transaction, name, open_only=False)
        told = events.page(transaction, EVENTS_SHOWN, task=name)
        files = [job.report.file for job in task.dispatches if job.report and not job.report.file.path]
        digests = [task.brief, *(file.sha256 for file in files[-REPORTS_SHOWN:])]
        kept = {digest: texts.read(transaction, digest) for digest in digests if digest}
    stored.confirm(store)
    probes = Probes(shared=store.shared, ask_controller=False)
    probes.read([task])
    case, cycles = case_of(task, stored.facts(task, probes), queued=True), in_cycles(stored.shared.dependencies)
    found = situation(case, cycles)
    return task_details(case, found, next_commands(case, found, stored.case, cycles), dependants, told, kept)
