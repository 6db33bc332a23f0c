"""Searching a store's tasks."""

from collections.abc import Sequence
from functools import partial

from wipgate.policy._log import Events, LogQuery, parse_log_query
from wipgate.policy._readiness import situation, why_of
from wipgate.policy._status import (
    COUNTED_KINDS,
    OPEN_STATES,
    PAGE_ROWS,
    Match,
    Matches,
    Search,
    find_tasks,
    has_words,
    is_part,
    tasks_behind,
)
from wipgate.policy._tasks import in_cycles

from .._errors import accepted, not_configured
from .._messages.text import printable
from .._store import browsing, events, revisions, runs
from .._store.protocol import Store, Transaction
from .facts import Stored
from .story import read_events


def search_tasks(store: Store, search: Search) -> Matches:
    """Each match has the state that `status` would give it."""
    with store.read() as transaction:
        if not revisions.in_force(transaction) and runs.next_number(transaction) == 1:
            raise not_configured(store.location)
        listed = browsing.listed(transaction, None if search.state in OPEN_STATES else search.state)
        now = transaction.now()
        if search.name:
            worded = matching_tasks(transaction, search.name)
            listed = [each for each in listed if each.name in worded]
        if search.figure:
            latest, _ = browsing.latest_events(transaction, COUNTED_KINDS, search.figure.span, now)
            counted = tasks_behind(search.figure, latest, now)
            listed = [each._replace(last_event=counted[each.name]) for each in listed if each.name in counted]
    return find_tasks(search, listed, partial(_judged, store), now)


def search_log(store: Store, query: LogQuery, before: int | None) -> Events:
    """A page of it. A whole name means that one alone, so that a link to a task's events leads to no other's."""
    wanted = accepted(parse_log_query(query))
    with store.read() as transaction:
        if text := query.task:
            named = matching_tasks(transaction, text)
            wanted = wanted._replace(tasks={text} & named or named)
        if text := query.repository:
            named = {each for each in events.repositories(transaction) if is_part(text, each)}
            wanted = wanted._replace(repositories={text.lower()} & named or named)
    return read_events(store, wanted, None, PAGE_ROWS, before)


def matching_tasks(transaction: Transaction, text: str) -> set[str]:
    return {each.name for each in browsing.described(transaction) if has_words(text, each, printable)}


def _judged(store: Store, names: Sequence[str]) -> list[Match]:
    with store.read() as transaction:
        found = browsing.named(transaction, names)
        stored = Stored(transaction, revisions.in_force(transaction), None).load(found, indirect=True)
    stored.confirm(store)
    cycles = in_cycles(stored.shared.dependencies)
    judged = ((case, situation(case, cycles)) for case in map(stored.case, found))
    return [Match(case.task, its, why_of(case, its)) for case, its in judged]
