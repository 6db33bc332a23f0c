"""What can be seen of each `work` on record."""

from wipgate.policy._queue import SeenWork, WorkRecord

from .._store import notes, queue
from .._store.protocol import Transaction


def probe_works(transaction: Transaction) -> list[SeenWork]:
    if not (records := notes.Notes(transaction).all(WorkRecord).values()):
        return []
    from .._system.processes import liveness

    return [
        SeenWork(each, liveness(each.process), transaction.is_leased(each.lease), count_jobs(transaction, each.name))
        for each in records
    ]


def count_jobs(transaction: Transaction, work: str) -> int:
    return sum(work in queue.AttendedJob(*row).lease for row in transaction.once(queue.ATTENDED))
