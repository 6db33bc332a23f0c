"""The table of briefs and reports, by digest, and of what each job has printed. So a task's record stays small.

It also has the values that may grow too large for the notes, which every start reads.
"""

from collections.abc import Collection
from typing import TypeVar

from wipgate.policy._output import JobTexts
from wipgate.policy._tasks import stored_text

from .protocol import Transaction
from .records import damaged, decode, encode, unseal

T = TypeVar("T")

_REPLACE = """INSERT INTO texts (digest, record) VALUES (?, ?)
    ON CONFLICT (digest) DO UPDATE SET record = excluded.record"""


def put(transaction: Transaction, text: str) -> str:
    """Gives its digest."""
    digest = stored_text(text).sha256
    if text and not transaction.query("SELECT 1 FROM texts WHERE digest = ?", (digest,)):
        sql = "INSERT INTO texts (digest, record) VALUES (?, ?) ON CONFLICT (digest) DO NOTHING"
        transaction.execute(sql, (digest, encode({"text": text})))
    return digest


def read(transaction: Transaction, digest: str | None) -> str:
    if digest is None or digest == stored_text("").sha256:
        return ""
    if (text := read_all(transaction, [digest]).get(digest)) is None:
        raise damaged("a brief or a report")
    return text


def read_all(transaction: Transaction, digests: Collection[str]) -> dict[str, str]:
    sql = f"SELECT digest, record FROM texts WHERE digest IN ({', '.join('?' * len(digests))})"
    rows = transaction.query(sql, tuple(digests)) if digests else []
    try:
        return {digest: str(unseal(record)["text"]) for digest, record in rows}
    except (KeyError, ValueError) as error:
        raise damaged("a brief or a report") from error


def keep(transaction: Transaction, dispatch: str, output: str, report: str | None = None) -> None:
    """It takes the place of what was kept of that job. `report` is a digest."""
    transaction.execute(_REPLACE, (_key(dispatch), encode({"text": output, "report": report})))


def kept(transaction: Transaction, dispatch: str) -> JobTexts:
    if not (rows := transaction.query("SELECT record FROM texts WHERE digest = ?", (_key(dispatch),))):
        return JobTexts()
    try:
        found = unseal(rows[0][0])
        return JobTexts(found["text"], read(transaction, found["report"]))
    except (KeyError, ValueError) as error:
        raise damaged(f"the output of the job {dispatch}") from error


def value(transaction: Transaction, cls: type[T]) -> T:
    """The one of that class. Until one is put, it is the default."""
    rows = transaction.query("SELECT record FROM texts WHERE digest = ?", (f"value {cls.__name__}",))
    return decode(rows[0][0], cls, "its alerts") if rows else cls()


def put_value(transaction: Transaction, new: object) -> None:
    transaction.execute(_REPLACE, (f"value {type(new).__name__}", encode(new)))


def _key(dispatch: str) -> str:
    return f"output {dispatch}"
