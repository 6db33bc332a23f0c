"""The table of runs. A run waits until it has `started_at`, and is history once it has `ended_at`."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from attrs import frozen

from wipgate.policy._config import PoolLimit
from wipgate.policy._leases import ProcessId, takes_part
from wipgate.policy._pools import Changes, Entry, Pool, Run, RunOutcome, RunRecord, Subject
from wipgate.policy._refusal import shown
from wipgate.policy._time import require_zone

from .._errors import InputError
from .protocol import Transaction
from .records import damaged, decode, encode

BATCH = 2000
FRONT = 4
RECENT_ARRIVALS = 10_000
NO_SUBJECT = Subject()

_ENTRY = "number, pool, repository, lane, weight, lease, started_at, cancelling"
_RECORD = f"{_ENTRY}, subject, arrived_at, ended_at, outcome, exit_status"


@frozen
class Processes:
    """A run's command, and the `wipgate run` around it."""

    wrapper: ProcessId
    command: ProcessId


def run_id(number: int) -> str:
    return f"r-{number}"


def run_number(id: str) -> int:
    """0, which no run has, for what is no run's id."""
    digits = id.removeprefix("r-")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 18 else 0


def run_of(row: Any) -> Run:
    return Run(run_id(row[0]), row[1], row[2], lane=row[3], weight=row[4])


def queue(transaction: Transaction, pool: str) -> list[Entry]:
    """The holders and waiters of one pool, in order of arrival."""
    sql = f"SELECT {_ENTRY} FROM runs WHERE pool = ? AND ended_at IS NULL ORDER BY number"
    return [_entry(row) for row in transaction.query(sql, (pool,))]


def read_pool(transaction: Transaction, name: str, limits: Mapping[str, PoolLimit], *, whole: bool = True) -> Pool:
    """If not `whole`, waiters far back are read only when they are asked for."""
    if whole:
        return Pool(name, limits, *_split(queue(transaction, name)), transaction.presence)
    holders, first = _holders_and(transaction, name, f"ORDER BY number LIMIT {FRONT}")

    def waiters() -> Iterator[Entry]:
        yield from first
        yield from _split(queue(transaction, name))[1][FRONT:]

    return Pool(name, limits, holders, first if len(first) < FRONT else waiters(), transaction.presence)


def holders_and_predecessor(transaction: Transaction, pool: str, number: int) -> tuple[list[Entry], list[Entry]]:
    return _holders_and(transaction, pool, "AND number < ? ORDER BY number DESC LIMIT 1", number)


def count_ahead(transaction: Transaction, pool: str, number: int) -> int:
    """Holders and waiters, from the index alone."""
    sql = "SELECT count(*) FROM runs WHERE pool = ? AND ended_at IS NULL AND number < ?"
    ((count,),) = transaction.query(sql, (pool, number))
    return int(count)


def busy_pools(transaction: Transaction) -> list[str]:
    return [pool for (pool,) in transaction.query("SELECT DISTINCT pool FROM runs WHERE ended_at IS NULL")]


def leases(transaction: Transaction) -> set[str]:
    return {lease for (lease,) in transaction.query("SELECT lease FROM runs WHERE ended_at IS NULL")}


def next_number(transaction: Transaction) -> int:
    ((last,),) = transaction.query("SELECT max(number) FROM runs")
    return int(last or 0) + 1


def apply(transaction: Transaction, changes: Changes, subject: Subject = NO_SUBJECT) -> None:
    """The one place where a run is added, started or ended. `subject` is that of the run that is added."""
    now, new = transaction.now().isoformat(), changes.added
    for entry, outcome, status in changes.ended:
        sql = "UPDATE runs SET ended_at = ?, outcome = ?, exit_status = ? WHERE number = ?"
        transaction.execute(sql, (now, outcome.value, status, run_number(entry.id)))
    if new is not None:
        about = "{}" if subject == NO_SUBJECT else encode(subject)
        row = (run_number(new.id), new.pool, new.repository, new.lane, new.weight, new.lease)
        transaction.execute(
            f"INSERT INTO runs ({_ENTRY}, subject, arrived_at) VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?)",
            (*row, now if new in changes.started else None, about, now),
        )
    for entry in changes.started:
        if entry is not new:
            transaction.execute("UPDATE runs SET started_at = ? WHERE number = ?", (now, run_number(entry.id)))
    if changes.asked_to_end:
        transaction.execute("UPDATE runs SET cancelling = 1 WHERE number = ?", (run_number(changes.asked_to_end.id),))
    for lease in changes.forgotten:
        transaction.forget_lease(lease)
    for lease in changes.woken:
        transaction.announce(lease)


def set_process(transaction: Transaction, number: int, process: Processes | None) -> None:
    text = None if process is None else encode(process)
    transaction.execute("UPDATE runs SET process = ? WHERE number = ?", (text, number))


def set_lease(transaction: Transaction, number: int, lease: str) -> None:
    transaction.execute("UPDATE runs SET lease = ? WHERE number = ?", (lease, number))


def processes(transaction: Transaction, id: str) -> Processes | None:
    ((text,),) = transaction.query("SELECT process FROM runs WHERE number = ?", (run_number(id),))
    return None if text is None else decode(text, Processes, f"the run {id}")


def state(transaction: Transaction, number: int, lease: str) -> tuple[bool, RunOutcome | None, bool]:
    """Whether a run has started, its outcome, and whether it is asked to end. One that is not there is lost."""
    sql = "SELECT started_at, outcome, cancelling FROM runs WHERE number = ? AND lease = ?"
    for started_at, outcome, cancelling in transaction.query(sql, (number, lease)):
        try:
            return started_at is not None, outcome and RunOutcome(outcome), bool(cancelling)
        except ValueError as error:
            raise damaged(f"the run {run_id(number)}") from error
    return False, RunOutcome.LOST, False


def known(transaction: Transaction, id: str) -> tuple[RunRecord, str]:
    """The run that a caller names, with its lease."""
    if not (found := _records(transaction, "WHERE number = ?", run_number(id))):
        raise InputError("unknown_run", f"There is no run {shown(id)} in this store. Its status lists them.")
    return found[0]


def unfinished(transaction: Transaction) -> list[tuple[RunRecord, str]]:
    """Each with its lease, in order of arrival within its pool."""
    return _records(transaction, "WHERE ended_at IS NULL ORDER BY pool, number")


def taking_part(transaction: Transaction, found: list[tuple[RunRecord, str]]) -> list[RunRecord]:
    return [run for run, lease in found if takes_part(transaction.presence(lease), holds=bool(run.started_at))]


def recent(transaction: Transaction, limit: int) -> list[RunRecord]:
    """The runs that ended last, the latest arrival first. The end has no index, so old arrivals are not looked at."""
    where = "WHERE number >= ? AND ended_at IS NOT NULL ORDER BY ended_at DESC, number DESC LIMIT ?"
    found = _records(transaction, where, next_number(transaction) - RECENT_ARRIVALS, limit)
    return sorted((record for record, _ in found), key=lambda record: -run_number(record.run.id))


def history(transaction: Transaction) -> Iterator[RunRecord]:
    last = 0
    while found := _records(transaction, "WHERE number > ? ORDER BY number LIMIT ?", last, BATCH):
        yield from (record for record, _ in found)
        if len(found) < BATCH:
            return
        last = run_number(found[-1][0].run.id)


def _holders_and(
    transaction: Transaction, pool: str, which_waiters: str, *parameters: object
) -> tuple[list[Entry], list[Entry]]:
    unfinished = "FROM runs WHERE pool = ? AND ended_at IS NULL"
    holders = f"SELECT {_ENTRY} {unfinished} AND started_at IS NOT NULL"
    waiters = f"SELECT {_ENTRY} {unfinished} AND started_at IS NULL {which_waiters}"
    sql = f"{holders} UNION ALL SELECT * FROM ({waiters}) AS waiters"
    return _split([_entry(row) for row in sorted(transaction.query(sql, (pool, pool, *parameters)))])


def _split(found: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    return [each for each in found if each.holds], [each for each in found if not each.holds]


def _records(transaction: Transaction, clauses: str, *parameters: object) -> list[tuple[RunRecord, str]]:
    return [_record(row) for row in transaction.query(f"SELECT {_RECORD} FROM runs {clauses}", parameters)]


def _entry(row: Any) -> Entry:
    number, pool, repository, lane, weight, lease, started_at, cancelling = _sound(row)
    holds, asked = bool(started_at), bool(cancelling)
    return Entry(run_id(number), pool, repository, lane=lane, weight=weight, lease=lease, holds=holds, cancelling=asked)


def _sound(row: Any) -> Any:
    """SQLite gives back a value of any type from any column."""
    match row:
        case (int(), str(), str(), str() | None, int(weight), str(lease), str() | None, *_) if (
            weight > 0 and lease.isprintable()
        ):
            return row
    raise damaged(f"the run {run_id(row[0])}")


def _instant(text: str) -> datetime:
    return require_zone(datetime.fromisoformat(text))


def _record(row: Any) -> tuple[RunRecord, str]:
    *_, lease, started_at, cancelling, subject, arrived_at, ended_at, outcome, exit_status = _sound(row)
    what = f"the run {run_id(row[0])}"
    if not isinstance(exit_status, int | None):
        raise damaged(what)
    try:
        return RunRecord(
            run=run_of(row),
            subject=NO_SUBJECT if subject == "{}" else decode(subject, Subject, what),
            arrived_at=_instant(arrived_at),
            started_at=started_at and _instant(started_at),
            ended_at=ended_at and _instant(ended_at),
            outcome=outcome and RunOutcome(outcome),
            exit_status=exit_status,
            cancelling=bool(cancelling),
        ), lease
    except (TypeError, ValueError) as error:
        raise damaged(what) from error
