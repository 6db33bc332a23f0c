"""What has happened: the log, and one task's whole story."""

import math
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from typing import Any

from attrs import evolve

from wipgate.policy._log import Event, Events, Wanted, page_size
from wipgate.policy._names import repository_name, task_name
from wipgate.policy._readiness import Why, case_of, next_steps, sending_back, situation
from wipgate.policy._status import TaskDetails, task_details
from wipgate.policy._tasks import in_cycles, open_feedback

from .._errors import accepted, not_configured
from .._messages.remedies import offers
from .._messages.rows import quoted
from .._probes.inputs import Probes
from .._store import events, indexes, revisions, runs, texts
from .._store.bookmark import Bookmark
from .._store.protocol import Store
from .._store.retry import WHILE_WAITING
from .._store.waiting import Seen, Wait, answers, for_tasks
from .facts import Stored
from .lookup import in_force, known_task

EVENTS_SHOWN = 1000
REPORTS_SHOWN = 5


def wanted_by_name(task: str | None, repository: str | None, **more: Any) -> Wanted:
    tasks = None if task is None else [accepted(task_name(task))]
    return Wanted(tasks, None if repository is None else [accepted(repository_name(repository))], **more)


def read_events(
    store: Store,
    wanted: Wanted,
    after: int | None,
    limit: int | None,
    before: int | None = None,
    bookmark: Bookmark | None = None,
) -> Events:
    size = accepted(page_size(after, limit, has_since=wanted.since is not None))
    with store.read() as transaction:
        if bookmark:
            bookmark.advance(transaction)
        if not revisions.in_force(transaction) and runs.next_number(transaction) == 1:
            raise not_configured(store.location)
        found = events.page(transaction, size + 1, wanted, after=after, before=before)
        page = found[-size:] if after is None else found[:size]
        next_after = page[-1].seq if page else max(after or 0, events.last_number(transaction))
        return Events(tuple(page), next_after, cut=len(found) > size)


def follow(
    store: Store, wanted: Wanted, after: int | None, limit: int | None, timeout: float | None
) -> Iterator[Event]:
    page: Events
    read = partial(read_events, store, limit=limit, bookmark=Bookmark())

    def look() -> Seen[Events]:
        nonlocal page
        page = read(wanted, page.next_after)
        return Seen(page, 0 if page else math.inf)

    wait = Wait(look, timeout, at_first=WHILE_WAITING)
    yield from (page := read(wanted, after))
    # A span that moved on with the clock would hide events from a slow reader.
    wanted = wanted._replace(since=None) if isinstance(wanted.since, timedelta) else wanted
    with closing(answers(wait, for_tasks(store, wait))) as pages:
        yield from chain.from_iterable(pages)


def read_last_words(store: Store, why: Why) -> str | None:
    """The question or the last line of the job behind a reason. It is read only for the rows that are shown."""
    if (job := why.job) is None:
        return None
    with store.read() as transaction:
        question = texts.read(transaction, job.report.file.sha256) if job.report and not job.report.file.path else None
        return quoted(question, texts.kept(transaction, job.id).last_lines)


def read_details(store: Store, name: str, now: datetime | None, *, output: bool = False) -> TaskDetails:
    with store.read() as transaction:
        revision = in_force(store, transaction)
        task = known_task(transaction, name)
        stored = Stored(transaction, revision, now).load_for_remedies(task)
        dependants = indexes.dependants(transaction, name, open_only=False)
        told = events.page(transaction, EVENTS_SHOWN, Wanted([name]))
        files = [job.report.file for job in task.dispatches if job.report and not job.report.file.path]
        digests = [task.brief, *(file.sha256 for file in files[-REPORTS_SHOWN:])]
        digests += [key for _, key in open_feedback(task, task.round)]
        kept = {digest: texts.read(transaction, digest) for digest in digests if digest}
        jobs = [job.id for life in task.lives for job in life.dispatches]
        left = {id: texts.kept(transaction, id) for id in (jobs if output else jobs[-REPORTS_SHOWN:])}
    stored.confirm(store)
    probes = Probes(shared=store.shared, ask_controller=False)
    probes.read([task])
    case, cycles = case_of(task, stored.facts(task, probes), queued=True), in_cycles(stored.shared.dependencies)
    found = situation(case, cycles)
    steps = offers(next_steps(case, found, stored.case, cycles))
    details = task_details(case, found, steps, dependants, told, kept, left, whole=output)
    return evolve(details, sending_back=offers(sending_back(case, found)))
