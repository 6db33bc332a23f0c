"""Gathering what the status is made from."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from attrs import evolve

from wipgate.policy import Config, Snapshot
from wipgate.policy._budgets import budgets_of
from wipgate.policy._log import EventKind
from wipgate.policy._pools import pool_limits
from wipgate.policy._queue import Candidate, QueueOrder, Selection, WorkerState, front, selected_roles
from wipgate.policy._readiness import Facts, State, books_of, situations
from wipgate.policy._status import (
    COUNTED_KINDS,
    PAUSE_KINDS,
    WEEK,
    FreshnessStatus,
    Recap,
    Status,
    activity_of,
    finished_runs,
    pool_statuses,
    quota_statuses,
    recap_of,
    task_status,
    tiles,
)
from wipgate.policy._sync import PassedOver, not_admitted
from wipgate.policy._tasks import Task

from .._errors import InputError, not_configured
from .._probes.works import probe_works
from .._store import browsing, charges, events, notes, queue, revisions, runs, tasks
from .._store.protocol import Store, Transaction
from ..freshness._receipts_path import receipts_path
from .facts import Stored

ROWS_MAX = 50
RECENT_SHOWN = 12
_ANY = Selection(executor=None, workspace=True)


def read_status(
    store: Store,
    now: datetime | None,
    *,
    all_tasks: bool,
    holders_max: int | None = None,
    since: datetime | timedelta | None = None,
) -> Status:
    """Only a view that shows no more may give `holders_max`: users are promised every task in flight."""
    try:
        return _of_store(store, now, None if all_tasks else ROWS_MAX, holders_max, since)
    except InputError as error:
        # The freshness runner needs no store, so its receipts are shown without one.
        config, now = Config(), now or datetime.now(UTC)
        if error.code != "not_configured" or (freshness := _freshness(config, now)) is None:
            raise
    pools = pool_statuses(pool_limits(config), (), now)
    of_tasks = task_status((), Facts(now=now, snapshot=Snapshot.of(), config=config), QueueOrder((), 0), None)
    return Status(now, 0, tiles(pools, of_tasks.global_), pools, (), of_tasks, freshness)


def _of_store(
    store: Store,
    now: datetime | None,
    rows_max: int | None,
    holders_max: int | None,
    since: datetime | timedelta | None,
) -> Status:
    with store.read() as transaction:
        revision, config = revisions.in_force(transaction), revisions.current(transaction)
        unfinished, recent = runs.unfinished(transaction), runs.recent(transaction, RECENT_SHOWN)
        # The pools run on their default limits, so a store with runs needs no configuration.
        if not (revision or unfinished or recent):
            raise not_configured(store.location)
        # The dead stay in the table until the next write to their pool.
        living = runs.taking_part(transaction, unfinished)
        open_tasks, works = tasks.all_open(transaction), probe_works(transaction)
        stored = Stored(transaction, revision, now, relief=True).load(open_tasks)
        starts, charged = (
            queue.last_starts(transaction),
            charges.repositories(transaction, budgets_of(config), stored.shared.now),
        )
        stored.load_budgets([None, *charged])
        latest, known_since = browsing.latest_events(transaction, COUNTED_KINDS, WEEK, stored.shared.now)
        activity = activity_of(latest, stored.shared.now, known_since)
        recap = None if since is None else _recap(transaction, stored, open_tasks, since)
        last_job_at = None
        if any(each.state is not WorkerState.LIVE for each in works):
            taken, _ = browsing.latest_events(transaction, [EventKind.RESERVED], WEEK, stored.shared.now)
            last_job_at = next((event.at for event in taken), None)
        passed_over = notes.Notes(transaction).all(PassedOver)
    stored.confirm(store)
    now = stored.shared.now
    pools = pool_statuses(pool_limits(config), living, now)
    found = situations(cases := [stored.case(task) for task in open_tasks])
    front_of = partial(
        front,
        open_tasks,
        stored.shared.snapshot,
        starts,
        _ANY,
        lambda task, _: Candidate(task, stored.facts(task), probed=False),
        rows_max,
    )
    stuck = {each.name for each in open_tasks if found[each.name].state is State.STUCK and selected_roles(each, _ANY)}
    order = front_of()
    of_tasks = task_status(cases, stored.shared, order, rows_max, holders_max, works, found, last_job_at)
    if stuck:
        of_tasks = evolve(of_tasks, unstuck=front_of(stuck))
    freshness, budgets = _freshness(config, now), tuple(books_of(stored.shared).all(charged))
    return Status(
        now,
        revision,
        tiles(pools, of_tasks.global_),
        pools,
        finished_runs(recent),
        of_tasks,
        freshness,
        budgets=budgets,
        quota=tuple(quota_statuses(stored.shared)),
        activity=activity,
        not_admitted=not_admitted((passed_over[key] for key in sorted(passed_over)), now),
        recap=recap,
    )


def _recap(transaction: Transaction, stored: Stored, open_tasks: Sequence[Task], since: datetime | timedelta) -> Recap:
    start = events.start_of(since, now := stored.shared.now)
    closings, known_since = browsing.latest_events(transaction, [EventKind.CLOSED], now - start, now)
    names = {each.task for each in closings if each.task and each.at >= start}
    closed = filter(None, (tasks.find(transaction, name) for name in names))
    # A pause may have begun long before.
    pauses, _ = browsing.latest_events(transaction, PAUSE_KINDS, timedelta.max, now)
    return recap_of(closed, [*map(stored.case, open_tasks)], list(pauses), start, now, known_since)


def _freshness(config: Config, now: datetime) -> FreshnessStatus | None:
    """The runner's code is loaded only if there may be a file."""
    if _is_missing(receipts_path(config)):
        return None
    from ..freshness._reading import read_freshness

    return read_freshness(config, now)


def _is_missing(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
