"""Gathering what the status is made from."""

import os
from datetime import UTC, datetime

from wipgate.policy import Config
from wipgate.policy._pools import pool_limits
from wipgate.policy._status import FreshnessStatus, Status, finished_runs, pool_statuses, task_status, tiles
from wipgate.policy._tasks import Hold

from .._errors import InputError, not_configured
from .._store import notes, revisions, runs, tasks
from .._store.protocol import Store
from ..freshness._receipts_path import receipts_path

UNSTARTED_SHOWN = 50
RECENT_SHOWN = 12


def read_status(store: Store, now: datetime | None) -> Status:
    try:
        return _of_store(store, now)
    except InputError as error:
        # The freshness runner needs no store, so its receipts are shown without one.
        config, now = Config(), now or datetime.now(UTC)
        if error.code != "not_configured" or (freshness := _freshness(config, now)) is None:
            raise
    pools, of_tasks = pool_statuses(pool_limits(config), (), now), task_status((), (), 0, None, None, now)
    return Status(now, 0, tiles(pools, of_tasks.global_), pools, (), of_tasks, freshness)


def _of_store(store: Store, now: datetime | None) -> Status:
    with store.read() as transaction:
        revision = revisions.in_force(transaction)
        now = now or transaction.now()
        config = revisions.current(transaction)
        unfinished = runs.unfinished(transaction)
        recent = runs.recent(transaction, RECENT_SHOWN)
        # The pools run on their default limits, so a store with runs needs no configuration.
        if not (revision or unfinished or recent):
            raise not_configured(store.location)
        # The dead stay in the table until the next write to their pool.
        living = runs.taking_part(transaction, unfinished)
        in_flight = tasks.in_flight(transaction)
        unstarted = tasks.unstarted(transaction, UNSTARTED_SHOWN)
        unstarted_total = tasks.count_open(transaction) - len(in_flight)
        hold = notes.Notes(transaction).all(notes.HOLD, Hold).get("")
    pools = pool_statuses(pool_limits(config), living, now)
    of_tasks = task_status(in_flight, unstarted, unstarted_total, config.backpressure, hold, now)
    freshness = _freshness(config, now)
    return Status(now, revision, tiles(pools, of_tasks.global_), pools, finished_runs(recent), of_tasks, freshness)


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
