from collections.abc import Iterator
from contextlib import closing
from datetime import datetime

from wipgate.policy import Config
from wipgate.policy._history import RUN_BLIND_SPOTS, TASK_BLIND_SPOTS, History, RunSpan, Unusable, spans_of_task
from wipgate.policy._time import parse_instant

from .._errors import InputError, StoreError
from .._store import revisions, runs, tasks
from .._store.location import Location, open_store
from .._store.protocol import Transaction
from ._rows import Row, history_of

_DAMAGED = "its record is damaged"


def from_store(location: Location | None = None) -> History:
    """Read a store's tasks and runs, and the configurations that were in force. Damaged rows become `unusable`.

    Args:
        location: The store's folder or PostgreSQL URL. By default WIPGATE_STORE, or else the user's own store.

    Raises:
        InputError: The store is damaged, or has nothing usable (`history_empty`, `history_unusable`).
        StoreError: The store cannot be opened or read.

    Example:
        >>> from wipgate.policy.history import advise
        >>> advice = advise(from_store())  # doctest: +SKIP
    """
    try:
        with closing(open_store(location, None)) as store, store.read() as transaction:
            configs, unreadable = _configs(transaction)
            of_tasks, of_runs = list(_tasks(transaction)), list(_runs(transaction))
            source, until = f"the store {store.location}", transaction.now()
    except StoreError as error:
        if error.code == "store_damaged":
            raise InputError(error.code, str(error)) from error
        raise
    first = min((row.arrived_at for row in of_runs if isinstance(row, RunSpan)), default=None)
    # Runs need no configuration: before the first one, the pools had their default limits.
    if first and not unreadable and (not configs or first < configs[0][0]):
        configs.insert(0, (first, Config()))
    return history_of(
        [*unreadable, *of_tasks, *of_runs],
        source=source,
        until=until,
        configs=configs,
        blind_spots=[*(TASK_BLIND_SPOTS if of_tasks else ()), *(RUN_BLIND_SPOTS if of_runs else ())],
        if_empty="Check its location and WIPGATE_STORE, or read a git clone, a forge or a foreman's state instead.",
    )


def _configs(transaction: Transaction) -> tuple[list[tuple[datetime, Config]], list[Unusable]]:
    configs: list[tuple[datetime, Config]] = []
    unreadable = []
    for number, selected_at in transaction.query("SELECT number, selected_at FROM revisions ORDER BY number"):
        since, config = parse_instant(selected_at), revisions.find(transaction, number)
        if since is None or config is None:
            unreadable.append(Unusable(f"configuration revision {number}", _DAMAGED))
        else:
            # A clock that stepped back must not put an older revision in force.
            configs.append((max(since, configs[-1][0]) if configs else since, config))
    return configs, unreadable


def _tasks(transaction: Transaction) -> Iterator[Row]:
    for name, *_, record in tasks.all_rows(transaction):
        try:
            yield from list(spans_of_task(tasks.read(name, record)))
        # A time with no zone cannot be compared.
        except (StoreError, TypeError):
            yield Unusable(str(name), _DAMAGED)


def _runs(transaction: Transaction) -> Iterator[Row]:
    sql = (
        "SELECT number, pool, repository, lane, weight, arrived_at, started_at, ended_at "
        "FROM runs WHERE number > ? ORDER BY number LIMIT ?"
    )
    last = 0
    while rows := transaction.query(sql, (last, runs.BATCH)):
        for row in rows:
            last, pool, repository, _, _, *texts = row
            arrived, started, ended = times = list(map(parse_instant, texts))
            if arrived and times.count(None) == texts.count(None) and type(pool) is type(repository) is str:
                yield RunSpan(run=runs.run_of(row), arrived_at=arrived, started_at=started, ended_at=ended)
            else:
                yield Unusable(runs.run_id(last), _DAMAGED)
