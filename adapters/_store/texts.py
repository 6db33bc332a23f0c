"""The table of briefs and reports. A task's record has only their digests, so it stays small."""

from wipgate.policy._tasks import stored_text

from .protocol import Transaction
from .records import damaged, encode, unseal


def put(transaction: Transaction, text: str) -> str:
    """Gives its digest."""
    digest = stored_text(text).sha256
    if text and not transaction.query("SELECT 1 FROM texts WHERE digest = ?", (digest,)):
        sql = "INSERT INTO texts (digest, record) VALUES (?, ?) ON CONFLICT (digest) DO NOTHING"
        transaction.execute(sql, (digest, encode({"text": text})))
    return digest


def read(transaction: Transaction, digest: str | None) -> str:
    if digest in (None, stored_text("").sha256):
        return ""
    try:
        ((record,),) = transaction.query("SELECT record FROM texts WHERE digest = ?", (digest,))
        return str(unseal(record)["text"])
    except (KeyError, ValueError) as error:
        raise damaged("a brief or a report") from error
