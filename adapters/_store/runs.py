"""The table of runs. A run waits until it has `started_at`, and is history once it has `ended_at`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Final, cast

from wipgate.policy._leases import takes_part
from wipgate.policy._pools import Run, RunOutcome, RunRecord, Subject
from wipgate.policy._refusal import shown
from wipgate.policy._time import require_zone

from .._errors import InputError
from .protocol import Transaction
from .records import damaged, decode, encode

BATCH = 2000
FRONT = 4
NO_SUBJECT = Subject()

# A slim row, for the rule: the first five make a `Run`.
Row = tuple[int, str, str, str | None, int, str, str | None]
NUMBER: Final = 0
LEASE: Final = 5
STARTED: Final = 6
_ROW = "number, pool, repository, lane, weight, lease, started_at"
_RECORD = f"{_ROW}, subject, arrived_at, ended_at, outcome, exit_status, cancelling"


def run_id(number: int) -> str:
    return f"r-{number}"


def run_number(id: str) -> int:
    """0, which no run has, for what is no run's id."""
    digits = id.removeprefix("r-")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 18 else 0


def run_of(row: Row) -> Run:
    return Run(f"r-{row[0]}", row[1], row[2], lane=row[3], weight=row[4])


def queue(transaction: Transaction, pool: str) -> list[Row]:
    """The holders and waiters of one pool, in order of arrival."""
    sql = f"SELECT {_ROW} FROM runs WHERE pool = ? AND ended_at IS NULL ORDER BY number"
    return [_sound(row) for row in transaction.query(sql, (pool,))]


def front(transaction: Transaction, pool: str) -> tuple[list[Row], Iterator[Row]]:
    """A pool's holders, and its waiters in order of arrival. Those far back are read only if they are asked for."""
    holders, first = _holders_and(transaction, pool, f"ORDER BY number LIMIT {FRONT}")

    def waiters() -> Iterator[Row]:
        yield from first
        if len(first) == FRONT:
            yield from (row for row in queue(transaction, pool) if not row[STARTED] and row[NUMBER] > first[-1][NUMBER])

    return holders, waiters()


def holders_and_predecessor(transaction: Transaction, pool: str, number: int) -> tuple[list[Row], list[Row]]:
    return _holders_and(transaction, pool, "AND number < ? ORDER BY number DESC LIMIT 1", number)


def busy_pools(transaction: Transaction) -> list[str]:
    return [pool for (pool,) in transaction.query("SELECT DISTINCT pool FROM runs WHERE ended_at IS NULL")]


def leases(transaction: Transaction) -> set[str]:
    return {lease for (lease,) in transaction.query("SELECT lease FROM runs WHERE ended_at IS NULL")}


def next_number(transaction: Transaction) -> int:
    ((last,),) = transaction.query("SELECT max(number) FROM runs")
    return int(last or 0) + 1


def add(transaction: Transaction, row: Row, subject: Subject, now: str) -> None:
    transaction.execute(
        f"INSERT INTO runs ({_ROW}, subject, arrived_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*row, "{}" if subject == NO_SUBJECT else encode(subject), now),
    )


def start(transaction: Transaction, number: int, now: str) -> None:
    transaction.execute("UPDATE runs SET started_at = ? WHERE number = ?", (now, number))


def end(
    transaction: Transaction, lease: str, number: int, outcome: RunOutcome, now: str, status: int | None = None
) -> None:
    """Only once, and only the run that has this lease: a late release frees nothing."""
    transaction.execute(
        "UPDATE runs SET ended_at = ?, outcome = ?, exit_status = ? "
        "WHERE number = ? AND lease = ? AND ended_at IS NULL",
        (now, outcome.value, status, number, lease),
    )


def ask_to_cancel(transaction: Transaction, number: int) -> None:
    transaction.execute("UPDATE runs SET cancelling = 1 WHERE number = ?", (number,))


def set_process(transaction: Transaction, number: int, process: object) -> None:
    transaction.execute("UPDATE runs SET process = ? WHERE number = ?", (encode(process), number))


def processes(transaction: Transaction, number: int) -> str | None:
    ((text,),) = transaction.query("SELECT process FROM runs WHERE number = ?", (number,))
    return None if text is None else str(text)


def state(transaction: Transaction, number: int, lease: str) -> tuple[bool, str | None, bool]:
    """Whether a run has started, its outcome, and whether it is asked to end. One that is not there is lost."""
    sql = "SELECT started_at, outcome, cancelling FROM runs WHERE number = ? AND lease = ?"
    for started_at, outcome, cancelling in transaction.query(sql, (number, lease)):
        return started_at is not None, outcome, bool(cancelling)
    return False, RunOutcome.LOST, False


def known(transaction: Transaction, id: str) -> tuple[RunRecord, str]:
    """The run that a caller names, with its lease."""
    if not (found := _records(transaction, "WHERE number = ?", run_number(id))):
        raise InputError("unknown_run", f"There is no run {shown(id)} in this store. wipgate status lists them.")
    return found[0]


def unfinished(transaction: Transaction) -> list[tuple[RunRecord, str]]:
    """Each with its lease, in order of arrival within its pool."""
    return _records(transaction, "WHERE ended_at IS NULL ORDER BY pool, number")


def taking_part(transaction: Transaction, found: list[tuple[RunRecord, str]]) -> list[RunRecord]:
    return [run for run, lease in found if takes_part(transaction.presence(lease), holds=bool(run.started_at))]


def recent(transaction: Transaction, limit: int) -> list[RunRecord]:
    """The finished runs that arrived last, newest first."""
    found = _records(transaction, "WHERE ended_at IS NOT NULL ORDER BY number DESC LIMIT ?", limit)
    return [record for record, _ in found]


def history(transaction: Transaction) -> Iterator[RunRecord]:
    last = 0
    while found := _records(transaction, "WHERE number > ? ORDER BY number LIMIT ?", last, BATCH):
        yield from (record for record, _ in found)
        if len(found) < BATCH:
            return
        last = run_number(found[-1][0].run.id)


def _holders_and(
    transaction: Transaction, pool: str, which_waiters: str, *parameters: object
) -> tuple[list[Row], list[Row]]:
    unfinished = "FROM runs WHERE pool = ? AND ended_at IS NULL"
    waiters = f"SELECT number {unfinished} AND started_at IS NULL {which_waiters}"
    sql = f"SELECT {_ROW} {unfinished} AND (started_at IS NOT NULL OR number IN ({waiters})) ORDER BY number"
    rows = [_sound(row) for row in transaction.query(sql, (pool, pool, *parameters))]
    return [row for row in rows if row[STARTED]], [row for row in rows if not row[STARTED]]


def _records(transaction: Transaction, clauses: str, *parameters: object) -> list[tuple[RunRecord, str]]:
    return [
        (_record(row), row[LEASE]) for row in transaction.query(f"SELECT {_RECORD} FROM runs {clauses}", parameters)
    ]


def _sound(row: Any) -> Row:
    """SQLite gives back a value of any type from any column."""
    match row:
        case (int(), str(), str(), str() | None, int(weight), str(lease), str() | None) if (
            weight > 0 and lease.isprintable()
        ):
            return cast(Row, row)
    raise damaged(f"the run {run_id(row[NUMBER])}")


def _instant(text: str) -> datetime:
    return require_zone(datetime.fromisoformat(text))


def _record(row: Any) -> RunRecord:
    started_at, subject, arrived_at, ended_at, outcome, exit_status, cancelling = row[STARTED:]
    what = f"the run {run_id(row[NUMBER])}"
    if not isinstance(exit_status, int | None):
        raise damaged(what)
    try:
        return RunRecord(
            run=run_of(_sound(row[: STARTED + 1])),
            subject=NO_SUBJECT if subject == "{}" else decode(subject, Subject, what),
            arrived_at=_instant(arrived_at),
            started_at=started_at and _instant(started_at),
            ended_at=ended_at and _instant(ended_at),
            outcome=outcome and RunOutcome(outcome),
            exit_status=exit_status,
            cancelling=bool(cancelling),
        )
    except (TypeError, ValueError) as error:
        raise damaged(what) from error
